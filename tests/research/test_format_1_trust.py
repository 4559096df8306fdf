"""Any config can claim format 1, whose encoders were the user's own choice."""

import json
import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants, snapshot_download

from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.models.model import load_model
from meme_models.models.registry import SHIPPED_FOLDER, SPACE_FOLDER
from tests.labelling.support import point_client_at
from tests.support.hub import Hub

NAME = "stranger/model"
COMMIT = "a" * 40


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    (tmp_path / "encoder").mkdir()
    with Hub() as running:
        refused = point_client_at(running.url, monkeypatch)
        yield running
    assert not refused


@pytest.fixture
def on_space(monkeypatch):
    monkeypatch.setenv("SPACE_ID", "owner/memes")
    settings.cache_clear()
    yield
    settings.cache_clear()


def old_model(name, kind="bert-text", folder="old"):
    config = json.loads((Path(__file__).parents[1] / "scoring/format_1/pixels-config.json").read_text())
    spec = {"kind": kind, "name": name}
    config["architecture"] |= {"text_encoders": [spec]} if "text" in kind else {"picture_encoder": spec}
    (folder := Path(folder)).mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    shutil.copy(SHIPPED_FOLDER / "pixels/weights.safetensors", folder)
    return folder


def published(hub, model, inside=""):
    hub.create(NAME, "model", files={inside + file.name: file.read_bytes() for file in model.iterdir()})


def named_encoders(model):
    return [spec.name for spec in load_model(model).config.architecture.encoders]


@pytest.mark.parametrize("inside", ["", "models/best/"])
def test_a_model_from_the_hub_is_checked_however_it_is_reached(hub, tmp_path, inside):
    published(hub, old := old_model(str(tmp_path / "encoder")), inside)
    snapshot = Path(snapshot_download(NAME), inside)
    download = Path(snapshot_download(NAME, local_dir="download"), inside)
    Path("link").symlink_to(snapshot)
    Path("link-to-download").symlink_to(download)
    Path("links").mkdir()
    for file in snapshot.iterdir():
        Path("links", file.name).symlink_to(file)
    clone = shutil.copytree(old, Path("clone", inside))
    Path("clone/.git").mkdir()
    Path("clone/.git/config").write_text(f'[remote "origin"]\n\turl = git@hf.co:{NAME}\n')
    for model in (snapshot, download, "link", "link-to-download", "links", clone):
        with pytest.raises(UsageError, match="does not name"):
            load_model(model)


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("bert-text", "stranger/encoder"),
        ("bert-text", "old/encoder"),
        ("bert-text", "old"),
        ("clip-text", "hf-hub:stranger/encoder"),
        ("imagenet-picture", "hf-hub:stranger/encoder"),
        ("imagenet-picture", "hf-hub:timm/vgg16.tv_in1k@refs/pr/1"),
        ("imagenet-picture", "local-dir:old/encoder"),
    ],
)
def test_a_copy_with_no_trace_of_its_origin_cannot_fetch_an_encoder_or_bring_one(hub, kind, name):
    (old_model(name, kind) / "encoder").mkdir()
    with pytest.raises(UsageError, match=r"does not (name|fetch)|also a folder"):
        load_model("old")
    assert not hub.requests


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        ("bert-text", "encoder"),
        ("bert-text", "friend/encoder"),
        ("imagenet-picture", "local-dir:encoder"),
        ("imagenet-picture", f"hf-hub:friend/encoder@{COMMIT}"),
    ],
)
def test_ones_own_model_keeps_the_encoder_that_it_was_trained_with(hub, kind, name):
    hub.create("friend/encoder", "model", files={"pytorch_model.bin": b"pickled"})
    fetched = Path(snapshot_download("friend/encoder"))
    name = name.replace(COMMIT, fetched.name)
    Path(".git").mkdir()
    Path(".git/config").write_text('[remote "origin"]\n\turl = https://git.example/me/huggingface.co-notes\n')
    assert name in named_encoders(old_model(name, kind))


@pytest.mark.usefixtures("on_space")
def test_a_space_trusts_only_the_model_among_its_own_files(hub):
    old = old_model("friend/encoder", folder=SPACE_FOLDER)
    Path(".git").mkdir()
    Path(".git/config").write_text("\turl = https://huggingface.co/spaces/owner/memes\n")
    assert "friend/encoder" in named_encoders(SPACE_FOLDER)

    published(hub, old)
    elsewhere = shutil.copytree(old, Path("data", SPACE_FOLDER))
    shutil.rmtree(old)
    for model in (elsewhere, snapshot_download(NAME, local_dir=SPACE_FOLDER)):
        with pytest.raises(UsageError, match="does not fetch"):
            load_model(model)
