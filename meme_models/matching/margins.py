"""What lies around the part that two pictures share: a plain frame, a thin crop, or something more."""

from collections.abc import Collection, Sequence

import cv2
import numpy as np
from PIL import Image

from meme_models.matching.captions import is_watermark
from meme_models.matching.pixels import colours, scaled, square
from meme_models.matching.regions import lettered
from meme_models.reading.words import Box, Word, holds

# The pixels at an edge that are a blend of both sides, in a picture of `COMPARED_SIDE`.
SEAM = 3
COMPARED_SIDE = 640
_SIDES = ("bottom", "left", "top", "right")
_FLAT_WITHIN = 10
# Compression leaves ripples up to a block away from an edge.
_BLOCK = 16
_RIPPLES_WITHIN = 36
_LEGIBLE_FROM = 0.75
_TALLEST_WATERMARK = 0.07
_DEEPEST_CROP = 0.06
_SMALLEST_MARK = 5
_PLAIN_GROUND_FROM = 0.6


class Margins:
    """The strips of a frame around `inner`, which is in shares of it."""

    def __init__(self, frame: Image.Image, inner: Box) -> None:
        self._frame = frame
        left, top, right, bottom = (round(edge) for edge in scaled(inner, frame))
        self._side = max(right - left, bottom - top)
        gap = max(SEAM, round(SEAM * self._side / COMPARED_SIDE))
        width, height = frame.size
        beside = slice(top + gap * (top > gap), bottom - gap * (bottom < height - gap))
        strips = {
            "top": (slice(0, top - gap), slice(0, width)),
            "bottom": (slice(bottom + gap, height), slice(0, width)),
            "left": (beside, slice(0, left - gap)),
            "right": (beside, slice(right + gap, width)),
        }
        self._strips = {side: at for side, at in strips.items() if all(one.stop > one.start for one in at)}

    def are_a_watermark(self, words: Sequence[Word]) -> bool:
        """Whether these words are a watermark, in print that is small and legible."""
        return is_watermark([word.text for word in words]) and all(
            word.confidence >= _LEGIBLE_FROM and word.height <= _TALLEST_WATERMARK * self._side
            for word in words
        )

    def are_plain(self, but_for: Sequence[Word], sides: Collection[str] = _SIDES) -> bool:
        """Whether each of these strips is of one colour, but for some words."""
        explained = np.ones(self._frame.size[::-1], np.uint8)
        for strip in self._strips.values():
            explained[strip] = 0
        boxes = lettered(explained.shape, [word.box for word in but_for])
        explained |= cv2.dilate(boxes.view(np.uint8), square(5))
        allowed = np.where(cv2.dilate(explained, square(2 * _BLOCK + 1)), _RIPPLES_WITHIN, _FLAT_WITHIN)
        return not any(
            ((self._off_colour(side) > allowed[strip]) & (explained[strip] == 0)).any()
            for side, strip in self._strips.items()
            if side in sides
        )

    def words_in(self, sides: Collection[str], words: Sequence[Word]) -> list[Word]:
        """Those of the words whose middles lie in these strips."""
        boxes = [self._box(side) for side in sides]
        return [word for word in words if any(holds(box, word.box) for box in boxes)]

    def more_than_crops(self) -> list[str]:
        """The sides that are no thin crop: their content runs deep, or is a lone mark on plain ground."""
        found = []
        for side in self._strips:
            # Each is turned so that its first row lies at the seam.
            off = np.rot90(self._off_colour(side), _SIDES.index(side))
            ink = off > _RIPPLES_WITHIN
            length = self._frame.width if side in ("left", "right") else self._frame.height
            depth = ink.any(axis=1).sum()
            is_alone = not ink[0].any() and (off <= _FLAT_WITHIN).mean() >= _PLAIN_GROUND_FROM
            if depth > _DEEPEST_CROP * length or (is_alone and depth >= _SMALLEST_MARK):
                found.append(side)
        return found

    def _box(self, side: str) -> Box:
        rows, columns = self._strips[side]
        return columns.start, rows.start, columns.stop, rows.stop

    def _off_colour(self, side: str) -> np.ndarray:
        """How far each pixel of a strip is from its usual colour."""
        strip = colours(self._frame.crop(self._box(side)))
        return abs(cv2.GaussianBlur(strip, (0, 0), 1) - np.median(strip[::3, ::3], axis=(0, 1))).max(axis=2)
