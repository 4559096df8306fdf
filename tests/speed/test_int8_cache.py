"""A copy of the int8 cache, spoilt in each way. The converter's process is real, and its export is staged."""

import errno
import hashlib
import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import psutil
import pytest
import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save

from meme_models.common.examples import example_paths
from meme_models.common.settings import settings
from meme_models.models.config import EncoderSpec
from meme_models.models.contract import PassageInput
from meme_models.models.encoders import ModelUnavailable, download, features, identity
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.runtime.cache import disk_cache
from meme_models.runtime.int8_cache import INT8_VERSION
from meme_models.scoring.scorer import Scorer
from meme_models.web.inference.models import ServedModels
from tests.labelling.support import point_client_at
from tests.support.hub import Hub
from tests.support.rows import near
from tests.support.server import PATIENCE_SECONDS, running_server

SOUND = Path(constants.HF_ASSETS_CACHE, "meme-models")
ASSETS_SETTING = "huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE"
EXAMPLE = example_paths()[0]


@pytest.fixture
def cache(scorer, tmp_path, monkeypatch):
    """`conversion` is the file that tells the converter what to do."""
    fp32 = {network._name: network.fp32 for network in scorer.model.networks[:2]}
    assets, conversion = tmp_path / "assets", tmp_path / "conversion"
    for network in scorer.model.networks[:2]:
        assert network.int8
        name = f"{INT8_VERSION}-{hashlib.sha256(network._name.encode()).hexdigest()[:12]}"
        shutil.copytree(SOUND / "int8" / name, assets / "meme-models/int8" / name)
    conversion.touch()
    monkeypatch.setattr(ASSETS_SETTING, str(assets))
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("staged_conversion")))
    monkeypatch.setattr("meme_models.runtime.int8_cache._HEAD_START_SECONDS", 0)
    monkeypatch.setenv("CONVERSION", str(conversion))
    monkeypatch.setenv("SOUND_NETWORKS", str(SOUND / "int8"))
    monkeypatch.setattr(
        "meme_models.runtime.networks.settings", lambda: replace(settings(), waits_for_int8=False)
    )
    monkeypatch.setattr(features, "_networks", {})
    monkeypatch.setattr(features, "build", lambda spec, tuned: fp32[identity(spec, tuned)])
    folders = {part: max(assets.glob(f"*/int8/*/{part}")) for part in ("picture", "text")}
    yield SimpleNamespace(assets=assets, conversion=conversion, **folders)
    finish_rebuilding(conversion, "die")
    shutil.rmtree(assets, ignore_errors=True)


def finish_rebuilding(conversion, outcome):
    conversion.write_text(outcome)
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            while "meme_models.runtime.int8_cache" in child.cmdline():
                time.sleep(0.05)


def start():
    """A scorer, as a new process would load it."""
    features._networks.clear()
    return Scorer(load_model(DEFAULT_MODEL))


def in_int8(scorer):
    """Which encoders it runs in int8 now."""
    return ["int8" in network.cache_key.split()[-1] for network in scorer.model.networks[:2]]


def assert_scores_as(scorer, sound):
    assert scorer.score(EXAMPLE)["score"] == near(sound.score(EXAMPLE)["score"], 0.02)


