"""Compare a frame of a copy with the known meme's, word by word and pixel by pixel, in colour."""

from collections.abc import Callable, Collection, Sequence
from functools import cached_property

import cv2
import numpy as np
from PIL import Image
from rapidfuzz import fuzz

from meme_models.matching.captions import is_watermark
from meme_models.matching.pixels import WHOLE, square_kernel, to_pixels_matrix
from meme_models.matching.views import box_mask, crop_box
from meme_models.reading.words import Box, Point, Word, contains_centre

_LANCZOS = Image.Resampling.LANCZOS
# Each is a blur in pixels, the difference that compression causes on a flat area in Y, Cb and Cr, and the
# share of the nearby contrast that resampling adds to that.
_TOLERANCES = ((1.0, (14, 16, 16), 0.4), (4.0, (6, 7, 7), 0.2))
# A word is compared at this size, however small its print is, and may be this many pixels out of place.
_WORD_SIDE, _WORD_SLACK = 20, 3
# What OCR can make nothing of is mostly a shape in the picture, which has few strokes to compare.
_MIN_STROKE_MATCH, _MIN_SHAPE_MATCH = 0.85, 0.6
_MIN_READ_CONFIDENCE = 0.5
_MIN_SPELLING_MATCH = 70
_MAX_HIDDEN_SHARE = 0.3
_MAX_STAMP_AREA = 0.35
# How much stronger the edges are where something is drawn. A small thing adds little to a busy picture.
_MIN_STAMP_EDGES, _MIN_SMALL_STAMP_EDGES = 1.3, 1.05
_SMALL_STAMP_AREA = 0.03
# The pixels at an edge that are a blend of both sides, in a picture of `_COMPARED_SIDE`.
_SEAM = 3
_COMPARED_SIDE = 640
_SIDES = ("bottom", "left", "top", "right")
_FLAT_TOLERANCE = 10
# Compression leaves ripples up to a block away from an edge.
_BLOCK = 16
_RIPPLE_TOLERANCE = 36
_MIN_WATERMARK_CONFIDENCE = 0.75
_MAX_WATERMARK_HEIGHT = 0.07
_MAX_CROP_DEPTH = 0.06
_MIN_MARK_DEPTH = 5
_MIN_PLAIN_SHARE = 0.6


