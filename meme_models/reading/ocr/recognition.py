"""Read one line with PP-OCRv6's recogniser, whichever way up it is."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np

from meme_models.reading.language.lexicon import english_zipf
from meme_models.reading.ocr.budget import OcrBudget
from meme_models.reading.ocr.crops import straightened, unstacked
from meme_models.reading.ocr.ctc import spelt, word_starts
from meme_models.reading.ocr.networks import Network, resized
from meme_models.reading.words import Corners, Line, Word, along, mean_confidence

_LINE_HEIGHT = 48
_MAX_LINE_WIDTH = 4000
# A pixel takes this many times as long as in the detector.
_COST_A_PIXEL = 3
_FEWEST_LETTERS_A_HEIGHT = 0.7
_POOR_BELOW = 0.92
_PROMISING_FROM = 0.85
_BETTER_BY, _TIE_WITHIN = 0.08, 0.02
# In line heights. Shorter boxes are mostly eyes and buttons, and a probe shows which way up a line is.
_SECOND_LOOK_FROM, _PROBE_LENGTH = 2, 4


class Recogniser:
    def __init__(self) -> None:
        self._network = Network("PP-OCRv6_rec_small.onnx")
        self._alphabet = ["", *self._network.metadata["character"].splitlines(), " "]
        self._raised_dot = self._alphabet.index("\N{MIDDLE DOT}")

    def line(self, bgr: np.ndarray, corners: Corners, budget: OcrBudget) -> Line:
        """The words' corners start at the top left of the lettering, so they tell which way it runs."""
        first, second, third, fourth = corners
        if math.dist(first, fourth) < 1.5 * math.dist(first, second):
            return self._any_way_up(bgr, corners, budget)
        sideways, stacked = (
            self._any_way_up(bgr, (second, third, fourth, first), budget),
            self.column(bgr, corners, budget),
        )
        # The recogniser can read stacked letters sideways too, which would pass for a turned picture.
        ways = [stacked] if [word.text for word in sideways] == [stacked[0].text] else [stacked, sideways]
        if math.dist(first, fourth) < 2 * math.dist(first, second):
            ways.insert(0, self._read(straightened(bgr, corners), corners, budget))
        best = max(map(merit, ways))
        return next(way for way in ways if merit(way) > best - _TIE_WITHIN)

    def column(self, bgr: np.ndarray, corners: Corners, budget: OcrBudget) -> Line:
        """The one word that the box holds if its letters stand one above another."""
        letters = unstacked(straightened(bgr, corners))
        words = () if letters is None else self._read(letters, corners, budget)
        return (Word("".join(word.text for word in words), corners, mean_confidence(words)),)

    def _any_way_up(self, bgr: np.ndarray, corners: Corners, budget: OcrBudget) -> Line:
        def read(turned: Corners, share: float = 1) -> Line:
            middle = along(turned, (1 - share) / 2, (1 + share) / 2)
            return self._read(straightened(bgr, middle), turned, budget)

        line = read(corners)
        first, second, third, fourth = corners
        length = math.dist(first, second) / max(1, math.dist(first, fourth))
        if length < _SECOND_LOOK_FROM or not _is_poor(line):
            return line
        for turned in ((third, fourth, first, second), (second, first, fourth, third), corners[::-1]):
            probe = read(turned, min(1, _PROBE_LENGTH / length))
            if mean_confidence(probe) > _PROMISING_FROM and sum(len(word.text) for word in probe) > 2:
                other = probe if length <= _PROBE_LENGTH else read(turned)
                if not _is_poor(other) and merit(other) >= merit(line) + _BETTER_BY:
                    return other
        return line

    def _read(self, crop: np.ndarray, corners: Corners, budget: OcrBudget) -> Line:
        height, width = crop.shape[:2]
        columns = min(max(round(_LINE_HEIGHT * width / height / 8) * 8, 16), _MAX_LINE_WIDTH)
        if not budget.try_spend(_COST_A_PIXEL * _LINE_HEIGHT * columns):
            return (Word("", corners, 0.0),)
        line = self._words(self._network(resized(crop, columns, _LINE_HEIGHT))[0], corners)
        # The network skips what it cannot read, and is often sure of the few letters that are left.
        share_read = sum(len(word.text) for word in line) / (_FEWEST_LETTERS_A_HEIGHT * width / height)
        return tuple(replace(word, confidence=word.confidence * min(1, share_read)) for word in line)

    def _words(self, chances: np.ndarray, corners: Corners) -> Line:
        """CTC decoding that keeps each letter's place. `chances` is steps along the line by letters."""
        space = len(self._alphabet) - 1
        # Outlines that meet between two words are read as a raised dot.
        chances[:, space] += chances[:, self._raised_dot]
        chances[:, self._raised_dot] = 0
        best = chances.argmax(axis=1)
        steps = np.flatnonzero((best != 0) & (best != space) & (np.diff(best, prepend=0) != 0))
        if not len(steps):
            return (Word("", corners, 0.0),)
        letters = [self._alphabet[letter] for letter in best[steps]]
        spaces = [chances[left + 1 : right, space].max(initial=0) for left, right in pairwise(steps)]
        starts = word_starts(letters, spaces)
        words = np.split(steps, starts)
        seams = [int(steps[at - 1] + steps[at] + 1) / 2 / len(best) for at in starts]
        return tuple(
            Word(
                "".join(spelt(chances[word], self._alphabet).split()),
                along(corners, start, end),
                float(chances[word, best[word]].mean()),
            )
            for word, start, end in zip(words, [0.0, *seams], [*seams, 1.0], strict=True)
        )


def _is_poor(line: Line) -> bool:
    """Mirrored capitals can be read with confidence, but backwards."""
    words = [word.text for word in line]
    backwards = _english_share([word[::-1] for word in words]) > _english_share(words) + 0.4
    return backwards or mean_confidence(line) < _POOR_BELOW


def merit(line: Line) -> float:
    return mean_confidence(line) + 0.2 * _english_share([word.text for word in line])


def _english_share(words: list[str]) -> float:
    english = sum(len(word) for word in words if len(word) > 2 and (english_zipf(word) or 0) >= 3)
    return english / max(1, sum(map(len, words)))
