"""Read the text in boxes, whichever way up it is."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meme_models.reading.language.lexicon import english_zipf
from meme_models.reading.ocr.batching import OcrBudget, map_values
from meme_models.reading.ocr.crops import column_to_row, crop_upright, resize
from meme_models.reading.ocr.ctc import decode_line
from meme_models.reading.ocr.networks import RecognitionNetwork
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

# The pixels that the network sees, and the box that its words are placed in.
_Crop = tuple[np.ndarray, "TextBox"]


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

    def crop(self, share: float = 1) -> _Crop:
        """Cut out this share of the box's length, from its middle. Give the pixels and the box."""
        return crop_upright(self.bgr, slice_box(self.corners, (1 - share) / 2, (1 + share) / 2)), self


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
            copies = {index: box._replace(budget=copy(box.budget)) for index, box in batch.items()}
            lines |= self._read_round(copies)
            costs = [
                (box.budget, box.budget.left - copies[index].budget.left) for index, box in batch.items()
            ]
            for budget, cost in costs:
                budget.try_spend(cost)
        return [lines[index] for index in range(len(boxes))]

    def read_columns(self, boxes: Sequence[TextBox]) -> list[Line]:
        """Read each box as one word whose letters are stacked vertically."""
        rows = (column_to_row(crop_upright(box.bgr, box.corners)) for box in boxes)
        crops = {index: (row, boxes[index]) for index, row in enumerate(rows) if row is not None}
        read = map_values(self._recognise, crops)
        lines = (read.get(index, ()) for index in range(len(boxes)))
        return [
            (Word("".join(word.text for word in line), box.corners, mean_confidence(line)),)
            for box, line in zip(boxes, lines, strict=True)
        ]

    def _read_round(self, boxes: dict[int, TextBox]) -> dict[int, Line]:
        """Read boxes, retries included. A tall one is tried sideways, as a column, and perhaps as it is."""
        tall = {key: box for key, box in boxes.items() if box.is_taller_than(1.5)}
        lines = self._read_any_way_up(boxes | {key: box.reordered(_SIDEWAYS) for key, box in tall.items()})
        columns = map_values(self.read_columns, tall)
        squat = {key: box.crop() for key, box in tall.items() if not box.is_taller_than(2)}
        unturned = map_values(self._recognise, squat)
        for key, column in columns.items():
            tries = [unturned[key], column] if key in unturned else [column]
            # The recogniser can read stacked letters sideways too, which would pass for a turned picture.
            if [word.text for word in lines[key]] != [column[0].text]:
                tries.append(lines[key])
            best = max(map(line_quality, tries))
            lines[key] = next(line for line in tries if line_quality(line) > best - _TIE_WITHIN)
        return lines

    def _read_any_way_up(self, boxes: dict[int, TextBox]) -> dict[int, Line]:
        """Read boxes as they are, and retry those that read poorly upside down, mirrored and flipped."""
        lines = map_values(self._recognise, {key: box.crop() for key, box in boxes.items()})
        poor = {key: box for key, box in boxes.items() if box.length >= _MIN_RETRY_LENGTH}
        poor = {key: box for key, box in poor.items() if _is_poor(lines[key])}
        for order in (_UPSIDE_DOWN, _MIRRORED, _FLIPPED):
            turned = {key: box.reordered(order) for key, box in poor.items()}
            probes = {key: box.crop(min(1, _PROBE_LENGTH / poor[key].length)) for key, box in turned.items()}
            tries = {
                key: line for key, line in map_values(self._recognise, probes).items() if _is_promising(line)
            }
            whole = {key: turned[key].crop() for key in tries if poor[key].length > _PROBE_LENGTH}
            for key, line in (tries | map_values(self._recognise, whole)).items():
                if not _is_poor(line) and line_quality(line) >= line_quality(lines[key]) + _BETTER_BY:
                    lines[key] = line
                    del poor[key]
        return lines

    def _recognise(self, crops: Sequence[_Crop]) -> list[Line]:
        """Resize each crop, run the network, and decode its words. One past its budget is left unread."""
        images = {}
        for index, (pixels, box) in enumerate(crops):
            height, width = pixels.shape[:2]
            columns = min(max(round(_LINE_HEIGHT * width / height / 8) * 8, 16), _MAX_LINE_WIDTH)
            if box.budget.try_spend(_COST_PER_PIXEL * _LINE_HEIGHT * columns):
                images[index] = resize(pixels, columns, _LINE_HEIGHT)
        lines: list[Line] = [(Word("", box.corners, 0.0),) for _, box in crops]
        for index, scores in map_values(self._network, images).items():
            pixels, box = crops[index]
            line, (height, width) = decode_line(scores, box.corners), pixels.shape[:2]
            # The network skips what it cannot read, and is often sure of the few letters that are left.
            share_read = min(1, letter_count(line) / (_MIN_LETTERS_PER_HEIGHT * width / height))
            lines[index] = tuple(replace(word, confidence=word.confidence * share_read) for word in line)
        return lines


def line_quality(line: Line) -> float:
    """Score a reading, to compare it with another: its mean confidence, plus a bonus for English words."""
    return mean_confidence(line) + 0.2 * _english_share([word.text for word in line])


def _is_poor(line: Line) -> bool:
    """Say whether a line has low confidence, or is English only backwards, as mirrored capitals can be."""
    words = [word.text for word in line]
    backwards = _english_share([word[::-1] for word in words]) > _english_share(words) + 0.4
    return backwards or mean_confidence(line) < POOR_CONFIDENCE


def _is_promising(probe: Line) -> bool:
    """Say whether the middle of a line read well enough for the whole to be read in that orientation."""
    return mean_confidence(probe) > _PROMISING_CONFIDENCE and letter_count(probe) > 2


def _english_share(words: list[str]) -> float:
    """Give the share of the letters that are in common English words of three letters or more."""
    english = sum(len(word) for word in words if len(word) > 2 and (english_zipf(word) or 0) >= 3)
    return english / max(1, sum(map(len, words)))