def cut(file):
    os.truncate(file, file.stat().st_size // 2)


def garble(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(b"1234")


@pytest.mark.parametrize(
    ("part", "file", "damage"),
    [
        ("picture", "network.onnx", cut),
        ("picture", "weights", garble),
        ("picture", "facts.json", cut),
        ("picture", "weights", Path.unlink),
        ("text", "tokenizer.json", garble),
        ("text", "checksum", garble),
    ],
)
def test_a_damaged_encoder_is_rebuilt_while_fp32_scores(cache, scorer, capfd, part, file, damage):
    damage(getattr(cache, part) / file)
    meanwhile = start()
    assert_scores_as(meanwhile, scorer)
    assert in_int8(meanwhile) == in_int8(start()) == [part != "picture", part != "text"]
    assert "damaged" in capfd.readouterr().err
    finish_rebuilding(cache.conversion, "work")
    assert in_int8(meanwhile) == in_int8(start()) == [True, True]


def test_a_first_start_scores_in_fp32_and_then_changes_to_int8_and_lets_fp32_go(cache, scorer):
    shutil.rmtree(cache.assets)
    first = start()
    assert_scores_as(first, scorer)
    assert in_int8(first) == [False, False]
    finish_rebuilding(cache.conversion, "work")
    assert first.score(EXAMPLE) == scorer.score(EXAMPLE)
    assert first.score_post("those people again") == scorer.score_post("those people again")
    assert not any(network._fp32 for network in first.model.networks)


def test_a_conversion_outlives_the_command_that_started_it(cache):
    for tower in SOUND.glob("google--*"):
        (cache.assets / "meme-models" / tower.name).symlink_to(tower)
    shutil.rmtree(cache.picture)
    variables = os.environ | {"HF_ASSETS_CACHE": str(cache.assets), "MEME_MODELS_PRECISION": ""}
    command = [sys.executable, "-m", "meme_models", "score", EXAMPLE]
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert "not hateful" in done.stdout and "in the background" in done.stderr and not cache.picture.exists()
    cache.conversion.write_text("work")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not cache.picture.exists():
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert in_int8(start()) == [True, True]


def test_a_network_that_will_not_load_is_found_before_the_first_score(cache, scorer, monkeypatch):
    monkeypatch.setattr("meme_models.models.encoders.int8.OnnxSession", Mock(side_effect=RuntimeError))
    assert_scores_as(start(), scorer)


@pytest.mark.parametrize(("outcome", "cause"), [("die", "stopped"), ("fill the disk", "No space left")])
def test_a_conversion_that_fails_leaves_fp32_and_is_tried_at_the_next_start(
    cache, scorer, capfd, outcome, cause
):
    shutil.rmtree(cache.picture)
    failing = start()
    finish_rebuilding(cache.conversion, outcome)
    assert_scores_as(failing, scorer)
    said = capfd.readouterr().err
    assert cause in said and "full precision" in said and "Traceback" not in said
    cache.conversion.write_text("work")
    assert start().model.encoders.picture.int8
    assert not list(cache.assets.rglob("*.new"))


def test_a_cache_that_cannot_be_made_leaves_fp32(cache, scorer, capfd):
    shutil.rmtree(cache.assets)
    cache.assets.touch()
    assert_scores_as(start(), scorer)
    assert "full precision" in capfd.readouterr().err


def test_a_failure_to_load_either_form_is_not_remembered(cache, scorer, monkeypatch):
    shutil.rmtree(cache.picture)
    monkeypatch.setattr(
        features, "build", Mock(side_effect=[ModelUnavailable, scorer.model.networks[0].fp32])
    )
    with pytest.raises(ModelUnavailable):
        start()
    cache.conversion.write_text("work")
    assert Scorer(load_model(DEFAULT_MODEL)).model.encoders.picture.int8


def test_fp32_features_are_not_cached_as_int8(cache, scorer):
    def encode(scorer):
        return scorer.model.classify([PassageInput("a caption that no other test encodes")])[0].score

    cut(cache.text / "facts.json")
    with disk_cache():
        cache.conversion.write_text("die")
        meanwhile = encode(start())
        cache.conversion.write_text("work")
        rebuilt = encode(start())
    assert meanwhile != rebuilt == encode(scorer)


def test_a_server_that_says_ok_can_score(cache, tmp_path):
    for tower in SOUND.glob("google--*"):
        (cache.assets / "meme-models" / tower.name).symlink_to(tower)
    cut(cache.picture / "network.onnx")
    cache.conversion.write_text("work")
    with running_server(tmp_path / "home", {"HF_ASSETS_CACHE": str(cache.assets)}, real_model=True) as server:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (status := httpx.get(f"{server.url}/health", timeout=60).json()["status"]) == "loading":
            assert time.monotonic() < deadline
            time.sleep(0.2)
        reply = httpx.post(f"{server.url}/v1/score", files={"file": EXAMPLE.read_bytes()}, timeout=300)
        assert (status, reply.status_code) == ("ok", 200)
        assert "Traceback" not in server.log.read_text()


@pytest.fixture
def tower(tmp_path, monkeypatch):
    """Gets the folder of a tiny tower, as the fp32 picture encoder does."""
    monkeypatch.setattr(ASSETS_SETTING, str(tmp_path / "assets"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    weights = save({"text.a": torch.zeros(9), "vision.a": torch.ones(99)})
    with Hub() as hub:
        point_client_at(hub.url, monkeypatch)
        repo = hub.create("owner/two", "model", False, {"config.json": b"{}", "model.safetensors": weights})
        spec = EncoderSpec(kind="siglip-picture", name="owner/two", revision=repo.sha)
        yield lambda: Path(download.tower_folder(spec, "vision."))


def assert_whole(folder):
    assert load_file(folder / "model.safetensors")["vision.a"].sum() == 99
    assert (folder / "config.json").read_text() == "{}"


@pytest.mark.parametrize("file", ["config.json", "model.safetensors"])
def test_an_fp32_tower_that_is_cut_off_is_fetched_again(tower, file):
    cut(tower() / file)
    assert_whole(tower())


def test_an_fp32_tower_needs_no_writable_assets_folder(tower, tmp_path, monkeypatch):
    fetched = tower()
    monkeypatch.setattr(download, "FileLock", Mock(side_effect=OSError(errno.EROFS, "Read-only")))
    assert tower() == fetched
    shutil.rmtree(tmp_path / "assets")
    (tmp_path / "assets").touch()
    assert_whole(tower())


def test_a_server_is_not_ready_without_its_encoders(monkeypatch):
    monkeypatch.setattr(features, "_networks", {})
    monkeypatch.setattr(features.Int8Cache, "poll", Mock(side_effect=ModelUnavailable))
    assert ServedModels(DEFAULT_MODEL).scorer().exception(PATIENCE_SECONDS)
