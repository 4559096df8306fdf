"""Read the text in boxes, whichever way up it is."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meme_models.reading.language.lexicon import common_zipf
from meme_models.reading.ocr.batching import OcrBudget, batched, map_batched
from meme_models.reading.ocr.crops import column_to_row, crop_upright
from meme_models.reading.ocr.ctc import decode_line
from meme_models.reading.ocr_networks import RecognitionNetwork
from meme_models.reading.pixels import resize
from meme_models.reading.words import (
    Corners,
    Line,
    Word,
    corners_of,
    letter_count,
    mean_confidence,
    slice_box,
)

# A line with a lower mean confidence is worth another try.
POOR_CONFIDENCE = 0.92
_PROMISING_CONFIDENCE = 0.85
# Differences in `line_quality`.
_BETTER_BY, _TIE_WITHIN = 0.08, 0.02
_LINE_HEIGHT, _MAX_LINE_WIDTH = 48, 4000
# A pixel takes this many times as long as in the detector.
_COST_PER_PIXEL = 3
_MIN_LETTERS_PER_HEIGHT = 0.7
# In line heights. Shorter boxes are mostly eyes and buttons, and a probe shows which way up a line is.
_MIN_RETRY_LENGTH, _PROBE_LENGTH = 2, 4
_LINES_PER_ROUND = 8
# Orders of a box's corners.
_SIDEWAYS, _UPSIDE_DOWN, _MIRRORED, _FLIPPED = (1, 2, 3, 0), (2, 3, 0, 1), (1, 0, 3, 2), (3, 2, 1, 0)


class TextBox(NamedTuple):
    """A box to read in an image, and the budget that pays for it."""

    bgr: np.ndarray
    corners: Corners
    budget: OcrBudget

    @property
    def length(self) -> float:
        """The box's length, in units of its height."""
        first, second, _, fourth = self.corners
        return math.dist(first, second) / max(1, math.dist(first, fourth))

    def is_taller_than(self, widths: float) -> bool:
        """Say whether the box's height is at least this many times its width."""
        first, second, _, fourth = self.corners
        return math.dist(first, fourth) >= widths * math.dist(first, second)

    def reordered(self, order: Sequence[int]) -> "TextBox":
        """Give the box with its corners in this order, which rotates or mirrors its crop."""
        return self._replace(corners=corners_of(self.corners[index] for index in order))

    def crop(self, share: float = 1) -> np.ndarray:
        """Cut out this share of the box's length, from its middle."""
        return crop_upright(self.bgr, slice_box(self.corners, (1 - share) / 2, (1 + share) / 2))


class Recogniser:
    """The recognition stages. Each takes boxes from many memes, and returns a line for each box."""

    def __init__(self) -> None:
        self._network = RecognitionNetwork()

    def read_lines(self, boxes: Sequence[TextBox]) -> list[Line]:
        """Read each box in its best orientation. Its words' corners start at the text's own top left.

        Each round finishes a few boxes of every meme, so that a long page's first tries do not take the
        whole of its budget and leave none for retries.
        """
        counts: Counter[OcrBudget] = Counter()
        rounds: dict[int, dict[int, TextBox]] = defaultdict(dict)
        for index, box in enumerate(boxes):
            rounds[counts[box.budget] // _LINES_PER_ROUND][index] = box
            counts[box.budget] += 1
        lines: dict[int, Line] = {}
        for batch in rounds.values():
            # Each box may spend what was left before the round, so none is dropped between its tries.
            before = {box.budget: box.budget.left for box in batch.values()}
            copies = [box._replace(budget=copy(box.budget)) for box in batch.values()]
            lines.update(zip(batch, map_batched(self._read_box, copies), strict=True))
            for box, spent in zip(batch.values(), copies, strict=True):
                box.budget.try_spend(before[box.budget] - spent.budget.left)
        return [lines[index] for index in range(len(boxes))]

    def read_columns(self, boxes: Sequence[TextBox]) -> list[Line]:
        """Read each box as one word whose letters are stacked vertically."""
        return map_batched(self._read_column, boxes)

    async def _read_column(self, box: TextBox) -> Line:
        """Rearrange a box's stacked letters into a row, and read that as one word."""
        row = column_to_row(crop_upright(box.bgr, box.corners))
        line = () if row is None else await self._recognise(box, row)
        return (Word("".join(word.text for word in line), box.corners, mean_confidence(line)),)

    async def _read_box(self, box: TextBox) -> Line:
        """Read a box, retries included. A tall one is tried sideways, as a column, and perhaps as it is."""
        if not box.is_taller_than(1.5):
            return await self._read_any_way_up(box)
        sideways = await self._read_any_way_up(box.reordered(_SIDEWAYS))
        column = await self._read_column(box)
        tries = [column] if box.is_taller_than(2) else [await self._recognise(box, box.crop()), column]
        # The recogniser can read stacked letters sideways too, which would pass for a turned picture.
        if [word.text for word in sideways] != [column[0].text]:
            tries.append(sideways)
        best = max(map(line_quality, tries))
        return next(line for line in tries if line_quality(line) > best - _TIE_WITHIN)

    async def _read_any_way_up(self, box: TextBox) -> Line:
        """Read a box as it is and, if it reads poorly, retry it upside down, mirrored and flipped."""
        first = await self._recognise(box, box.crop())
        if box.length < _MIN_RETRY_LENGTH or not _is_poor(first):
            return first
        for turned in map(box.reordered, (_UPSIDE_DOWN, _MIRRORED, _FLIPPED)):
            probe = await self._recognise(turned, turned.crop(min(1, _PROBE_LENGTH / box.length)))
            if mean_confidence(probe) > _PROMISING_CONFIDENCE and letter_count(probe) > 2:
                line = await self._recognise(turned, turned.crop()) if box.length > _PROBE_LENGTH else probe
                if not _is_poor(line) and line_quality(line) >= line_quality(first) + _BETTER_BY:
                    return line
        return first

    async def _recognise(self, box: TextBox, crop: np.ndarray) -> Line:
        """Run the network on a crop, and place its words in the box. Past the budget, it is left unread."""
        height, width = crop.shape[:2]
        columns = min(max(round(_LINE_HEIGHT * width / height / 8) * 8, 16), _MAX_LINE_WIDTH)
        if not box.budget.try_spend(_COST_PER_PIXEL * _LINE_HEIGHT * columns):
            return (Word("", box.corners, 0.0),)
        [(probabilities, alphabet)] = await batched(self._network, resize(crop, columns, _LINE_HEIGHT))
        line = decode_line(probabilities, alphabet, box.corners)
        # The network skips what it cannot read, and is often sure of the few letters that are left.
        share_read = min(1, letter_count(line) / (_MIN_LETTERS_PER_HEIGHT * width / height))
        return tuple(replace(word, confidence=word.confidence * share_read) for word in line)


def line_quality(line: Line) -> float:
    """Score a reading, to compare it with another: its mean confidence, plus a bonus for English words."""
    return mean_confidence(line) + 0.2 * _english_share([word.text for word in line])


def _is_poor(line: Line) -> bool:
    """Say whether a line has low confidence, or is English only backwards, as mirrored capitals can be."""
    words = [word.text for word in line]
    backwards = _english_share([word[::-1] for word in words]) > _english_share(words) + 0.4
    return backwards or mean_confidence(line) < POOR_CONFIDENCE


def _english_share(words: list[str]) -> float:
    """Give the share of the letters that are in common English words of three letters or more."""
    english = sum(len(word) for word in words if len(word) > 2 and (common_zipf(word) or 0) >= 3)
    return english / max(1, sum(map(len, words)))
