"""Compare a frame of a copy with the known meme's, word by word and pixel by pixel, in colour."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import cv2
import numpy as np
from PIL import Image
from rapidfuzz import fuzz

from meme_models.matching.captions import is_watermark
from meme_models.matching.pixels import WHOLE, colours, in_pixels, moved, scaled, square
from meme_models.matching.views import cut, lettered
from meme_models.reading.words import Box, Point, Word, holds

_LANCZOS = Image.Resampling.LANCZOS
# Each is a blur in pixels, the difference that compression causes on flat ground in Y, Cb and Cr, and the
# share of the nearby contrast that resampling adds to that.
_TOLERANCES = ((1.0, (14, 16, 16), 0.4), (4.0, (6, 7, 7), 0.2))
# A word is compared at this size, however small its print is, and may be this many pixels out of place.
_WORD_SIDE, _WORD_SLACK = 20, 3
# What OCR can make nothing of is mostly a shape in the picture, which has few strokes to compare.
_SAME_STROKES_FROM, _SAME_SHAPE_FROM = 0.85, 0.6
_READ_FROM = 0.5
_SAME_SPELLING_FROM = 70
_MOST_OF_A_WORD_HIDDEN = 0.3
_LARGEST_STAMPS = 0.35
# How much stronger the edges are where something is drawn. A small thing adds little to a busy picture.
_STAMP_EDGES_FROM, _SMALL_STAMP_EDGES_FROM = 1.3, 1.05
_SMALL_STAMPS = 0.03


class FramePair:
    """A frame of the copy, laid on the known meme's.

    `to_new` maps places in the old frame to the new, in shares. `old_words` is slow, and is seldom called.
    """

    def __init__(
        self,
        new: Image.Image,
        old: Image.Image,
        to_new: np.ndarray,
        new_words: Sequence[Word],
        old_words: Callable[[], Sequence[Word]],
    ) -> None:
        self._new, self._old, self._to_new, self._to_old = new, old, to_new, np.linalg.inv(to_new)
        self._new_words, self._old_words = new_words, old_words
        self._in_new, self._in_old = _clipped(moved(to_new, WHOLE)), _clipped(moved(self._to_old, WHOLE))
        self._around = Margins(new, self._in_new)

    def adds(self) -> bool:
        """Whether the copy shows anything new but a plain frame and a watermark."""
        return (
            self._added_words != self.watermark
            or not self._around.are_plain(but_for=self.watermark)
            or bool(self._changed.any())
        )

    @cached_property
    def watermark(self) -> list[Word]:
        """The words that the copy adds, if they are a watermark that hides none of the meme's own."""
        words = self._added_words
        return words if self._around.are_a_watermark(words) and not self._hide_a_word(words) else []

    @cached_property
    def without_watermark(self) -> Image.Image:
        """The new frame, with any new watermark that lies on the meme itself painted out in a copy of it."""
        words = list(filter(self._is_on_the_meme, self.watermark))
        frame = self._new.copy() if words else self._new
        inside = scaled(self._in_new, frame)
        for word in words:
            outer = np.add(word.box, np.multiply((-1, -1, 1, 1), 2 + word.height / 8))
            left, top, right, bottom = (round(edge) for edge in _clipped(outer, inside))
            size = max(1, right - left), max(1, bottom - top)
            box = _shares((left, top, left + size[0], top + size[1]), frame)
            frame.paste(_part(self._old, moved(self._to_old, box), size), (left, top))
        return frame

    def lost_watermark(self, kept: Box) -> list[Word] | None:
        """The watermark in the old frame's margins that the copy, or its `kept` part, lacks.

        None if it lacks more than that, a plain frame and a thin crop.
        """
        margins = Margins(self._old, _clipped(self._in_old, kept))
        if not (sides := margins.more_than_crops()):
            return []
        words = margins.words_in(sides, self._old_words())
        return (
            words
            if (not words or margins.are_a_watermark(words)) and margins.are_plain(words, sides)
            else None
        )

    def is_stamped(self, spared: Sequence[Point]) -> bool:
        """Whether the copy is the old frame with things drawn on it, away from the `spared` places."""
        if self._patches.mean() > _LARGEST_STAMPS:
            return False
        left, top, right, bottom = self._in_new
        for x, y, _ in (self._to_new @ [*place, 1] for place in spared):
            x, y = (x - left) / (right - left), (y - top) / (bottom - top)
            if cut(self._patches, _clipped((x - 0.1, y - 0.01, x + 0.1, y + 0.01))).mean() > 0.5:
                return False
        new, old = self._outlines()
        are_small = self._patches.mean() <= _SMALL_STAMPS
        is_drawn = new >= (_SMALL_STAMP_EDGES_FROM if are_small else _STAMP_EDGES_FROM) * old
        return bool(old[~is_drawn].sum() <= 0.1 * new[is_drawn].sum())

    @cached_property
    def _added_words(self) -> list[Word]:
        """All that OCR saw on the copy and whose strokes the old frame lacks, however faint or small."""
        return [
            word
            for word in self._new_words
            if self._likeness(word)
            < (_SAME_STROKES_FROM if word.confidence >= _READ_FROM else _SAME_SHAPE_FROM)
            and not self._is_read_on_both(word)
        ]

    def _is_read_on_both(self, word: Word) -> bool:
        """Print that is blurred or cut by an edge loses its strokes, though OCR still reads it."""
        if not self._is_on_the_meme(word):
            return False
        place = self._place_in_old(word)
        return any(
            holds(place, old.box) and fuzz.ratio(word.text, old.text) >= _SAME_SPELLING_FROM
            for old in self._old_words()
        )

    def _likeness(self, word: Word) -> float:
        """The correlation of a word's strokes with those at its place in the old frame."""
        extent = np.maximum(_extent(word.box), 1)
        scale = min(_WORD_SIDE / extent.min(), 2 * COMPARED_SIDE / extent.max())
        size = np.maximum(1, np.rint(extent * scale)) + 2 * _WORD_SLACK
        box = _shares(np.add(word.box, np.multiply((-1, -1, 1, 1), _WORD_SLACK / scale)), self._new)
        ours, theirs = (
            _strokes(_part(frame, place, _whole(size)))
            for frame, place in ((self._new, box), (self._old, moved(self._to_old, box)))
        )
        inside = np.s_[_WORD_SLACK:-_WORD_SLACK, _WORD_SLACK:-_WORD_SLACK]
        return float(cv2.matchTemplate(theirs, ours[inside], cv2.TM_CCORR_NORMED).max())

    def _is_on_the_meme(self, word: Word) -> bool:
        return holds(scaled(self._in_new, self._new), word.box)

    def _place_in_old(self, word: Word) -> Box:
        return scaled(moved(self._to_old, _shares(word.box, self._new)), self._old)

    def _hide_a_word(self, words: Sequence[Word]) -> bool:
        boxes = [self._place_in_old(word) for word in words if self._is_on_the_meme(word)]
        if not boxes:
            return False
        hidden = lettered(self._old.size[::-1], boxes)
        places = (_clipped(_shares(word.box, self._old)) for word in self._old_words())
        return any(cut(hidden, place).mean() > _MOST_OF_A_WORD_HIDDEN for place in places)

    def _outlines(self) -> list[np.ndarray]:
        """How strong the edges are around each changed patch, in the new frame and in the old.

        A stamp's outline is an edge in the picture that has it, which tells it from one that was removed.
        """
        count, labels = cv2.connectedComponents(self._patches)
        outlines = labels * (cv2.erode(self._patches, square(21)) == 0)
        return [
            np.bincount(outlines.ravel(), _contrast(one, 3).sum(axis=2).ravel(), count)[1:]
            for one in self._blurred(1)
        ]

    @cached_property
    def _patches(self) -> np.ndarray:
        return cv2.morphologyEx(self._changed.view(np.uint8), cv2.MORPH_CLOSE, square(15))

    @cached_property
    def _changed(self) -> np.ndarray:
        """The pixels of the overlap that differ by more than saving the picture again explains."""
        changed = np.zeros(self._overlap[0].shape[:2], bool)
        for blur, noise, share in _TOLERANCES:
            ours, theirs = self._blurred(blur)
            contrast = _largest(np.minimum(_contrast(ours, 7), _contrast(theirs, 7)))
            changed |= _largest(abs(ours - theirs) - np.array(noise, np.float32)) > share * contrast
        return changed

    def _blurred(self, blur: float) -> list[np.ndarray]:
        return [cv2.GaussianBlur(one, (0, 0), blur) for one in self._overlap]

    @cached_property
    def _overlap(self) -> tuple[np.ndarray, np.ndarray]:
        """What both frames show, pixel on pixel, at the lower of their resolutions."""
        size = np.minimum(_extent(self._in_new) * self._new.size, _extent(self._in_old) * self._old.size)
        size = np.maximum(1, size * min(1, COMPARED_SIDE / max(size.prod(), 1) ** 0.5))
        ours = colours(self.without_watermark.resize(_whole(size), _LANCZOS, scaled(self._in_new, self._new)))
        theirs = colours(self._old.resize(_whole(size / _extent(self._in_old)), _LANCZOS))
        (left, top, _, _), (across, down) = self._in_new, _extent(self._in_new)
        placing = np.array([[across, 0, left], [0, down, top], [0, 0, 1]])
        warp = in_pixels(theirs) @ self._to_old @ placing @ np.linalg.inv(in_pixels(ours))
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        theirs = cv2.warpAffine(theirs, warp[:2], _whole(size), None, flags, cv2.BORDER_REPLICATE)
        # The rim is a blend with the frame around it, so it is left out.
        without_rim, inside = theirs.copy(), np.s_[SEAM:-SEAM, SEAM:-SEAM]
        without_rim[inside] = ours[inside]
        return without_rim, theirs


