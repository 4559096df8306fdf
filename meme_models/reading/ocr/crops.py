"""Cut lines of text out of a picture, and compare boxes and crops."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from meme_models.reading.words import Corners, box_corners

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_MAX_CHANGED_STROKES = 0.06


def crop_upright(bgr: np.ndarray, corners: Corners) -> np.ndarray:
    """Cut out a four-cornered box, warped to a rectangle with its first corner at the top left."""
    width, height = (max(1, round(math.dist(corners[0], corners[index]))) for index in (1, 3))
    left, top = map(int, corners[0])
    if corners == box_corners((left, top, left + width, top + height)):
        crop = bgr[top : top + height, left : left + width]
        if crop.shape[:2] == (height, width) and min(left, top) >= 0:
            return crop.copy()
    upright = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    straighten = cv2.getPerspectiveTransform(np.array(corners, np.float32), upright)
    return cv2.warpPerspective(bgr, straighten, (width, height), borderMode=cv2.BORDER_REPLICATE)


def column_to_row(column: np.ndarray) -> np.ndarray | None:
    """Rearrange a crop of vertically stacked letters into a row. Give None if no gaps separate them."""
    ink = _stroke_mask(column).any(axis=1).astype(np.int8)
    edges = np.flatnonzero(np.diff(ink, prepend=0, append=0)).reshape(-1, 2)
    letters = [(top, bottom) for top, bottom in edges if bottom - top > column.shape[1] / 5]
    if len(letters) < 2:
        return None
    size = column.shape[1], round(1.3 * max(bottom - top for top, bottom in letters))
    tiles = []
    for top, bottom in letters:
        letter = column[max(0, top - 1) : bottom + 1]
        tiles.append(cv2.getRectSubPix(letter, size, ((letter.shape[1] - 1) / 2, (len(letter) - 1) / 2)))
    return np.concatenate(tiles, axis=1)


def show_same_text(one: np.ndarray, other: np.ndarray) -> bool:
    """Say whether two crops of one box have the same strokes, though the background may have moved."""
    first, second = _stroke_mask(one), _stroke_mask(other)
    changed = (first > cv2.dilate(second, _NEIGHBOURS)) | (second > cv2.dilate(first, _NEIGHBOURS))
    letter = np.ones(max(1, len(one) // 2))
    usual = first.sum() * len(letter) / first.shape[1]
    return bool(np.convolve(changed.sum(axis=0), letter).max() <= _MAX_CHANGED_STROKES * usual)


def _stroke_mask(crop: np.ndarray) -> np.ndarray:
    """Mark the pixels of highest local contrast, which are the edges of letters."""
    contrast = cv2.morphologyEx(crop, cv2.MORPH_GRADIENT, _NEIGHBOURS).max(axis=2)
    return (contrast > max(16, 0.6 * np.percentile(contrast, 97))).astype(np.uint8)


def covered_share(box: np.ndarray, others: Sequence[np.ndarray]) -> float:
    """Give the share of a box's area that the other boxes cover."""
    ours = box.astype(np.float32)
    under = sum(max(0, cv2.intersectConvexConvex(ours, other.astype(np.float32))[0]) for other in others)
    return under / max(1, cv2.contourArea(ours))


def bounding_rects(mask: np.ndarray) -> list[Sequence[int]]:
    """Give the left, top, width and height of each connected area of a mask."""
    return list(map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]))
