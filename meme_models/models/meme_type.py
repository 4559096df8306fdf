"""What kind of meme a picture is, by the MLP of Memes in the Wild. It learnt from model-labelled memes."""

from functools import cache

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from meme_models.models.config import read_config
from meme_models.models.encoders.quick import quick_picture_encoder
from meme_models.models.features import encode_pictures
from meme_models.models.registry import DEFAULT_MODEL, SHIPPED_FOLDER
from meme_models.models.views import encoder_view

TYPES = ("traditional", "plain text", "screenshot")
# The default model's, so that nothing more is downloaded.
ENCODER = read_config(SHIPPED_FOLDER / DEFAULT_MODEL).architecture.picture_encoder
FOLDER = SHIPPED_FOLDER / "meme-type"
WEIGHTS = FOLDER / "weights.safetensors"


def type_network() -> nn.Module:
    return nn.Sequential(
        nn.Linear(768, 64), nn.ReLU(), nn.Linear(64, 12), nn.ReLU(), nn.Linear(12, len(TYPES))
    )


@cache
def _shipped() -> nn.Module:
    network = type_network()
    network.load_state_dict(load_file(WEIGHTS))
    return network


@torch.no_grad()
def type_probabilities(features: Tensor) -> Tensor:
    """A row for each row of `ENCODER`'s features, and a column for each of `TYPES`."""
    return _shipped()(features).softmax(dim=1)


def meme_type(image: Image.Image) -> tuple[str, float]:
    """The likeliest of `TYPES`, and its probability."""
    (probabilities,) = type_probabilities(
        encode_pictures(quick_picture_encoder(ENCODER), [encoder_view(image, ENCODER.side)])
    )
    return TYPES[int(probabilities.argmax())], float(probabilities.max())
