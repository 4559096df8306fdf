import io
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save

from meme_models.common.examples import example_paths
from meme_models.models.encoders import download
from meme_models.models.model import load_model


def test_the_default_model_runs_in_int8_and_stays_close_to_full_precision(scorer, in_fp32, batch):
    model = scorer.model
    assert all(network.int8 for network in model.networks)
    rounded, full = model.encoders.features(batch), in_fp32.encoders.features(batch)
    assert not torch.equal(rounded[0], full[0])
    assert (rounded[0] * full[0]).sum(dim=1).min() > 0.99
    assert (model.logit(*rounded) - model.logit(*full)).abs().max() < 0.25


def test_a_model_of_format_2_keeps_its_labels_and_its_precision(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "scoring/format_2/fusion", tmp_path / "fusion")
    config = load_model(folder).config
    assert config.labels == load_model("fusion").config.labels
    assert [spec.quantisation for spec in config.architecture.encoders] == ["int8", "int8"]
    weights = load_file(folder / "weights.safetensors")
    weights["tuned.shared.bias"] += 1
    (folder / "weights.safetensors").write_bytes(save(weights))
    assert [spec.quantisation for spec in load_model(folder).config.architecture.encoders] == ["int8", None]


@pytest.mark.parametrize(
    "caption",
    [
        "",
        "Hello,  WORLD!",
        "[SEP] [MASK] <s>",
        "caf\udce9 \N{GRINNING FACE} \u65e5\u672c",
        "a b " * 90,
        "el niño no quiere más sopa",
    ],
)
def test_both_forms_take_a_caption_alike(scorer, caption):
    for network in scorer.model.encoders.texts:
        assert network.int8.tokens(caption) == network.fp32.tokens(caption)


def test_a_plain_score_never_imports_transformers(scorer):
    script = (
        "import sys, meme_models; meme_models.load().score(sys.argv[1]); print('transformers' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script, example_paths()[0]], text=True) == "False\n"


def test_only_one_tower_is_downloaded_and_a_cut_download_goes_on(tmp_path, monkeypatch):
    tensors = {name: torch.randn(300) for name in ("text.a", "vision.a", "vision.b", "zoo")}
    monkeypatch.setattr(download, "_PIECE", 500)

    class Remote(io.BytesIO):
        fetched, most = 0, 1500

        def read(self, size):
            Remote.fetched += size
            if Remote.fetched > self.most:
                raise ConnectionError
            return super().read(size)

    target = tmp_path / "model.safetensors"
    with pytest.raises(ConnectionError):
        download.copy_tensors(Remote(save(tensors)), "vision.", target)
    assert not target.exists()
    Remote.fetched, Remote.most = 0, 2000
    download.copy_tensors(Remote(save(tensors)), "vision.", target)
    torch.testing.assert_close(load_file(target), {name: tensors[name] for name in ("vision.a", "vision.b")})
