"""How a Space comes by its encoders and its model."""

import json

import httpx
import pytest
import timm
from safetensors.torch import save

import meme_models
from meme_models.common.examples import example_paths
from meme_models.models.config import PictureSpec, read_config
from meme_models.models.encoders import build
from meme_models.models.registry import SHIPPED_MODELS, model_folder
from tests.deploy.support import preload, signed_out_vote, space_variables
from tests.labelling.support import wait_until
from tests.support.confined import confined_environment
from tests.support.hub import DEAD_TOKEN
from tests.support.models import model_copy
from tests.support.server import PATIENCE_SECONDS, running_server


@pytest.fixture(scope="module")
def preloaded(bundle, tmp_path_factory):
    cache = tmp_path_factory.mktemp("preloaded")
    preload(bundle, cache)
    return cache


@pytest.mark.parametrize("model", SHIPPED_MODELS)
@pytest.mark.slow
def test_what_is_preloaded_is_found_though_the_hub_gives_nothing(
    preloaded, hub, model, monkeypatch, tmp_path
):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(preloaded))
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path))
    assert all(build(spec).blocks for spec in read_config(model_folder(model)).architecture.encoders)


@pytest.mark.slow
def test_a_dead_token_does_not_stop_timms_download(hub, monkeypatch, tmp_path):
    network = timm.create_model("test_resnet")
    config = {"architecture": "test_resnet", "num_classes": 1000, "pretrained_cfg": network.pretrained_cfg}
    files = {"config.json": json.dumps(config).encode(), "model.safetensors": save(network.state_dict())}
    commit = hub.create("timm/small", "model", private=False, files=files).sha
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_TOKEN", DEAD_TOKEN)
    assert build(
        PictureSpec(kind="imagenet-picture", name="hf-hub:timm/small", revision=commit, side=160)
    ).blocks


def test_a_served_model_that_cannot_be_fetched_leaves_labelling_up_and_is_tried_again(
    preloaded, hub, tmp_path
):
    def score():
        files = {"file": example_paths()[0].read_bytes()}
        return httpx.post(f"{server.url}/v1/score", files=files, timeout=PATIENCE_SECONDS)

    variables = space_variables(hub) | {"MEME_MODELS_MODEL": "owner/ours", "HF_HUB_CACHE": str(preloaded)}
    with confined_environment() as confined, running_server(tmp_path, confined | variables) as server:
        wait_until(lambda: signed_out_vote(server.url).status_code == 401)
        assert "could not be loaded" in score().text
        meme_models.push(model_copy(tmp_path / "ours", "clip-probe"), "owner/ours")
        assert score().json()["model"] == "owner/ours"
