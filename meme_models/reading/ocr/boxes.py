"""Turn the detector's text map into boxes, as DBNet does (Liao et al. 2020), and find text that bends."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

TEXT_THRESHOLD = 0.3
# A box's score is the mean of the text map inside it.
_MIN_BOX_SCORE = 0.5
# The map marks a line's core, which grows on every side by this many times its area over its perimeter.
_UNCLIP_RATIO = 1.5
_MAX_CANDIDATES = 1000
# In pixels.
_THINNEST_CORE, _THINNEST_BOX = 3, 4
# A bend is this long in the detector's pixels, and fills less than this share of the box around it.
_MIN_BEND_LENGTH, _MAX_BEND_FILL = 32, 0.66
_THIN_ASPECT = 5


class Detections(NamedTuple):
    """`boxes` hold straight lines, and each has a score. `bends` hold text that no straight box fits."""

    boxes: list[np.ndarray]
    scores: list[float]
    bends: list[np.ndarray]


def find_boxes(text_map: np.ndarray, height: int, width: int) -> Detections:
    """Box the text in a map, in the pixels of a picture of this height and width."""
    zoom = np.array([width / text_map.shape[1], height / text_map.shape[0]])
    marked = (text_map > TEXT_THRESHOLD).view(np.uint8)
    found = Detections([], [], [bend * zoom for bend in _bends(text_map, marked)])
    joined = cv2.dilate(marked, np.ones((2, 2), np.uint8))
    for outline in cv2.findContours(joined, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0][:_MAX_CANDIDATES]:
        middle, (one, other), angle = core = cv2.minAreaRect(outline)
        if min(one, other) < _THINNEST_CORE or (score := _mean_inside(text_map, core)) < _MIN_BOX_SCORE:
            continue
        growth = _UNCLIP_RATIO * one * other / (one + other)
        corners = (cv2.boxPoints((middle, (one + growth, other + growth), angle)) * zoom).tolist()
        box = _clockwise(
            [(min(max(round(x), 0), width - 1), min(max(round(y), 0), height - 1)) for x, y in corners]
        )
        if min(math.dist(box[0], box[1]), math.dist(box[0], box[3])) >= _THINNEST_BOX:
            found.boxes.append(np.array(box, np.float32))
            found.scores.append(score)
    return found


def _mean_inside(text_map: np.ndarray, rectangle: cv2.typing.RotatedRect) -> float:
    corners = cv2.boxPoints(rectangle).astype(np.int32)
    left, top, width, height = cv2.boundingRect(corners)
    window = text_map[max(0, top) : top + height, max(0, left) : left + width]
    inside = np.zeros(window.shape, np.uint8)
    cv2.fillPoly(inside, [corners], 1, offset=(-max(0, left), -max(0, top)))
    return cv2.mean(window, inside)[0]


def _clockwise(corners: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Order a box's corners clockwise from its top left."""
    across = sorted(corners)
    (top_left, bottom_left), (top_right, bottom_right) = (
        sorted(side, key=lambda corner: corner[1]) for side in (across[:2], across[2:])
    )
    return [top_left, top_right, bottom_right, bottom_left]


def _bends(text_map: np.ndarray, marked: np.ndarray) -> Iterator[np.ndarray]:
    """Box each long area of text that fills little of its box, as curved text does. Its score drops it."""
    outlines, nesting = cv2.findContours(marked, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index, outline in enumerate(outlines):
        left, top, width, height = cv2.boundingRect(outline)
        is_a_hole = nesting[0, index, 3] >= 0
        if max(width, height) >= _MIN_BEND_LENGTH and not is_a_hole:
            window = np.s_[top : top + height, left : left + width]
            patch = np.zeros((height, width), np.uint8)
            cv2.drawContours(patch, [outline], 0, 1, cv2.FILLED, offset=(-left, -top))
            pixels = cv2.countNonZero(patch := patch & marked[window])
            box = cv2.minAreaRect(outline)
            short, long = sorted(box[1])
            is_faint = cv2.mean(text_map[window], patch)[0] * pixels < _MIN_BOX_SCORE * short * long
            if (is_faint and long > _THIN_ASPECT * short) or pixels < _MAX_BEND_FILL * short * long:
                yield cv2.boxPoints(box)
