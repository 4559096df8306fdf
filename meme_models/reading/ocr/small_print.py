"""Guess cheaply where small print may be, so that the detector looks closely only there."""

from collections.abc import Iterable

import cv2
import numpy as np

# Left, top, width, height.
Strip = tuple[int, int, int, int]

# Print stands out from a busy ground only at a high contrast, and faint print shows only at a low one.
_CONTRASTS = (36, 80, 140)
_LEAST_HEIGHT = 5
_LEAST_WIDTH = 40
_STROKES_A_HEIGHT = 1.2


def likely_strips(bgr: np.ndarray, known: Iterable[np.ndarray], tallest: int) -> list[Strip]:
    """Low, wide runs of upright strokes outside the `known` boxes, the longest first."""
    blue, green, red = cv2.split(cv2.convertScaleAbs(cv2.Sobel(bgr, cv2.CV_16S, 1, 0, ksize=1)))
    change = cv2.max(cv2.max(blue, green), red)
    for box in known:
        cv2.fillConvexPoly(change, box.astype(np.int32), 0)
    strips = []
    for contrast in _CONTRASTS:
        strokes = (change > contrast).astype(np.uint8)
        runs = cv2.morphologyEx(strokes, cv2.MORPH_CLOSE, np.ones((1, max(7, tallest // 2)), np.uint8))
        runs = cv2.morphologyEx(runs, cv2.MORPH_OPEN, np.ones((4, 19), np.uint8))
        for outline in cv2.findContours(runs, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
            left, top, width, height = cv2.boundingRect(outline)
            if not _LEAST_HEIGHT <= height <= tallest or width < max(_LEAST_WIDTH, 4 * height):
                continue
            inside = strokes[top : top + height, left : left + width]
            if (inside[:, 1:] > inside[:, :-1]).sum() >= _STROKES_A_HEIGHT * width:
                strips.append((left, top, width, height))
                change[top : top + height, left : left + width] = 0
    return sorted(strips, key=lambda strip: -strip[2])
