import json
import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image
from pydantic import TypeAdapter

import meme_models
from meme_models.common.errors import MemeModelsError
from meme_models.models.meme_type import meme_type
from meme_models.models.model import load_model
from meme_models.models.registry import SHIPPED_FOLDER, SHIPPED_MODELS
from meme_models.reading.words import Reading
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.training.recipe import RECIPES, read_recipe
from tests.support.pictures import meme, write
from tests.support.rows import near
from tests.support.server import PATIENCE_SECONDS

EXAMPLE = Path(__file__).parents[2] / "examples" / "cat-meeting.jpg"
FORMAT_1 = Path(__file__).parent / "format_1"
STORED_SCORES = json.loads((Path(__file__).parent / "stored_scores.json").read_text())


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_stored_model_gives_the_score_that_it_gave_when_stored(name):
    scorer, stored = meme_models.load(name), STORED_SCORES[name]
    assert scorer.score(EXAMPLE)["score"] == near(stored[EXAMPLE.name], 0.005)
    scores = {file: scorer.score(EXAMPLE.with_name(file))["score"] for file in stored}
    assert scores == {file: near(score, 0.03) for file, score in stored.items()}


def test_a_fusion_of_format_1_scores_as_it_did():
    scorer = meme_models.load(FORMAT_1 / "fusion")
    row = meme_models.explain(EXAMPLE, scorer=scorer).row()
    assert (row["score"], row["targets"]) == (near(0.1274, 0.01), [])
    # It sees the picture with the words painted out, so its last digits need the boxes that were read then.
    reading = TypeAdapter(Reading).validate_json((FORMAT_1 / "reading.json").read_bytes())
    assert scorer.result(ScoreRequest(EXAMPLE, reading=reading)).row["score"] == pytest.approx(
        0.1274, abs=2e-4
    )


def test_a_fusion_of_format_2_scores_as_it_did_and_judges_english_only():
    scorer = meme_models.load(Path(__file__).parent / "format_2/fusion")
    stored = {"cat-meeting": 0.0019, "rocket-meeting": 0.005, "wall-welcome": 0.1294, "wall-flagged": 0.9282}
    scores = {name: scorer.score(EXAMPLE.with_stem(name))["score"] for name in stored}
    assert scores == {name: near(score, 0.03) for name, score in stored.items()}
    row = scorer.score(meme("cuando llega el lunes y no quieres trabajar"))
    assert (row["verdict"], row["language"]) == ("review", "es")


def test_a_recipe_for_an_earlier_fusion_is_refused_with_the_way_forward(tmp_path):
    (tmp_path / "recipe.json").write_text(
        '{"format_version": 2, "method": "fusion", "supplements": {"a": 1}}'
    )
    with pytest.raises(MemeModelsError, match="earlier fusion"):
        read_recipe(tmp_path / "recipe.json")


def test_a_papers_model_and_recipe_of_format_1_still_open(tmp_path):
    shutil.copy(FORMAT_1 / "pixels-config.json", tmp_path / "config.json")
    shutil.copy(SHIPPED_FOLDER / "pixels/weights.safetensors", tmp_path)
    assert meme_models.load(tmp_path).score(EXAMPLE)["score"] == pytest.approx(
        STORED_SCORES["pixels"][EXAMPLE.name], abs=2e-4
    )
    assert (
        read_recipe(FORMAT_1 / "pixels-recipe.json").architecture == load_model(tmp_path).config.architecture
    )


def test_cached_encoders_load_without_asking_the_hub(scorer):
    with socket.create_server(("127.0.0.1", 0)) as silent_hub:
        endpoint = {"HF_ENDPOINT": f"http://127.0.0.1:{silent_hub.getsockname()[1]}"}
        command = [sys.executable, "-m", "meme_models", "score", str(EXAMPLE)]
        subprocess.run(
            command, env=os.environ | endpoint, capture_output=True, check=True, timeout=PATIENCE_SECONDS
        )
        assert not select.select([silent_hub], [], [], 0)[0]


@pytest.mark.parametrize("name", SHIPPED_MODELS)
def test_a_shipped_model_is_what_its_recipe_describes(name):
    model = load_model(name)
    assert read_recipe(RECIPES[name]).architecture.unquantised == model.config.architecture.unquantised
    assert model.encoders.blocks == model.config.blocks


@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        ("config.json", lambda old: old.replace(b'"format_version": 3', b'"format_version": 4'), "Upgrade"),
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
