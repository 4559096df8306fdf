"""RapidOCR's PP-OCRv6 networks, run without its pipeline.

The pipeline pads each line to the widest in its batch, which wastes time and makes a line's reading
depend on its neighbours, and it drops the lines that it cannot read, which a verdict must know of.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from PIL import Image

from meme_models.reading.layout.order import broken_columns
from meme_models.reading.ocr.budget import OcrBudget
from meme_models.reading.ocr.crops import same_lettering, straightened
from meme_models.reading.ocr.curved_text import CurvedText
from meme_models.reading.ocr.detection import Detector
from meme_models.reading.ocr.recognition import Recogniser, merit
from meme_models.reading.words import Corners, Line, as_one_box, bounds, corners_of, mean_confidence, union

_LINES_REMEMBERED = 32
_SURE_COLUMN = 0.85
# A second try must be English or faultless, since other scripts can be read as likely Latin letters.
_SURELY_READ = 0.98
# In line heights.
_WORD, _PHRASE = 2, 7


class RapidEngine:
    legible_from = 0.7

    def __init__(self) -> None:
        self._detector = Detector()
        self._recogniser = Recogniser()
        self._curved = CurvedText(self._detector, self._recogniser, self.legible_from)

    def read(self, frames: Iterable[Image.Image], budget: OcrBudget) -> Iterator[list[Line]]:
        """A line that stays on screen is recognised once."""
        known: deque[tuple[Corners, np.ndarray, Line]] = deque(maxlen=_LINES_REMEMBERED)

        def line_at(bgr: np.ndarray, corners: Corners, budget: OcrBudget) -> Line:
            for place, crop, line in known:
                near = max(map(math.dist, place, corners)) < min(crop.shape[:2]) / 3
                if near and same_lettering(crop, straightened(bgr, place)):
                    return line
            return self._recogniser.line(bgr, corners, budget)

        for frame in frames:
            bgr = np.ascontiguousarray(np.asarray(frame)[:, :, ::-1])
            boxes, bends = self._detector.lines(bgr, budget)
            places = list(map(corners_of, boxes))
            straight = budget.each(partial(line_at, bgr), places)
            settled = [line for line in straight if any(line is old for _, _, old in known)]
            lines = self._curved.reread(bgr, straight, settled, bends, budget)
            for corners, line in zip(places, straight, strict=True):
                if mean_confidence(line) >= self.legible_from and line in lines and line not in settled:
                    known.appendleft((corners, straightened(bgr, corners), line))
            lines = self._with_columns_joined(lines, bgr, budget)
            yield [
                new
                for line in lines
                for new in (self._second_look(line, bgr, budget) if line in straight else [line])
            ]

    def _second_look(self, line: Line, bgr: np.ndarray, budget: OcrBudget) -> list[Line]:
        """A short box that was not read may be an ornament, or hold several lines. A close look tells."""
        box = as_one_box(line)
        if (
            mean_confidence(line) >= self.legible_from
            or not _WORD * box.height <= box.length < _PHRASE * box.height
        ):
            return [line]
        read, unread = [], 0.0
        for corners, is_print in self._detector.close_look(bgr, np.array(box.corners), budget):
            found = self._recogniser.line(bgr, corners_of(corners), budget)
            if merit(found) >= _SURELY_READ:
                read.append(found)
            elif is_print:
                unread += max(as_one_box(found).length, found[0].height)
        return [line] if unread > box.length / 2 else read

    def _with_columns_joined(self, lines: list[Line], bgr: np.ndarray, budget: OcrBudget) -> list[Line]:
        for pieces in broken_columns(lines):
            left, top, right, bottom = union(map(bounds, pieces))
            corners = corners_of([(left, top), (right, top), (right, bottom), (left, bottom)])
            column = self._recogniser.column(bgr, corners, budget)
            letters = column[0].text
            if len(letters) >= len(pieces) and letters.isalpha() and mean_confidence(column) >= _SURE_COLUMN:
                lines = [*(line for line in lines if line not in pieces), column]
        return lines
