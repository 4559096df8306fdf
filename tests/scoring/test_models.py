import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import meme_models
from meme_models.errors import MemeModelsError
from meme_models.scoring.catalogue import SHIPPED_FOLDER, SHIPPED_MODELS
from meme_models.scoring.meme_type import meme_type
from meme_models.scoring.model import load_model
from meme_models.training.recipe import RECIPES, read_recipe
from tests.support.pictures import write

EXAMPLE = Path(__file__).parents[2] / "examples" / "cat-meeting.jpg"
STORED_SCORES = json.loads((Path(__file__).parent / "stored_scores.json").read_text())


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_stored_model_gives_the_score_that_it_gave_when_stored(name):
    assert meme_models.load(name).score(EXAMPLE)["score"] == pytest.approx(STORED_SCORES[name], abs=0.005)


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_shipped_model_is_what_its_recipe_describes(name):
    assert read_recipe(RECIPES[name]).architecture == load_model(name).config.architecture


@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        ("config.json", lambda old: old.replace(b'"format_version": 1', b'"format_version": 2'), "Upgrade"),
        ("config.json", lambda old: old[:40], "not a meme-models config"),
        ("weights.safetensors", lambda old: old[:400], "damaged"),
        (
            "weights.safetensors",
            lambda _: (SHIPPED_FOLDER / "pixels/weights.safetensors").read_bytes(),
            "another",
        ),
    ],
)
def test_a_spoilt_model_is_refused_with_the_cause(tmp_path, file, spoil, cause):
    folder = shutil.copytree(SHIPPED_FOLDER / "clip-probe", tmp_path / "model")
    (folder / file).write_bytes(spoil((folder / file).read_bytes()))
    with pytest.raises(MemeModelsError, match=cause):
        load_model(folder)


def test_an_encoder_that_cannot_be_downloaded_gives_no_trace(tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
    command = [sys.executable, "-m", "meme_models", "score", str(EXAMPLE)]
    done = subprocess.run(command, env=offline, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "Could not get" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_type_of_a_meme():
    card = write(
        Image.new("RGB", (600, 500), "black"),
        (60, 130),
        "Be kind.\nEveryone you meet\nis having a long day.",
        48,
        "white",
    )
    assert meme_type(Image.open(EXAMPLE).convert("RGB"))[0] == "traditional"
    assert meme_type(card)[0] == "plain text"