class FramePair:
    """Frame number `at` of a copy, aligned with the known meme's.

    `to_new` is the transform from the old frame to the new, in fractions. `old_words` runs OCR, so is seldom
    called.
    """

    def __init__(
        self,
        at: int,
        new: Image.Image,
        old: Image.Image,
        to_new: np.ndarray,
        new_words: Sequence[Word],
        old_words: Callable[[], Sequence[Word]],
    ) -> None:
        self._new, self._old, self._to_new, self._to_old = new, old, to_new, np.linalg.inv(to_new)
        self._new_words = [word for word in new_words if word.frame == at]
        self._old_words = lambda: [word for word in old_words() if word.frame == at]
        self._in_new = _clipped(_transform_box(to_new, WHOLE))
        self._in_old = _clipped(_transform_box(self._to_old, WHOLE))
        self._margins = Margins(new, self._in_new)

    def adds(self) -> bool:
        """Return whether the copy shows anything new other than a plain border and a watermark."""
        return (
            self._added_words != self.watermark
            or not self._margins.are_plain(except_for=self.watermark)
            or bool(self._changed_pixels.any())
        )

    @cached_property
    def watermark(self) -> list[Word]:
        """The words that the copy adds, if they are a watermark that hides none of the meme's own."""
        words = self._added_words
        return words if self._margins.are_a_watermark(words) and not self._cover_old_word(words) else []

    @cached_property
    def without_watermark(self) -> Image.Image:
        """The new frame, with any new watermark that lies on the meme itself painted out in a copy of it."""
        words = list(filter(self._is_on_the_meme, self.watermark))
        frame = self._new.copy() if words else self._new
        inside = _box_in_pixels(self._in_new, frame)
        for word in words:
            outer = np.add(word.box, np.multiply((-1, -1, 1, 1), 2 + word.height / 8))
            left, top, right, bottom = (round(edge) for edge in _clipped(outer, inside))
            size = max(1, right - left), max(1, bottom - top)
            box = _box_in_fractions((left, top, left + size[0], top + size[1]), frame)
            frame.paste(_resized_crop(self._old, _transform_box(self._to_old, box), size), (left, top))
        return frame

    def lost_watermark(self, kept: Box) -> list[Word] | None:
        """Return the words of a watermark that the copy, or its `kept` box, crops off the old frame.

        Return None if it lacks more than a watermark, a plain border and a thin crop.
        """
        margins = Margins(self._old, _clipped(self._in_old, kept))
        if not (sides := margins.sides_with_content()):
            return []
        words = margins.words_in(sides, self._old_words())
        if words and not margins.are_a_watermark(words):
            return None
        return words if margins.are_plain(words, sides) else None

    def is_stamped(self, protected: Sequence[Point]) -> bool:
        """Return whether the copy is the old frame with things drawn on it, off the `protected` points."""
        if self._changed_patches.mean() > _MAX_STAMP_AREA:
            return False
        left, top, right, bottom = self._in_new
        for x, y, _ in (self._to_new @ [*point, 1] for point in protected):
            x, y = (x - left) / (right - left), (y - top) / (bottom - top)
            if crop_box(self._changed_patches, _clipped((x - 0.1, y - 0.01, x + 0.1, y + 0.01))).mean() > 0.5:
                return False
        new, old = self._outline_strengths()
        are_small = self._changed_patches.mean() <= _SMALL_STAMP_AREA
        is_drawn = new >= (_MIN_SMALL_STAMP_EDGES if are_small else _MIN_STAMP_EDGES) * old
        return bool(old[~is_drawn].sum() <= 0.1 * new[is_drawn].sum())

    @cached_property
    def _added_words(self) -> list[Word]:
        """The words that OCR saw on the copy and the old frame lacks, however faint or small."""
        return [
            word for word in self._new_words if self._strokes_differ(word) and not self._is_read_on_both(word)
        ]

    def _is_read_on_both(self, word: Word) -> bool:
        """Return whether OCR reads this word at the same spot on the old frame.

        Print that is blurred or cut by an edge loses its strokes, though OCR still reads it.
        """
        place = self._box_in_old(word)
        return self._is_on_the_meme(word) and any(
            contains_centre(place, old.box) and fuzz.ratio(word.text, old.text) >= _MIN_SPELLING_MATCH
            for old in self._old_words()
        )

    def _strokes_differ(self, word: Word) -> bool:
        """Return whether a word's strokes on the copy match the same spot on the old frame poorly."""
        extent = np.maximum(_box_size(word.box), 1)
        scale = min(_WORD_SIDE / extent.min(), 2 * _COMPARED_SIDE / extent.max())
        size = np.maximum(1, np.rint(extent * scale)) + 2 * _WORD_SLACK
        box = _box_in_fractions(np.add(word.box, np.multiply((-1, -1, 1, 1), _WORD_SLACK / scale)), self._new)
        ours = _strokes(_resized_crop(self._new, box, _rounded_size(size)))
        theirs = _strokes(_resized_crop(self._old, _transform_box(self._to_old, box), _rounded_size(size)))
        inside = np.s_[_WORD_SLACK:-_WORD_SLACK, _WORD_SLACK:-_WORD_SLACK]
        least = _MIN_STROKE_MATCH if word.confidence >= _MIN_READ_CONFIDENCE else _MIN_SHAPE_MATCH
        return float(cv2.matchTemplate(theirs, ours[inside], cv2.TM_CCORR_NORMED).max()) < least

    def _is_on_the_meme(self, word: Word) -> bool:
        """Return whether a word of the copy lies on the known meme, and not in an added margin."""
        return contains_centre(_box_in_pixels(self._in_new, self._new), word.box)

    def _box_in_old(self, word: Word) -> Box:
        """Map the box of a word on the copy to the old frame's pixels."""
        return _box_in_pixels(_transform_box(self._to_old, _box_in_fractions(word.box, self._new)), self._old)

    def _cover_old_word(self, words: Sequence[Word]) -> bool:
        """Return whether these words of the copy cover much of any word of the old frame."""
        boxes = [self._box_in_old(word) for word in words if self._is_on_the_meme(word)]
        if not boxes:
            return False
        hidden = box_mask(self._old.size[::-1], boxes)
        old_boxes = (_clipped(_box_in_fractions(word.box, self._old)) for word in self._old_words())
        return any(crop_box(hidden, place).mean() > _MAX_HIDDEN_SHARE for place in old_boxes)

    def _outline_strengths(self) -> list[np.ndarray]:
        """Measure the edges around each changed patch, in the new frame and in the old.

        A stamp's outline is an edge in the picture that has it, which tells it from one that was removed.
        """
        count, labels = cv2.connectedComponents(self._changed_patches)
        outlines = labels * (cv2.erode(self._changed_patches, square_kernel(21)) == 0)
        return [
            np.bincount(outlines.ravel(), _contrast(one, 3).sum(axis=2).ravel(), count)[1:]
            for one in self._blurred(1)
        ]

    @cached_property
    def _changed_patches(self) -> np.ndarray:
        """A mask of the changed pixels, with small gaps closed."""
        return cv2.morphologyEx(self._changed_pixels.view(np.uint8), cv2.MORPH_CLOSE, square_kernel(15))

    @cached_property
    def _changed_pixels(self) -> np.ndarray:
        """A mask of the overlap's pixels that differ by more than recompression explains."""
        changed = np.zeros(self._overlap[0].shape[:2], bool)
        for blur, noise, share in _TOLERANCES:
            ours, theirs = self._blurred(blur)
            contrast = _channel_max(np.minimum(_contrast(ours, 7), _contrast(theirs, 7)))
            changed |= _channel_max(abs(ours - theirs) - np.array(noise, np.float32)) > share * contrast
        return changed

    def _blurred(self, blur: float) -> list[np.ndarray]:
        """Return both frames' overlapping parts, with a Gaussian blur."""
        return [cv2.GaussianBlur(one, (0, 0), blur) for one in self._overlap]

    @cached_property
    def _overlap(self) -> tuple[np.ndarray, np.ndarray]:
        """The part that both frames show, as two aligned arrays at the lower of their resolutions."""
        size = np.minimum(_box_size(self._in_new) * self._new.size, _box_size(self._in_old) * self._old.size)
        size = np.maximum(1, size * min(1, _COMPARED_SIDE / max(size.prod(), 1) ** 0.5))
        shown = _box_in_pixels(self._in_new, self._new)
        ours = _ycbcr(self.without_watermark.resize(_rounded_size(size), _LANCZOS, shown))
        theirs = _ycbcr(self._old.resize(_rounded_size(size / _box_size(self._in_old)), _LANCZOS))
        (left, top, _, _), (across, down) = self._in_new, _box_size(self._in_new)
        placing = np.array([[across, 0, left], [0, down, top], [0, 0, 1]])
        warp = to_pixels_matrix(theirs) @ self._to_old @ placing @ np.linalg.inv(to_pixels_matrix(ours))
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        theirs = cv2.warpAffine(theirs, warp[:2], _rounded_size(size), None, flags, cv2.BORDER_REPLICATE)
        # The rim is a blend with the frame around it, so it is left out.
        without_rim, inside = theirs.copy(), np.s_[_SEAM:-_SEAM, _SEAM:-_SEAM]
        without_rim[inside] = ours[inside]
        return without_rim, theirs


