"""A signed weight for each word: how far the logit falls when the word is taken out."""

import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from meme_models.explaining.removal import cut, weigh
from meme_models.reading.correction import without
from meme_models.reading.meme import Meme
from meme_models.scoring.cpu import CpuEncoders
from meme_models.scoring.model import Model
from meme_models.scoring.scorer import Judged

MOST_WORDS = 60


def weighed_in_part(model: Model, words: Sequence[str]) -> bool:
    return len(words) > MOST_WORDS and bool(model.encoders.texts)


@torch.no_grad()
def word_weights(model: Model, meme: Meme, judged: Judged, logit: float) -> dict[int, float]:
    """By place in the caption, for the words of the judged passage. `logit` is that passage's.

    A model that sees the lettering loses the word from the pixels as well as from the caption.
    Of a very long caption only the stretch that scores highest by itself is weighed.
    """
    encoders, every = CpuEncoders(model.encoders), meme.reading.words
    places = meme.reading.places(judged.passage)
    if weighed_in_part(model, words := [every[at].text for at in places]):
        logit, stretch = _worst_stretch(model, words, judged.picture)
        places = places[stretch.start : stretch.stop]

    def picture_without(run: range) -> Tensor:
        if model.encoders.words_painted_out:
            return judged.picture
        painted = without(meme, places[run.start : run.stop], in_pixels=True)
        return encoders.picture_features([model.encoders.view(painted, judged.passage)])

    def falls(runs: Sequence[range]) -> list[float]:
        captions = [
            " ".join(every[place].text for at, place in enumerate(places) if at not in run) for run in runs
        ]
        pictures = torch.cat([picture_without(run) for run in runs])
        return (logit - model.logit(pictures, encoders.text_features(captions))).tolist()

    return dict(zip(places, weigh(len(places), falls), strict=True))


def _worst_stretch(model: Model, words: Sequence[str], picture: Tensor) -> tuple[float, range]:
    halves = cut(range(len(words)), math.ceil(2 * len(words) / MOST_WORDS))
    stretches = [range(first.start, second.stop) for first, second in pairwise(halves)]
    captions = [" ".join(words[at] for at in stretch) for stretch in stretches]
    texts = CpuEncoders(model.encoders).text_features(captions)
    logit, worst = model.logit(picture.expand(len(captions), -1), texts).max(dim=0)
    return float(logit), stretches[int(worst)]
