"""The default engine: RapidOCR's PP-OCRv6 networks, run without its pipeline.

The pipeline pads each line to the widest in its batch, which wastes time and makes a line's reading
depend on its neighbours, and it drops the lines that it cannot read, which a verdict must know of.
"""

import math
from collections.abc import Sequence

import numpy as np

from meme_models.reading.layout.order import stacked_letter_runs
from meme_models.reading.ocr.batching import OcrFrame, batched, in_parallel, map_batched
from meme_models.reading.ocr.crops import crop_upright, show_same_text
from meme_models.reading.ocr.curved_text import CurvedTextReader
from meme_models.reading.ocr.detection import Detector
from meme_models.reading.ocr.recognition import Recogniser, TextBox, line_quality
from meme_models.reading.words import (
    Corners,
    Line,
    as_one_word,
    bounds,
    box_corners,
    corners_of,
    mean_confidence,
    union,
)

_MIN_COLUMN_CONFIDENCE = 0.85
# A second try must be English or faultless, since other scripts can be read as likely Latin letters.
_MIN_RETRY_QUALITY = 0.98
# In line heights.
_WORD_LENGTH, _PHRASE_LENGTH = 2, 7


class RapidEngine:
    min_confidence = 0.7

    def __init__(self) -> None:
        self._detector = Detector()
        self._recogniser = Recogniser()
        self._curved = CurvedTextReader(self._detector, self._recogniser, self.min_confidence)

    def read(self, frames: Sequence[OcrFrame]) -> list[list[Line]]:
        """Detect and recognise each frame's lines, then retry curves, columns and short unread boxes."""
        detected = self._detector.find_lines(frames)
        boxes = [list(map(corners_of, own)) for own, _ in detected]
        requests = [(frame, box) for frame, own in zip(frames, boxes, strict=True) for box in own]
        read = iter(map_batched(lambda pair: self._read_with_cache(*pair), requests))
        straight = [[next(read) for _ in own] for own in boxes]
        lines = map_batched(self._curved.reread, frames, straight, (bends for _, bends in detected))
        for frame, own_boxes, first, kept in zip(frames, boxes, straight, lines, strict=True):
            self._cache_lines(frame, [pair for pair in zip(own_boxes, first, strict=True) if pair[1] in kept])
        lines = map_batched(self._join_columns, frames, lines)
        return self._retry_short_lines(frames, lines, straight)

    async def _read_with_cache(self, frame: OcrFrame, corners: Corners) -> Line:
        """Recognise a box, unless it shows the same text as on an earlier frame of its animation."""
        if not (line := await in_parallel(_cached_line, frame, corners)):
            [line] = await batched(self._recogniser.read_lines, TextBox(frame.bgr, corners, frame.budget))
        return line

    def _cache_lines(self, frame: OcrFrame, lines: Sequence[tuple[Corners, Line]]) -> None:
        """Put a frame's newly read, legible lines in its meme's cache. A still has no room in it."""
        if frame.line_cache.maxlen == 0:
            return
        known = [line for _, _, line in frame.line_cache]
        for corners, line in lines:
            if mean_confidence(line) >= self.min_confidence and line not in known:
                frame.line_cache.appendleft((corners, crop_upright(frame.bgr, corners), line))

    async def _join_columns(self, frame: OcrFrame, lines: list[Line]) -> list[Line]:
        """Replace letters that were found one above another with the word that they spell, if it is clear."""
        runs = stacked_letter_runs(lines)
        boxes = (TextBox(frame.bgr, box_corners(union(map(bounds, run))), frame.budget) for run in runs)
        for pieces, column in zip(runs, await batched(self._recogniser.read_columns, *boxes), strict=True):
            is_word = len(column[0].text) >= len(pieces) and column[0].text.isalpha()
            if is_word and mean_confidence(column) >= _MIN_COLUMN_CONFIDENCE:
                lines = [*(line for line in lines if line not in pieces), column]
        return lines

    def _retry_short_lines(
        self, frames: Sequence[OcrFrame], lines: list[list[Line]], straight: list[list[Line]]
    ) -> list[list[Line]]:
        """Retry each short, unread line among `straight`: it may be an ornament, or several lines."""
        unread = dict.fromkeys(
            (frame, line)
            for frame, own, first in zip(frames, lines, straight, strict=True)
            for line in own
            if self._is_short_and_unread(line) and line in first
        )
        retried = dict(zip(unread, map_batched(lambda pair: self._zoom_in(*pair), unread), strict=True))
        return [
            [new for line in own for new in retried.get((frame, line), [line])]
            for frame, own in zip(frames, lines, strict=True)
        ]

    async def _zoom_in(self, frame: OcrFrame, original: Line) -> list[Line]:
        """Give the well-read lines that are found within an unread one, or keep it if much stays unread."""
        outline = as_one_word(original)
        found = await self._detector.search_box(frame, np.array(outline.corners))
        boxes = (TextBox(frame.bgr, corners_of(box), frame.budget) for box, _ in found)
        lines = await batched(self._recogniser.read_lines, *boxes)
        unread = sum(
            max(as_one_word(line).length, line[0].height)
            for line, (_, is_text) in zip(lines, found, strict=True)
            if is_text and line_quality(line) < _MIN_RETRY_QUALITY
        )
        if unread > outline.length / 2:
            return [original]
        return [line for line in lines if line_quality(line) >= _MIN_RETRY_QUALITY]

    def _is_short_and_unread(self, line: Line) -> bool:
        """Say whether a line is illegible, and only as long as a word or a few."""
        box = as_one_word(line)
        is_short = _WORD_LENGTH * box.height <= box.length < _PHRASE_LENGTH * box.height
        return is_short and box.confidence < self.min_confidence


def _cached_line(frame: OcrFrame, corners: Corners) -> Line | None:
    """Find a line of an earlier frame that this frame still shows at about these corners."""
    for cached_corners, crop, line in frame.line_cache:
        is_near = max(map(math.dist, cached_corners, corners)) < min(crop.shape[:2]) / 3
        if is_near and show_same_text(crop, crop_upright(frame.bgr, cached_corners)):
            return line
    return None
