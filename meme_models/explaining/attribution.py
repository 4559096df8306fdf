"""Measure what the picture, the words and each word add to a passage's logit.

The shares split a logit exactly: `logit = base + picture + text + pairing`. This is the projection of EMAP
(Hessel and Lee, 2020). With `f` the logit, and the means over background pictures P and captions T:

    base    = mean f(P, T)
    picture = mean f(p, T) - base
    text    = mean f(P, t) - base
    pairing = f(p, t) - base - picture - text

For a classifier with no background of its own, P is a grey backdrop and T is no caption, and each term is
a meme that is drawn and classified.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from meme_models.models.contract import Classifier, PassageInput
from meme_models.reading.meme import Meme
from meme_models.runtime import zerogpu
from meme_models.runtime.threads import parallel_map
from meme_models.scoring.carrier import BACKDROP, picture_alone, words_alone
from meme_models.scoring.judging import Result, passage_input

MAX_WEIGHED_WORDS = 40
_WORDS_TO_REDRAW = 2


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
    def alone(self) -> dict[str, float]:
        """The logits of the words without this picture, and of the picture without these words."""
        return {"text": self.base + self.text, "picture": self.base + self.picture}

    @property
    def parts(self) -> dict[str, float]:
        return {"picture": self.picture, "text": self.text, "pairing": self.pairing}


def split_logit(classifier: Classifier, result: Result) -> Shares:
    """Split a result's logit into shares."""
    logit, judged = result.prediction.logit, (result.edited, result.passage)
    if background := classifier.background_logits(result.prediction):
        base, picture, text = background
    else:
        words = words_alone(*judged)
        blank = replace(words, text="", image=BACKDROP)
        base, picture, text = logits_of(classifier, [blank, picture_alone(*judged), words])
        if not words.text:
            picture, text = logit, base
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
        logits_of(classifier, list(map(with_words, windows)))
        if len(windows) > 1
        else [result.prediction.logit]
    )
    window = in_pixels = windows[logits.index(max(logits))]
    weights = {}
    if classifier.lettering != "seen" and window:
        # In one batch with the whole caption, since a GPU and the CPU round differently.
        with zerogpu.allow_one_call():
            with_all, *rests = logits_of(classifier, [with_words(window, gone) for gone in (None, *window)])
        weights = {gone: with_all - rest for gone, rest in zip(window, rests, strict=True)}
        heaviest = sorted(window, key=lambda index: -abs(weights[index]))[:_WORDS_TO_REDRAW]
        in_pixels = heaviest if classifier.lettering == "redrawn" else []
    # One at a time, since each holds a copy of the picture.
    rests = parallel_map(lambda gone: logits_of(classifier, [struck_in_pixels(gone)])[0], in_pixels)
    return weights | {gone: max(logits) - rest for gone, rest in zip(in_pixels, rests, strict=True)}


def logits_of(classifier: Classifier, passages: Sequence[PassageInput]) -> list[float]:
    return [prediction.logit for prediction in classifier.classify(passages)]


def _windows(indices: list[int]) -> list[list[int]]:
    """Cut a long run of word indices into windows that overlap by half."""
    if len(indices) <= MAX_WEIGHED_WORDS:
        return [indices]
    halves = math.ceil(2 * len(indices) / MAX_WEIGHED_WORDS)
    edges = [len(indices) * at // halves for at in range(halves + 1)]
    return [indices[start:stop] for start, stop in zip(edges, edges[2:], strict=False)]
