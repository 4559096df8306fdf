"""Rounding to int8 moves a logit by about 0.04, so a passage that near a threshold is encoded again in full.

The default model decides which those are, whichever model is asking. So all models that share its encoders
get the same features for a meme, and `--threshold` or `calibrate` changes no score.
"""

from collections.abc import Mapping
from functools import cache

import torch
from torch import Tensor

from meme_models.models.config import Architecture
from meme_models.models.encoders import identity
from meme_models.models.encoders.quick import is_converted, uses_int8
from meme_models.models.model import Model, load_model
from meme_models.models.registry import DEFAULT_MODEL

_MARGIN = 0.08


def is_rounded(architecture: Architecture, tuned: Mapping[str, Tensor] | None) -> bool:
    """Whether its quick encoders are the default model's, with at least one in int8."""
    specs = (architecture.picture_encoder, *architecture.text_encoders)
    are_default = len(specs) == 2 and all(is_converted(identity(spec, tuned)) for spec in specs)
    return are_default and any(uses_int8(spec, tuned) for spec in specs)


@cache
def _default_model() -> Model:
    return load_model(DEFAULT_MODEL)


def close_calls(pictures: Tensor, texts: Tensor) -> list[int]:
    """Rows of the features of encoders that are rounded."""
    model = _default_model()
    thresholds = torch.tensor([model.config.thresholds.review, model.config.thresholds.hateful]).logit()
    distances = (model.logit(pictures, texts)[:, None] - thresholds).abs().amin(dim=1)
    return (distances < _MARGIN).nonzero().flatten().tolist()
