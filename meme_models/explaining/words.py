"""A signed weight for each word: how far the logit falls when the word is struck out."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch

from meme_models.models.model import Model
from meme_models.models.zerogpu import borrowed
from meme_models.reading.meme import Meme
from meme_models.runtime.threads import parallel_map
from meme_models.runtime.torch_threads import use_one_core
from meme_models.scoring.judging import Judged
from meme_models.scoring.scorer import Scorer

MOST_WORDS = 40
_STRUCK_IN_FULL = 2


def word_weights(scorer: Scorer, judged: Judged, meme: Meme, less: Callable[[int], Meme]) -> dict[int, float]:
    """By place in the caption, for the words of the judged passage. `less` gives the meme without one.

    Of a very long caption only the stretch that scores highest by itself is weighed. Where the lettering is
    redrawn, a picture costs four captions, so only the heaviest words are taken out of the pixels too.
    """
    model, every = scorer.model, meme.reading.words
    passage = meme.reading.passages.index(judged.passage)
    lettering = model.config.architecture.lettering

    def caption(places: Sequence[int], gone: int | None = None) -> str:
        return " ".join(every[place].text for place in places if place != gone)

    def beside_the_same_picture(words: str) -> float:
        return float(model.logit(judged.picture, scorer.backend.text_features([words], judged.picture)))

    def logits_of(captions: list[str]) -> list[float]:
        on_gpu = borrowed(_logits_beside, model, judged.picture.numpy(), captions)
        return on_gpu or parallel_map(beside_the_same_picture, captions, use_one_core)

    def struck_in_full(gone: int) -> float:
        without = less(gone)
        view = model.view(without, without.reading.passages[passage])
        return float(model.logit(*scorer.backend.features([view], [caption(places, gone)])))

    stretches = _stretches(meme.reading.word_indices(judged.passage))
    logits = [float(model.logit(judged.picture, judged.text))]
    if len(stretches) > 1:
        logits = parallel_map(beside_the_same_picture, map(caption, stretches), use_one_core)
    whole = max(logits)
    places = in_full = stretches[logits.index(whole)]
    weights = {}
    if lettering != "seen" and places:
        # In one go, since a GPU and the CPU round differently.
        with_all, *rests = logits_of([caption(places, gone) for gone in (None, *places)])
        weights = {gone: with_all - rest for gone, rest in zip(places, rests, strict=True)}
        heaviest = sorted(places, key=lambda place: -abs(weights[place]))[:_STRUCK_IN_FULL]
        in_full = heaviest if lettering == "redrawn" else []
    rests = parallel_map(struck_in_full, in_full, use_one_core)
    return weights | {gone: whole - rest for gone, rest in zip(in_full, rests, strict=True)}


def _logits_beside(model: Model, picture: np.ndarray, captions: list[str]) -> list[float]:
    pictures = torch.from_numpy(picture).expand(len(captions), -1)
    return model.logit(pictures, model.encoders.text_features(captions, pictures)).flatten().tolist()


def _stretches(places: list[int]) -> list[list[int]]:
    """Each overlaps the next by half."""
    if len(places) <= MOST_WORDS:
        return [places]
    halves = math.ceil(2 * len(places) / MOST_WORDS)
    edges = [len(places) * at // halves for at in range(halves + 1)]
    return [places[start:stop] for start, stop in zip(edges, edges[2:], strict=False)]
