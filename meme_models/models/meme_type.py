"""What kind of meme a picture is, by the MLP of Memes in the Wild. It learnt from model-labelled memes."""

from functools import cache

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from meme_models.models.config import PictureSpec
from meme_models.models.encoders.features import encode_views, encoder_view, picture_network
from meme_models.models.registry import SHIPPED_FOLDER

TYPES = ("traditional", "plain text", "screenshot")
FOLDER = SHIPPED_FOLDER / "meme-type"
WEIGHTS = FOLDER / "weights.safetensors"
ENCODER = PictureSpec.model_validate_json((FOLDER / "encoder.json").read_bytes())


def type_network() -> nn.Module:
    """Build the untrained MLP."""
    return nn.Sequential(
        nn.Linear(768, 64), nn.ReLU(), nn.Linear(64, 12), nn.ReLU(), nn.Linear(12, len(TYPES))
    )


@cache
def _trained_network() -> nn.Module:
    network = type_network()
    network.load_state_dict(load_file(WEIGHTS))
    return network


@torch.no_grad()
def type_probabilities(features: Tensor) -> Tensor:
    """Give the probability of each of `TYPES`, for each row of `ENCODER`'s features."""
    return _trained_network()(features).softmax(dim=1)


def meme_type(image: Image.Image) -> tuple[str, float]:
    """Classify a picture as one of `TYPES`, and give that type's probability."""
    (probabilities,) = type_probabilities(
        encode_views(picture_network(ENCODER), [encoder_view(image, ENCODER.side)])
    )
    return TYPES[int(probabilities.argmax())], float(probabilities.max())