def _resized_crop(frame: Image.Image, box: Box, size: tuple[int, int]) -> Image.Image:
    """Crop a box of a frame and resize it, repeating the edge pixels where it runs past the frame."""
    shown, scale = _clipped(box), size / _box_size(box).clip(1e-6)
    width, height = _rounded_size(np.minimum(_box_size(shown) * scale, size))
    offset = np.rint(np.subtract(shown[:2], box[:2]) * scale)
    left, top = offset.clip(0, np.subtract(size, (width, height))).astype(int)
    part = np.asarray(frame.resize((width, height), _LANCZOS, _box_in_pixels(shown, frame)))
    pads = (top, size[1] - height - top), (left, size[0] - width - left), (0, 0)
    return Image.fromarray(np.pad(part, pads, "edge"))


def _strokes(part: Image.Image) -> np.ndarray:
    """Bring out the strokes of letters by a difference of Gaussians."""
    shades = _ycbcr(part)
    return cv2.GaussianBlur(shades, (0, 0), 1) - cv2.GaussianBlur(shades, (0, 0), 3)


def _contrast(shades: np.ndarray, side: int) -> np.ndarray:
    """Compute local contrast: the range of values in a square around each pixel."""
    return cv2.morphologyEx(shades, cv2.MORPH_GRADIENT, square_kernel(side))


def _channel_max(channels: np.ndarray) -> np.ndarray:
    """Take each pixel's largest channel, several times as fast as `max(axis=2)`."""
    return np.maximum(np.maximum(channels[..., 0], channels[..., 1]), channels[..., 2])


def _clipped(box: Sequence[float] | np.ndarray, within: Box = WHOLE) -> Box:
    """Clip a box to lie `within` another, never leaving it empty."""
    left, top = np.clip(box[:2], within[:2], np.subtract(within[2:], 0.002))
    right, bottom = np.clip(box[2:], (left + 0.001, top + 0.001), within[2:])
    return left, top, right, bottom


