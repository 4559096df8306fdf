"""Measure what the picture, the words, each word and each region add to a passage's logit.

The shares split a logit exactly: `logit = base + picture + text + pairing`. This is the projection of EMAP
(Hessel and Lee, 2020). With `f` the logit, and the means over background pictures P and captions T:

    base    = mean f(P, T)
    picture = mean f(p, T) - base
    text    = mean f(P, t) - base
    pairing = f(p, t) - base - picture - text

For a classifier with no background of its own, P is plain grey and T is no caption, and each term is a meme
that is drawn and classified.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

from PIL import Image, ImageStat

from meme_models.models.contract import REGION_GRID, Classifier, PassageInput
from meme_models.reading.draw import draw_caption
from meme_models.reading.editing.relettering import picture_without_text
from meme_models.reading.meme import NO_PICTURE, Meme
from meme_models.reading.words import Passage
from meme_models.runtime import zerogpu
from meme_models.runtime.threads import batches, parallel_map
from meme_models.scoring.judging import Result, passage_input

MAX_WEIGHED_WORDS = 40
_WORDS_TO_REDRAW = 2
_COVERED_SIDE = 448


@dataclass(frozen=True)
class Shares:
    """The parts of a logit. `from_blank` says that `base` is a blank picture's, not an ordinary meme's."""

    logit: float
    base: float
    picture: float
    text: float
    from_blank: bool = False

    @property
    def pairing(self) -> float:
        return self.logit - self.base - self.picture - self.text

    @property
    def parts(self) -> dict[str, float]:
        return {"picture": self.picture, "text": self.text, "pairing": self.pairing}


def split_logit(classifier: Classifier, result: Result, passage: Passage) -> Shares:
    """Split a result's logit into shares. `passage` is the deciding one, in the meme as it was read."""
    logit, caption = result.prediction.logit, result.findings.caption
    if background := classifier.background_logits(result.prediction):
        base, picture, text = background
    else:
        blank = PassageInput("", languages=result.edited.reading.languages_of(result.passage))
        unlettered = replace(blank, image=picture_without_text(result.meme, passage))
        lettering = replace(blank, text=caption, image=draw_caption(NO_PICTURE, caption))
        base, picture, text = _logits(classifier, [blank, unlettered, lettering])
        if result.passage.frame is None:
            text = logit
        elif not caption:
            picture = logit
    return Shares(logit, base, picture - base, text - base, from_blank=not background)


def word_weights(classifier: Classifier, result: Result, strike: Callable[[int], Meme]) -> dict[int, float]:
    """Give how far the logit falls without each word of the deciding passage, by the word's index.

    `strike` gives the meme without one word. Of a very long caption only the window that scores highest is
    weighed. A picture costs four captions, so where lettering is redrawn, that is for the heaviest words.
    """
    reading, whole = result.edited.reading, passage_input(result.edited, result.passage)
    words, position = reading.words, reading.passages.index(result.passage)

    def with_words(
        indices: Sequence[int], gone: int | None = None, base: PassageInput = whole
    ) -> PassageInput:
        return replace(base, text=" ".join(words[index].text for index in indices if index != gone))

    def struck_in_pixels(gone: int) -> PassageInput:
        meme = strike(gone)
        struck = passage_input(meme, meme.reading.passages[position])
        return with_words(window, gone, replace(struck, languages=whole.languages))

    windows = _windows(reading.word_indices(result.passage))
    logits = (
        _logits(classifier, list(map(with_words, windows))) if len(windows) > 1 else [result.prediction.logit]
    )
    window = in_pixels = windows[logits.index(max(logits))]
    weights = {}
    if classifier.lettering != "seen" and window:
        # In one batch with the whole caption, since a GPU and the CPU round differently.
        with zerogpu.allow_one_call():
            with_all, *rests = _logits(classifier, [with_words(window, gone) for gone in (None, *window)])
        weights = {gone: with_all - rest for gone, rest in zip(window, rests, strict=True)}
        heaviest = sorted(window, key=lambda index: -abs(weights[index]))[:_WORDS_TO_REDRAW]
        in_pixels = heaviest if classifier.lettering == "redrawn" else []
    # One at a time, since each holds a copy of the picture.
    rests = parallel_map(lambda gone: _logits(classifier, [struck_in_pixels(gone)])[0], in_pixels)
    return weights | {gone: max(logits) - rest for gone, rest in zip(in_pixels, rests, strict=True)}


def region_weights(classifier: Classifier, passage: PassageInput) -> list[list[float]]:
    """Give a grid of how far the logit falls when each region is covered with the picture's mean colour."""
    with zerogpu.allow_one_call():
        if estimate := classifier.region_weights(passage):
            return estimate
    image, cell = (passage.image or NO_PICTURE).resize((_COVERED_SIDE,) * 2), _COVERED_SIDE // REGION_GRID
    patch = Image.new("RGB", (cell, cell), tuple(map(round, ImageStat.Stat(image).mean)))
    covered = [image.copy() for _ in range(REGION_GRID**2)]
    for copy, (row, column) in zip(covered, product(range(REGION_GRID), repeat=2), strict=True):
        copy.paste(patch, (column * cell, row * cell))
    shown = [PassageInput(passage.text, one, languages=passage.languages) for one in (image, *covered)]
    whole, *rests = _logits(classifier, shown)
    return list(batches((whole - rest for rest in rests), REGION_GRID))


def _logits(classifier: Classifier, passages: Sequence[PassageInput]) -> list[float]:
    return [prediction.logit for prediction in classifier.classify(passages)]


def _windows(indices: list[int]) -> list[list[int]]:
    """Cut a long run of word indices into windows that overlap by half."""
    if len(indices) <= MAX_WEIGHED_WORDS:
        return [indices]
    halves = math.ceil(2 * len(indices) / MAX_WEIGHED_WORDS)
    edges = [len(indices) * at // halves for at in range(halves + 1)]
    return [indices[start:stop] for start, stop in zip(edges, edges[2:], strict=False)]
