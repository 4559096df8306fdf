"""`push`, and models by their name on the Hub, with the real client against the stand-in."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from huggingface_hub import ModelCard, constants

import meme_models
from meme_models.cli import main
from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.models.model import load_model
from tests.labelling.support import point_client_at
from tests.support.hub import Hub

NAME = "owner/weather-model"
_ENCODER = "models--timm--vit_base_patch32_clip_224.openai"


@pytest.fixture
def hub(mine, monkeypatch, tmp_path):
    """The client's cache is new, but for the encoder."""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache" / _ENCODER).symlink_to(Path(constants.HF_HUB_CACHE, _ENCODER))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    with Hub() as running:
        refused = point_client_at(running.url, monkeypatch)
        yield running
    assert not refused


def test_a_pushed_model_gives_the_same_scores_elsewhere(hub, data, mine, tmp_path):
    assert main(["push", os.fspath(mine), NAME]) == 0
    assert hub.repo(NAME, "model").private
    files = [str(data / "0.jpg"), str(data / "1.jpg")]
    elsewhere = os.environ | hub.environment() | {"HF_HUB_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-m", "meme_models", "score", *files, "--model", NAME, "--format", "jsonl"]
    printed = subprocess.run(command, env=elsewhere, capture_output=True, check=True).stdout
    assert list(map(json.loads, printed.splitlines())) == [
        row | {"model": NAME} for row in mine.score_many(files)
    ]


def test_only_the_model_is_pushed_with_a_whole_card(hub, data, mine, tmp_path):
    folder = shutil.copytree(mine, tmp_path / "secret-project")
    (folder / "predictions.csv").write_text("private")
    meme_models.push(folder, NAME)
    files = hub.repo(NAME, "model").files
    assert set(files) == {".gitattributes", "README.md", "config.json", "weights.safetensors"}
    caption = json.loads((data / "metadata.jsonl").read_text().splitlines()[0])["text"]
    for private in ("secret-project", "private-place", str(data.parent), caption, mine.model.digests[0]):
        assert private.encode() not in b"".join(files.values())
    card = ModelCard(files["README.md"].decode())
    assert (card.data.license_name, card.data.library_name) == ("research-use", "meme-models")
    assert card.data.base_model_relation == "adapter"
    for said in (f"# {NAME}\n", f"--model {NAME}", "memes of weather", "| AUROC |", "## Licence"):
        assert said in card.text

    (folder / "README.md").write_text("Private notes.")
    meme_models.push(folder, NAME, license="cc-by-4.0", with_digests=True)
    card = ModelCard(hub.repo(NAME, "model").files["README.md"].decode())
    assert card.data.license == "cc-by-4.0" and "Private notes" not in card.text
    assert set(load_model(NAME).digests) == set(mine.model.digests)
    meme_models.push(folder, NAME)
    assert load_model(NAME).digests is None


def test_nothing_is_published_or_replaced_unasked(hub, mine):
    public = hub.create("owner/open", "model", private=False)
    other = hub.create("owner/bert", "model", files={"config.json": b"{}", "model.safetensors": b"x"})
    assert main(["push", os.fspath(mine), "owner/open"]) == main(["push", os.fspath(mine), "owner/bert"]) == 2
    assert public.commits == other.commits == 0
    meme_models.push(mine, NAME)
    assert main(["push", os.fspath(mine), NAME, "--public"]) == 0
    assert not hub.repo(NAME, "model").private


def test_a_revision_stays_what_it_was_and_a_run_does_not_resume_on_another(hub, data, mine, tmp_path, capsys):
    first = meme_models.push(mine, NAME)
    score = ["score", str(data / "0.jpg"), "--output", str(tmp_path / "rows.csv"), "--resume", "--model"]
    assert main([*score, NAME]) == 0
    meme_models.push("clip-probe", NAME)
    assert main([*score, NAME]) == 2 and "other weights" in capsys.readouterr().err
    hub.requests.clear()
    assert main([*score, first]) == 0
    assert load_model(first).config.thresholds == mine.thresholds and not hub.requests


def test_a_model_that_was_fetched_opens_offline(hub, mine, monkeypatch):
    meme_models.push(mine, NAME)
    load_model(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    assert load_model(NAME).config.name == NAME
    with pytest.raises(MemeModelsError, match="Could not get owner/other"):
        load_model("owner/other")


@pytest.mark.parametrize("name", ["runs/mien", "rusn/mine", "./a/b", "a/b/c", "~/mine", "mien", Path("a/b")])
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, mine, tmp_path, monkeypatch, name):
    shutil.copytree(mine, tmp_path / "runs" / "mine")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="There is no model"):
        load_model(name)
    assert not hub.requests


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("hf://owner/absent", "in a folder or on the Hub"),
        ("owner/bert@v9", "no revision 'v9'"),
        ("owner/bert", "not a model that"),
        ("owner/huge", "over the limit"),
    ],
)
def test_what_is_no_model_is_refused_without_its_weights_being_fetched(hub, name, complaint):
    hub.create("owner/bert", "model", files={"config.json": b"{}", "pytorch_model.bin": b"x"})
    hub.create("owner/huge", "model", files={"config.json": b" " * 2**21})
    with pytest.raises(MemeModelsError, match=complaint):
        load_model(name)
    assert {path.split("/")[-1] for method, path in hub.requests if method == "GET"} <= {"config.json"}
    assert not any("huge" in path for method, path in hub.requests if method == "GET")


@pytest.mark.parametrize("status", [401, 403])
def test_a_gated_model_is_not_called_missing(hub, status):
    hub.fail("/resolve/", status, times=9, headers={"X-Error-Code": "GatedRepo"})
    with pytest.raises(UsageError, match=f"{NAME} is gated.*/{NAME}"):
        load_model(NAME)