def _part(frame: Image.Image, box: Box, size: tuple[int, int]) -> Image.Image:
    """A box of a frame at a size. Past the frame's edge, the edge's pixels go on."""
    shown, scale = _clipped(box), size / _extent(box).clip(1e-6)
    width, height = _whole(np.minimum(_extent(shown) * scale, size))
    left, top = (
        np.rint(np.subtract(shown[:2], box[:2]) * scale)
        .clip(0, np.subtract(size, (width, height)))
        .astype(int)
    )
    part = np.asarray(frame.resize((width, height), _LANCZOS, scaled(shown, frame)))
    pads = (top, size[1] - height - top), (left, size[0] - width - left), (0, 0)
    return Image.fromarray(np.pad(part, pads, "edge"))


def _strokes(part: Image.Image) -> np.ndarray:
    shades = colours(part)
    return cv2.GaussianBlur(shades, (0, 0), 1) - cv2.GaussianBlur(shades, (0, 0), 3)


def _contrast(shades: np.ndarray, side: int) -> np.ndarray:
    return cv2.morphologyEx(shades, cv2.MORPH_GRADIENT, square(side))


def _largest(channels: np.ndarray) -> np.ndarray:
    """Several times as fast as `max(axis=2)`."""
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])


def _clipped(box: Sequence[float] | np.ndarray, within: Box = WHOLE) -> Box:
    """The part of a box that lies `within` another. It is never empty."""
    left, top = np.clip(box[:2], within[:2], np.subtract(within[2:], 0.002))
    right, bottom = np.clip(box[2:], (left + 0.001, top + 0.001), within[2:])
    return left, top, right, bottom


def _shares(box: Sequence[float] | np.ndarray, frame: Image.Image) -> Box:
    return box[0] / frame.width, box[1] / frame.height, box[2] / frame.width, box[3] / frame.height


def _extent(box: Box) -> np.ndarray:
    return np.subtract(box[2:], box[:2])


def _whole(size: np.ndarray) -> tuple[int, int]:
    return max(1, round(size[0])), max(1, round(size[1]))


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
