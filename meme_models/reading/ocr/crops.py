"""A line of text cut out of its picture."""

import math

import cv2
import numpy as np

from meme_models.reading.words import Corners

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_CHANGED_STROKES = 0.06


def straightened(bgr: np.ndarray, corners: Corners) -> np.ndarray:
    width, height = (max(1, round(math.dist(corners[0], corners[at]))) for at in (1, 3))
    upright = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
    straighten = cv2.getPerspectiveTransform(np.array(corners, np.float32), upright)
    return cv2.warpPerspective(bgr, straighten, (width, height), borderMode=cv2.BORDER_REPLICATE)


def unstacked(column: np.ndarray) -> np.ndarray | None:
    """Letters that stand one above another, set side by side. None if the column has no gaps."""
    ink = _strokes(column).any(axis=1).astype(np.int8)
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


def same_lettering(one: np.ndarray, other: np.ndarray) -> bool:
    """Of two crops of one place: no letter's worth of strokes differs, though the ground may have moved."""
    first, second = _strokes(one), _strokes(other)
    changed = (first > cv2.dilate(second, _NEIGHBOURS)) | (second > cv2.dilate(first, _NEIGHBOURS))
    letter = np.ones(max(1, len(one) // 2))
    usual = first.sum() * len(letter) / first.shape[1]
    return bool(np.convolve(changed.sum(axis=0), letter).max() <= _CHANGED_STROKES * usual)


def _strokes(crop: np.ndarray) -> np.ndarray:
    contrast = cv2.morphologyEx(crop, cv2.MORPH_GRADIENT, _NEIGHBOURS).max(axis=2)
    return (contrast > max(16, 0.6 * np.percentile(contrast, 97))).astype(np.uint8)
