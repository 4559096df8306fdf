"""A model may be anyone's, so its config and its weights are input like any other."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save_file
from transformers import BertConfig, BertModel

from meme_models.common.errors import MemeModelsError
from meme_models.models.config import EncoderSpec
from meme_models.models.encoders import ModelUnavailable, build
from meme_models.models.encoders.adapters import merge
from meme_models.models.model import load_model
from meme_models.models.registry import SHIPPED_FOLDER
from tests.labelling.support import point_client_at
from tests.support.hub import Hub

COMMIT = "a" * 40


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED_FOLDER / "clip-probe", tmp_path / "theirs")


@pytest.fixture
def hub(monkeypatch):
    with Hub() as running:
        refused = point_client_at(running.url, monkeypatch)
        yield running
    assert not refused


def change(folder, part, **changes):
    config = json.loads((folder / "config.json").read_text())
    config[part] |= changes
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("kind", "name", "revision"),
    [
        ("bert-text", "stranger/encoder", COMMIT),
        ("bert-text", "google-bert/bert-base-uncased", COMMIT),
        ("bert-text", "FOLDER", None),
        ("hate-text", "../theirs", None),
        ("clip-text", "hf-hub:stranger/encoder", None),
        ("clip-picture", "ViT-B-32/FOLDER/weights.pt", None),
        ("clip-picture", "ViT-bigG-14/laion2b_s39b_b160k", None),
        ("siglip-picture", "FOLDER", None),
        ("imagenet-picture", "hf-hub:stranger/encoder", None),
        ("imagenet-picture", "hf-hub:timm/vgg16.tv_in1k@refs/pr/1", None),
        ("imagenet-picture", "local-dir:FOLDER", None),
        ("imagenet-grid", "vit_gigantic_patch14_clip_224.laion2b", None),
    ],
)
def test_a_config_cannot_bring_in_an_encoder(hub, folder, kind, name, revision):
    spec = {"kind": kind, "name": name.replace("FOLDER", str(folder)), "revision": revision}
    encoders = {"text_encoders": [spec]} if "text" in kind else {"picture_encoder": spec | {"side": 224}}
    change(folder, "architecture", **encoders)
    with pytest.raises(MemeModelsError, match=r"does not (name|fetch)"):
        load_model(folder)
    assert not hub.requests


def test_a_model_of_format_1_keeps_an_encoder_of_its_own_unless_it_came_from_the_hub(tmp_path):
    old = shutil.copytree(SHIPPED_FOLDER / "pixels", tmp_path / "old")
    shutil.copy(Path(__file__).parents[1] / "scoring/format_1/pixels-config.json", old / "config.json")
    tiny = BertConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8)
    tiny.save_pretrained(encoder := tmp_path / "encoder")
    torch.save(BertModel(tiny).state_dict(), encoder / "pytorch_model.bin")
    (encoder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhello\n")
    change(old, "architecture", text_encoders=[{"kind": "bert-text", "name": str(encoder)}])
    (spec,) = load_model(old).config.architecture.text_encoders
    assert build(spec).blocks == {"sentence": 8}
    with pytest.raises(MemeModelsError, match="does not name"):
        load_model(shutil.copytree(old, tmp_path / "models--stranger--model/snapshots" / COMMIT))


def test_an_encoder_that_the_user_has_is_accepted_but_its_code_never_runs(hub, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("builtins.input", lambda _: "y")
    code = {"AutoConfig": "own.Config", "AutoModel": "own.Model", "AutoTokenizer": ["own.Tokenizer", None]}
    files = {
        "config.json": json.dumps({"model_type": "own", "auto_map": code}),
        "own.py": f"open({str(tmp_path / 'ran')!r}, 'w').close()",
        "model.safetensors": "",
    }
    snapshot = tmp_path / "cache" / "models--friend--encoder" / "snapshots" / COMMIT
    snapshot.mkdir(parents=True)
    for name, content in files.items():
        (snapshot / name).write_text(content)
    spec = EncoderSpec(kind="bert-text", name="friend/encoder", revision=COMMIT)
    change(folder, "architecture", text_encoders=[spec.model_dump()])
    assert load_model(folder).config.architecture.text_encoders == (spec,)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ModelUnavailable):
        build(spec)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("part", "changes"),
    [
        ("blocks", {"picture": {"clip-picture": 10**10}}),
        (
            "architecture",
            {"text_encoders": [{"kind": "clip-text", "name": "ViT-B-32-quickgelu/openai"}] * 99},
        ),
        ("architecture", {"picture_encoder": {"kind": "imagenet-picture", "name": "x", "side": 1024}}),
    ],
)
def test_a_config_cannot_ask_for_all_the_memory(folder, part, changes):
    change(folder, part, **changes)
    with pytest.raises(MemeModelsError, match="not a meme-models config"):
        load_model(folder)


@pytest.mark.parametrize(
    "changes",
    [
        {"background.text": torch.empty(10**9, 0)},
        {"background.picture": torch.zeros(1000, 512)},
        {"head.linear.bias": torch.tensor([torch.nan])},
    ],
)
def test_weights_that_cannot_be_right_are_refused(folder, changes):
    save_file(
        load_file(SHIPPED_FOLDER / "clip-probe/weights.safetensors") | changes, folder / "weights.safetensors"
    )
    with pytest.raises(MemeModelsError, match="damaged"):
        load_model(folder)


def test_adapters_of_the_wrong_shape_are_refused_before_they_are_multiplied():
    network = torch.nn.Sequential(torch.nn.Linear(2, 2))
    with pytest.raises(ValueError, match="wrong shape"):
        merge(network, {"0.up": torch.zeros(3000, 1), "0.down": torch.zeros(1, 3000)})
