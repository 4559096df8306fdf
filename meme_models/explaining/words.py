"""A signed weight for each word: how far the logit falls when the word is taken out."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from PIL import Image
from torch import Tensor

from meme_models.explaining.removal import cut, weigh
from meme_models.reading.paint import paint_out
from meme_models.reading.words import Word
from meme_models.scoring.cpu import CpuEncoders
from meme_models.scoring.features import encoder_view
from meme_models.scoring.model import Model

MOST_WORDS = 60


def weighed_in_part(model: Model, words: Sequence[str]) -> bool:
    return len(words) > MOST_WORDS and bool(model.encoders.texts)


@torch.no_grad()
def word_weights(
    model: Model,
    words: Sequence[str],
    boxes: Sequence[Word | None],
    image: Image.Image,
    picture: Tensor,
    logit: float,
) -> list[float]:
    """`picture` is the features of `image`, and `logit` the whole meme's.

    A model that sees the lettering loses the word from the pixels as well as from the caption.
    Of a very long caption only the stretch that scores highest by itself is weighed.
    """
    encoders = CpuEncoders(model.encoders)
    stretch = range(len(words))
    if weighed_in_part(model, words):
        logit, stretch = _worst_stretch(model, words, picture)
    weighed, their_boxes = words[stretch.start : stretch.stop], boxes[stretch.start : stretch.stop]

    def picture_without(run: range) -> Tensor:
        gone = [box for box in their_boxes[run.start : run.stop] if box]
        if model.encoders.words_painted_out or not gone:
            return picture
        return encoders.picture_features([encoder_view(paint_out(image, gone))])

    def falls(runs: Sequence[range]) -> list[float]:
        captions = [" ".join(word for at, word in enumerate(weighed) if at not in run) for run in runs]
        pictures = torch.cat([picture_without(run) for run in runs])
        return (logit - model.logit(pictures, encoders.text_features(captions))).tolist()

    weights = [0.0] * len(words)
    weights[stretch.start : stretch.stop] = weigh(len(weighed), falls)
    return weights


def _worst_stretch(model: Model, words: Sequence[str], picture: Tensor) -> tuple[float, range]:
    halves = cut(range(len(words)), math.ceil(2 * len(words) / MOST_WORDS))
    stretches = [range(first.start, second.stop) for first, second in pairwise(halves)]
    captions = [" ".join(words[at] for at in stretch) for stretch in stretches]
    texts = CpuEncoders(model.encoders).text_features(captions)
    logit, worst = model.logit(picture.expand(len(captions), -1), texts).max(dim=0)
    return float(logit), stretches[int(worst)]
