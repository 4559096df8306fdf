import io
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save

from meme_models.common.examples import example_paths
from meme_models.models.encoders import download
from meme_models.scoring.close_calls import close_calls, is_rounded


def test_the_default_model_is_rounded_and_stays_close_to_full_precision(scorer, batch):
    model = scorer.model
    assert is_rounded(model.config.architecture, model.tuned)
    rounded, full = model.quick_encoders.features(*batch), model.encoders.features(*batch)
    assert not torch.equal(rounded[0], full[0])
    assert (rounded[0] * full[0]).sum(dim=1).min() > 0.99
    assert (model.logit(*rounded) - model.logit(*full)).abs().max() < 0.25


@pytest.mark.parametrize(
    "caption",
    ["", "Hello,  WORLD!", "[SEP] [MASK] <s>", "caf\udce9 \N{GRINNING FACE} \u65e5\u672c", "a b " * 90],
)
def test_both_forms_take_a_caption_alike(scorer, caption):
    (rounded,), (full,) = scorer.model.quick_encoders.texts, scorer.model.encoders.texts
    assert rounded.tokens(caption) == full.tokens(caption)


def test_a_close_call_alone_is_encoded_again_in_full(scorer, batch):
    model = scorer.model
    pictures, texts = model.quick_encoders.features(*batch)
    assert close_calls(pictures, texts) == []
    near = texts.clone()
    # The third logit is the one that the head weighs.
    while not close_calls(pictures, near) and near[1, 2] < 10:
        near[1, 2] += 0.02
    assert close_calls(pictures, near) == [1]
    scorer.backend.settle_close_calls(*batch, pictures, near)
    assert torch.equal(near[0], texts[0])
    torch.testing.assert_close(near[1], model.encoders.features(*batch)[1][1], atol=1e-3, rtol=0)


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