def _transform_box(matrix: np.ndarray, box: Box) -> Box:
    """Apply an affine transform to a box, by moving the midpoints of its sides."""
    left, top, right, bottom = box
    x, y = (left + right) / 2, (top + bottom) / 2
    xs, ys, _ = matrix @ [[left, x, right, x], [y, top, y, bottom], [1, 1, 1, 1]]
    return xs[0], ys[1], xs[2], ys[3]


def _box_in_pixels(box: Box, frame: Image.Image) -> Box:
    """Convert a box from fractions of a frame to its pixels."""
    return box[0] * frame.width, box[1] * frame.height, box[2] * frame.width, box[3] * frame.height


def _ycbcr(frame: Image.Image) -> np.ndarray:
    """Convert a frame to a float array of Y, Cb and Cr."""
    return np.asarray(frame.convert("YCbCr"), np.float32)


def _box_in_fractions(box: Sequence[float] | np.ndarray, frame: Image.Image) -> Box:
    """Convert a box from a frame's pixels to fractions of its size."""
    return box[0] / frame.width, box[1] / frame.height, box[2] / frame.width, box[3] / frame.height


def _box_size(box: Box) -> np.ndarray:
    return np.subtract(box[2:], box[:2])


def _rounded_size(size: np.ndarray) -> tuple[int, int]:
    return max(1, round(size[0])), max(1, round(size[1]))


class Margins:
    """The strips of a frame around the box `inner`, which is in fractions of the frame."""

    def __init__(self, frame: Image.Image, inner: Box) -> None:
        self._frame = frame
        left, top, right, bottom = (round(edge) for edge in _box_in_pixels(inner, frame))
        self._side = max(right - left, bottom - top)
        gap = max(_SEAM, round(_SEAM * self._side / _COMPARED_SIDE))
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
        """Return whether these words are a watermark, in print that is small and legible."""
        return is_watermark([word.text for word in words]) and all(
            word.confidence >= _MIN_WATERMARK_CONFIDENCE and word.height <= _MAX_WATERMARK_HEIGHT * self._side
            for word in words
        )

    def are_plain(self, except_for: Sequence[Word], sides: Collection[str] = _SIDES) -> bool:
        """Return whether the strip on each of `sides` is one flat colour, apart from some words."""
        explained = np.ones(self._frame.size[::-1], np.uint8)
        for strip in self._strips.values():
            explained[strip] = 0
        boxes = box_mask(explained.shape, [word.box for word in except_for])
        explained |= cv2.dilate(boxes.view(np.uint8), square_kernel(5))
        near_an_edge = cv2.dilate(explained, square_kernel(2 * _BLOCK + 1))
        allowed = np.where(near_an_edge, _RIPPLE_TOLERANCE, _FLAT_TOLERANCE)
        return not any(
            ((self._colour_deviation(side) > allowed[strip]) & (explained[strip] == 0)).any()
            for side, strip in self._strips.items()
            if side in sides
        )

    def words_in(self, sides: Collection[str], words: Sequence[Word]) -> list[Word]:
        """Return the words whose centres lie in the strips on these sides."""
        boxes = [self._strip_box(side) for side in sides]
        return [word for word in words if any(contains_centre(box, word.box) for box in boxes)]

    def sides_with_content(self) -> list[str]:
        """List the sides whose strip is more than a thin crop: deep content, or a lone mark."""
        found = []
        for side in self._strips:
            # Each is turned so that its first row lies at the seam.
            off = np.rot90(self._colour_deviation(side), _SIDES.index(side))
            ink = off > _RIPPLE_TOLERANCE
            length = self._frame.width if side in ("left", "right") else self._frame.height
            depth = ink.any(axis=1).sum()
            is_alone = not ink[0].any() and (off <= _FLAT_TOLERANCE).mean() >= _MIN_PLAIN_SHARE
            if depth > _MAX_CROP_DEPTH * length or (is_alone and depth >= _MIN_MARK_DEPTH):
                found.append(side)
        return found

    def _strip_box(self, side: str) -> Box:
        """Return the pixel box of the margin on one side."""
        rows, columns = self._strips[side]
        return columns.start, rows.start, columns.stop, rows.stop

    def _colour_deviation(self, side: str) -> np.ndarray:
        """Measure how far each pixel of a strip is from the strip's median colour."""
        strip = _ycbcr(self._frame.crop(self._strip_box(side)))
        return abs(cv2.GaussianBlur(strip, (0, 0), 1) - np.median(strip[::3, ::3], axis=(0, 1))).max(axis=2)
