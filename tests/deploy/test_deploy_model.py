"""`deploy --model`, with the real Hub client against the stand-in."""

import io
import json
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

import meme_models
from meme_models.cli import main
from meme_models.common.errors import UsageError
from meme_models.common.settings import settings
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.web.inference.models import ServedModels
from tests.support.hub import OTHER_TOKEN
from tests.support.models import model_copy

SPACE, PRIVATE = "owner/memes", "owner/memes-model"
FILES = {"served-model/config.json", "served-model/weights.safetensors"}


@pytest.fixture
def mine(tmp_path):
    folder = model_copy(tmp_path / "ours", "clip-probe")
    (folder / "notes.txt").write_text("private")
    return folder


def served(hub):
    space = hub.repo(SPACE, "space")
    return space.variables.get("MEME_MODELS_MODEL"), {path for path in space.files if "served-model" in path}


@pytest.fixture
def start_space(hub, tmp_path_factory, monkeypatch):
    """Opens the served model from the Space's files and variables, on a disk that has nothing else."""

    def start():
        space, disk = hub.repo(SPACE, "space"), tmp_path_factory.mktemp("container")
        for path in served(hub)[1]:
            (disk / path).parent.mkdir(exist_ok=True)
            (disk / path).write_bytes(space.files[path])
        monkeypatch.chdir(disk)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(disk / "cache"))
        monkeypatch.setenv("SPACE_ID", SPACE)
        settings.cache_clear()
        models = ServedModels(space.variables["MEME_MODELS_MODEL"])
        return models, load_model(models.folder_of(models.name))

    return start


def test_a_folders_weights_stay_private_and_the_space_loads_them(hub, mine, start_space):
    assert main(["deploy", SPACE, "--model", str(mine)]) == 0
    weights, private = (mine / "weights.safetensors").read_bytes(), hub.repo(PRIVATE, "model")
    ever = hub.repo(SPACE, "space").everything_ever()
    assert not FILES & {path for path, _ in ever}
    assert private.private and private.files["weights.safetensors"] == weights
    assert "notes.txt" not in private.files

    before = served(hub)
    private.commit(private.files | {"weights.safetensors": b"a later commit, which was not checked"})
    assert main(["deploy", SPACE]) == 0
    assert served(hub) == before
    models, model = start_space()
    assert models.name == model.config.name == "ours"
    assert (models.folder_of(models.name) / "weights.safetensors").read_bytes() == weights
    assert main(["deploy", SPACE, "--model", DEFAULT_MODEL]) == 0
    assert served(hub) == (DEFAULT_MODEL, set())


def test_the_space_trusts_the_encoders_of_the_commit_that_was_deployed_and_no_other(
    hub, mine, start_space, tmp_path, monkeypatch
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "laptop"))
    hub.create("friend/encoder", "model", files={"model.safetensors": b"weights"})
    commit = Path(snapshot_download("friend/encoder")).name
    theirs = model_copy(tmp_path / "theirs", "pixels")
    config = json.loads((theirs / "config.json").read_text())
    config["architecture"]["text_encoders"][0] |= {"name": "friend/encoder", "revision": commit}
    (theirs / "config.json").write_text(json.dumps(config))
    assert main(["deploy", SPACE, "--model", str(theirs)]) == 0
    assert start_space()[1].config.name == "theirs"
    private = hub.repo(PRIVATE, "model")
    private.commit(private.files)
    with pytest.raises(UsageError, match="does not fetch"):
        load_model(PRIVATE)


def test_weights_are_public_only_when_asked_and_moving_them_tells_of_the_history(hub, mine, capsys):
    assert main(["deploy", SPACE, "--model", str(mine), "--public-model"]) == 0
    assert served(hub) == ("served-model", FILES) and ("model", PRIVATE) not in hub.repos
    capsys.readouterr()
    assert main(["deploy", SPACE]) == 0
    assert served(hub) == ("served-model", FILES)
    assert "can download" in capsys.readouterr().err
    assert main(["deploy", SPACE, "--model", str(mine)]) == 0
    assert not served(hub)[1] & FILES
    said = capsys.readouterr().err
    assert "history" in said and f"must be able to read {PRIVATE}" in said


@pytest.mark.parametrize(
    ("existing", "complaint"),
    [({"private": False}, "is public"), ({"files": {"config.json": b"{}"}}, "holds something else")],
)
def test_a_repository_that_does_not_fit_gets_no_weights(hub, mine, existing, complaint, capsys):
    hub.create(PRIVATE, "model", **existing)
    assert main(["deploy", SPACE, "--model", str(mine)]) == 1
    assert complaint in capsys.readouterr().err
    assert {method for method, _ in hub.requests} == {"GET"}


def test_a_token_that_cannot_read_the_weights_is_not_given_to_the_space(hub, mine, monkeypatch, capsys):
    hub.create(PRIVATE, "model").outsiders.add(OTHER_TOKEN)
    monkeypatch.setattr("sys.stdin", io.StringIO(OTHER_TOKEN))
    assert main(["deploy", SPACE, "--model", str(mine), "--space-token"]) == 1
    assert f"may not read {PRIVATE}" in capsys.readouterr().err
    assert ("space", SPACE) not in hub.repos


def test_a_model_on_the_hub_is_named_by_its_commit_and_never_copied(hub, mine, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    pushed = meme_models.push(mine, "owner/ours")
    assert main(["deploy", SPACE, "--model", "owner/ours"]) == 0
    assert served(hub) == (pushed, set())
    models = ServedModels(pushed)
    assert models.name == load_model(models.folder_of(models.name)).config.name == "owner/ours"


@pytest.mark.parametrize("repository", [PRIVATE, SPACE])
def test_a_failed_upload_leaves_the_space_without_a_name_for_an_absent_model(hub, mine, repository):
    hub.create(SPACE, "space")
    hub.fail(f"{repository}/commit/", 400)
    assert main(["deploy", SPACE, "--model", str(mine)]) == 1
    assert served(hub) == (None, set())


def test_a_wrong_model_is_refused_before_the_hub_is_asked(hub, mine, capsys):
    (mine / "weights.safetensors").write_bytes(b"cut")
    assert main(["deploy", SPACE, "--model", str(mine)]) == 1
    assert "is damaged" in capsys.readouterr().err
    assert main(["deploy", SPACE, "--model", str(mine / "absent")]) == 2
    assert not hub.requests


def test_the_server_opens_the_model_in_a_bundle(mine, tmp_path, monkeypatch):
    assert main(["deploy", SPACE, "--model", str(mine), "--dry-run", str(tmp_path / "space")]) == 0
    monkeypatch.chdir(tmp_path / "space")
    models = ServedModels("served-model")
    assert models.name == "ours"
