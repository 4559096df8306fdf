"""Guess cheaply where small print may be, so that the detector runs at full size only there."""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from meme_models.reading.ocr.crops import bounding_rects, covered_share
from meme_models.reading.pixels import resize

# In the detector's pixels. Lower print may be missed.
SMALL_PRINT_HEIGHT = 12
# Print stands out from a busy background only at a high contrast, and faint print shows only at a low one.
_CONTRASTS = (36, 80, 140)
_MIN_HEIGHT, _MIN_WIDTH = 5, 40
_MIN_STROKES_PER_HEIGHT = 1.2
_SAMPLE_WIDTH, _SAMPLE_HEIGHT = 64, 32
# One sample for this many pixels of the picture, so that a texture cannot take the whole budget.
_PIXELS_PER_SAMPLE = 20_000


class SmallPrintSearch:
    """The search of one picture for print that was too small for the detector, which ran at `scale`.

    `strips` are the candidates. The detector checks their `sample_sheet`, and then searches `regions`.
    """

    def __init__(self, bgr: np.ndarray, boxes: Sequence[np.ndarray], scale: float) -> None:
        tallest = round(SMALL_PRINT_HEIGHT / scale)
        # A face taken for one huge letter must not hide the print that crosses it, and the boxes of print
        # that was barely seen are too rough to read.
        min_height = tallest if tallest > 2 * SMALL_PRINT_HEIGHT else 0
        self._bgr = bgr
        self._rough = [box for box in boxes if not _is_line_shaped(box, min_height)]
        self._boxes = [box for box in boxes if _is_line_shaped(box, min_height)]
        max_samples = bgr.shape[0] * bgr.shape[1] // _PIXELS_PER_SAMPLE
        self.strips = _candidate_strips(bgr, self._boxes, tallest)[:max_samples]

    def sample_sheet(self) -> np.ndarray:
        """Stack a small sample from the middle of each strip into one image."""
        samples = []
        for left, top, width, height in self.strips:
            zoom = max(1, height / 14)
            size = round(_SAMPLE_WIDTH * zoom), round(_SAMPLE_HEIGHT * zoom)
            sample = cv2.getRectSubPix(self._bgr, size, (left + width / 2, top + height / 2))
            samples.append(resize(sample, _SAMPLE_WIDTH, _SAMPLE_HEIGHT))
        return np.concatenate(samples)

    def regions(self, sheet_map: np.ndarray) -> list[Sequence[int]]:
        """Give a rectangle around each strip in which the sample sheet's text map shows text.

        Its margins are wide, since a strip may be only a few words of a line.
        """
        samples = sheet_map.reshape(len(self.strips), _SAMPLE_HEIGHT, -1)
        middles = samples[:, _SAMPLE_HEIGHT // 2 - 3 : _SAMPLE_HEIGHT // 2 + 3].max(axis=1).mean(axis=1)
        if not (with_text := np.flatnonzero(middles > 0.3)).size:
            return []
        mask = np.zeros(self._bgr.shape[:2], np.uint8)
        for left, top, width, height in (self.strips[index] for index in with_text):
            across, down = max(width, 10 * height), max(12, height)
            mask[max(0, top - down) : top + height + down, max(0, left - across) : left + width + across] = 1
        return bounding_rects(mask)

    def merge(self, found: Iterable[np.ndarray]) -> list[np.ndarray]:
        """Add the boxes that were found in `regions` to the earlier ones, keeping one box for each line."""
        boxes = self._boxes
        for box in found:
            if covered_share(box, boxes) < 0.6:
                boxes = [*(known for known in boxes if covered_share(known, [box]) < 0.6), box]
        rough = [box for box in self._rough if covered_share(box, boxes) < 0.3 or not _is_line_shaped(box, 0)]
        return boxes + rough


def _candidate_strips(bgr: np.ndarray, known: Iterable[np.ndarray], tallest: int) -> list[Sequence[int]]:
    """Find rectangles around low, wide runs of upright strokes outside the `known` boxes, longest first."""
    # Upright strokes cross many rows, so every other row shows them.
    blue, green, red = cv2.split(cv2.absdiff(bgr[::2, 2:], bgr[::2, :-2]))
    change = cv2.max(cv2.max(blue, green), red)
    for box in known:
        cv2.fillConvexPoly(change, (box / (1, 2)).astype(np.int32), 0)
    runs = cv2.morphologyEx(change, cv2.MORPH_CLOSE, np.ones((1, max(7, tallest // 2)), np.uint8))
    # The second pass mirrors the first: an even kernel would otherwise shift the picture by a row.
    bar = np.ones((2, 19), np.uint8)
    runs = cv2.dilate(cv2.erode(runs, bar), bar, anchor=(9, 0))
    strips: list[Sequence[int]] = []
    for contrast in _CONTRASTS:
        marked = (runs > contrast).view(np.uint8)
        for outline in cv2.findContours(marked, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, width, rows = cv2.boundingRect(outline)
            if not _MIN_HEIGHT <= 2 * rows <= tallest + 1 or width < max(_MIN_WIDTH, 8 * rows):
                continue
            inside = change[top : top + rows, left : left + width] > contrast
            if 2 * np.count_nonzero(inside[:, 1:] > inside[:, :-1]) >= _MIN_STROKES_PER_HEIGHT * width:
                strips.append((left + 1, 2 * top, width, 2 * rows))
                runs[top : top + rows, left : left + width] = 0
    return sorted(strips, key=lambda strip: -strip[2])


def _is_line_shaped(box: np.ndarray, min_height: int) -> bool:
    """Say whether a box is long enough for a line of text, and at least `min_height` thick."""
    short, long = sorted([math.dist(box[0], box[1]), math.dist(box[0], box[3])])
    return long >= 1.5 * short and short >= min_height
