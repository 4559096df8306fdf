"""Find the regions of a picture that may hold the meme, and compare them as 20 by 20 grey thumbnails.

To allow for a small crop, one thumbnail's inner window is compared with sliding windows of the other. The
arithmetic behind a tombstone is in whole numbers, so every machine reaches the same answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import find_objects, label

from meme_models.reading.words import Box

# Left, top, right and bottom, in whole pixels.
Region = tuple[int, int, int, int]
SIDE = 20
DESCRIPTOR_LENGTH = 24
_CELLS = 14
_MARGIN = 0.06
_STEPS = [(0, 0)] + [
    (a, b) for a, b in product(range(-2, 3), repeat=2) if 0 < abs(a) + abs(b) <= 2 or a == b != 0
]
_SPANS = [(_MARGIN + 0.025 * start, 1 - _MARGIN - 0.025 * end) for start, end in _STEPS]
_DETAIL_SIDE = 448
_MIN_BARE_CELLS = 45
# In grey levels. Less contrast than this is noise, and lowers a similarity.
_NOISE = 2.0
_FLAT_TOLERANCE = 14
_MIN_FLAT_SHARE = 0.96
_SAMPLES_PER_ROW = 80
_MIN_REGION_SIDE = 12
# Of the longest run of rows: icons, avatars and message bubbles are shorter.
_MIN_PANEL_SHARE = 0.4
_SAME_REGION_TOLERANCE = 0.02


def _resampler(start: float, end: float) -> np.ndarray:
    """Build the integer matrix that resamples a span of a thumbnail's side to a window's 14 cells."""
    centres = (start + (end - start) * (np.arange(_CELLS) + 0.5) / _CELLS) * SIDE
    weights = np.maximum(0, 1.5 - abs(centres[:, None] - np.arange(SIDE) - 0.5))
    return np.rint(4096 * weights / weights.sum(axis=1, keepdims=True))


# Floats that hold whole numbers below 2**53: exact in any order of adding, and fast.
_RESAMPLERS = np.stack([_resampler(*span) for span in _SPANS])
_COSINES = np.rint(64 * np.cos(np.pi * np.outer(np.arange(11), np.arange(_CELLS) + 0.5) / _CELLS))


@dataclass(frozen=True)
class View:
    """A grey thumbnail of one region of a picture.

    `box` is in fractions of the picture. The last bit of each of `cells` says whether text lies on it.
    `detail` is the region's sharpness.
    """

    box: Box
    cells: bytes
    detail: float

    @classmethod
    def of(cls, grey: np.ndarray, text_mask: np.ndarray, region: Region, full_size: np.ndarray) -> "View":
        """Make the thumbnail of one region of a grey picture."""
        left, top, right, bottom = region
        layers = (layer[top:bottom, left:right].astype(np.float32) for layer in (grey, text_mask))
        shades, has_text = (cv2.resize(layer, (SIDE, SIDE), interpolation=cv2.INTER_AREA) for layer in layers)
        height, width = grey.shape
        left_top = round(left / width, 4), round(top / height, 4)
        box = *left_top, round(right / width, 4), round(bottom / height, 4)
        cells = shades.astype(np.uint8) & 254 | (has_text > 0.15)
        return cls(box, cells.tobytes(), _sharpness(crop_box(full_size, box)))

    @cached_property
    def inner(self) -> np.ndarray:
        """The grey levels and the text mask of the thumbnail's central window."""
        return self._resample_windows(_RESAMPLERS[:1])

    @cached_property
    def sliding_windows(self) -> np.ndarray:
        """The grey levels and the text mask of each slightly shifted or resized window."""
        return self._resample_windows(_RESAMPLERS)

    def descriptor(self) -> np.ndarray:
        """Compute a search vector of the lowest DCT frequencies, which a crop or a caption changes little."""
        shades, has_text = self.inner[:, 0]
        if (has_text < 0.5).sum() >= _MIN_BARE_CELLS:
            shades = shades + has_text * (shades[has_text < 0.5].mean() - shades) / 2
        coefficients = _dct(shades)[0, :5, :5].ravel()[1:]
        return np.rint(127 * coefficients / max(float(np.linalg.norm(coefficients)), 1)).astype(np.int8)

    def signs(self) -> bytes:
        """Hash the thumbnail to 120 bits, the signs of its DCT coefficients. It is coarser than PDQ."""
        return _dct_signs(self.inner[0])[0].tobytes()

    def distances(self, signs: bytes) -> tuple[int, int]:
        """Return the Hamming distance to another view's `signs`: upright, and at best when turned."""
        (low, high), (their_low, their_high) = self._sliding_signs, np.frombuffer(signs + b"\0", np.uint64)
        apart = np.bitwise_count(low ^ their_low) + np.bitwise_count(high ^ their_high)
        return int(apart[0].min()), int(apart[1:].min())

    def turned(self, turn: Image.Transpose) -> "View":
        """Return this view rotated or mirrored."""
        left, top, right, bottom = self.box
        edges = _transpose_grids(np.array([[0, top, 0], [left, 0, 1 - right], [0, 1 - bottom, 0]]), turn)
        box = edges[1, 0], edges[0, 1], 1 - edges[1, 2], 1 - edges[2, 1]
        return View(box, _transpose_grids(self._grid, turn).tobytes(), self.detail)

    @property
    def _grid(self) -> np.ndarray:
        """The thumbnail's cells as a 20 by 20 array."""
        return np.frombuffer(self.cells, np.uint8).reshape(SIDE, SIDE)

    @cached_property
    def _sliding_signs(self) -> np.ndarray:
        """The DCT signs of every sliding window, indexed by 64-bit half, turn (upright first) and window."""
        windows = self.sliding_windows[0].reshape(-1, _CELLS, _CELLS)
        turned = (_transpose_grids(windows, turn) for turn in Image.Transpose)
        signs = np.stack([_dct_signs(one) for one in (windows, *turned)])
        return np.pad(signs, ((0, 0), (0, 0), (0, 1))).view(np.uint64).transpose(2, 0, 1).copy()

    def _resample_windows(self, resamplers: np.ndarray) -> np.ndarray:
        """Resample grey levels and text mask to a window for each pair of horizontal and vertical spans."""
        cells, stacked, count = self._grid, resamplers.reshape(-1, SIDE), len(resamplers)
        windows = stacked @ np.stack([cells & 254, cells & 1]) @ stacked.T / 4096**2
        return windows.reshape(2, count, _CELLS, count, _CELLS).swapaxes(2, 3).reshape(2, count**2, -1)


@dataclass(frozen=True)
class Similarity:
    """The best match between two memes' views, and the window of each that matched.

    `whole` is the correlation with the text, and `bare` without it.
    """

    whole: float
    bare: float
    new_window: Box
    old_window: Box
    sharpness_ratio: float


def best_similarities(new: Sequence[View], olds: Sequence[Sequence[View]]) -> list[Similarity | None]:
    """Compare a meme's views with each known meme's, and return the best match of each, or None."""
    flat = [view for old in olds for view in old]
    if not new or not flat:
        return [None] * len(olds)
    ours, our_text = np.concatenate([view.sliding_windows for view in new], axis=1, dtype=np.float32)
    theirs, their_text = np.concatenate([view.inner for view in flat], axis=1, dtype=np.float32)
    whole = _normalise(ours) @ _normalise(theirs).T
    bare = _bare_correlation(ours - 128, our_text < 0.25, theirs - 128, their_text < 0.25)

    def best(old: Sequence[View], end: int) -> Similarity:
        own = np.s_[:, end - len(old) : end]
        row, column = divmod(int(whole[own].argmax()), len(old))
        at, down, across = map(int, np.unravel_index(row, (len(new), len(_SPANS), len(_SPANS))))
        new_window = _sub_box(new[at].box, _SPANS[across], _SPANS[down])
        old_window = _sub_box(old[column].box, _SPANS[0], _SPANS[0])
        sharpness = new[at].detail / old[column].detail
        return Similarity(float(whole[own].max()), float(bare[own].max()), new_window, old_window, sharpness)

    ends = accumulate(map(len, olds))
    return [best(old, end) if old else None for old, end in zip(olds, ends, strict=True)]


def crop_box(grey: np.ndarray, box: Box) -> np.ndarray:
    """Crop an array to a box in fractions of its size, keeping at least one pixel."""
    left, top, right, bottom = (round(edge * grey.shape[1 - at % 2]) for at, edge in enumerate(box))
    left, top = min(left, grey.shape[1] - 1), min(top, grey.shape[0] - 1)
    return grey[top : max(bottom, top + 1), left : max(right, left + 1)]


def window_to_region(window: Box) -> Box:
    """Widen a view's central window back to the region that it was cut from."""
    span = (-_MARGIN / (1 - 2 * _MARGIN), (1 - _MARGIN) / (1 - 2 * _MARGIN))
    return _sub_box(window, span, span)


def _transpose_grids(squares: np.ndarray, turn: Image.Transpose) -> np.ndarray:
    """Rotate or mirror an array's last two axes as Pillow does a picture."""
    side = squares.shape[-1]
    indices = Image.fromarray(np.arange(side**2, dtype=np.int32).reshape(side, side)).transpose(turn)
    return squares.reshape(*squares.shape[:-2], -1)[..., np.asarray(indices)]


def _sub_box(box: Box, across: tuple[float, float], down: tuple[float, float]) -> Box:
    """Return the part of a box between horizontal and vertical fractions of it."""
    left, right = (box[0] + (box[2] - box[0]) * share for share in across)
    top, bottom = (box[1] + (box[3] - box[1]) * share for share in down)
    return left, top, right, bottom


def _sharpness(grey: np.ndarray) -> float:
    """Measure fine contrast at one fixed size, so that an enlarged thumbnail scores low."""
    how = cv2.INTER_AREA if min(grey.shape) > _DETAIL_SIDE else cv2.INTER_LINEAR
    even = cv2.resize(grey, (_DETAIL_SIDE, _DETAIL_SIDE), interpolation=how)
    return round(0.01 + cv2.meanStdDev(cv2.Laplacian(even, cv2.CV_16S))[1].item(), 2)


def _dct(windows: np.ndarray) -> np.ndarray:
    """Compute the lowest 11 by 11 DCT coefficients of each window."""
    return _COSINES @ windows.reshape(-1, _CELLS, _CELLS) @ _COSINES.T


def _dct_signs(windows: np.ndarray) -> np.ndarray:
    """Pack the signs of each window's DCT coefficients into bits."""
    return np.packbits(_dct(windows).reshape(len(windows), -1)[:, 1:] > 0, axis=1)


def _normalise(windows: np.ndarray) -> np.ndarray:
    """Centre each window and scale it to unit length, or less if its contrast is mere noise."""
    centred = windows - windows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), _NOISE * _CELLS)


def _bare_correlation(a: np.ndarray, a_bare: np.ndarray, b: np.ndarray, b_bare: np.ndarray) -> np.ndarray:
    """Compute Pearson's correlation for every pair of windows, over the cells that have no text in either."""
    in_a, in_b = a_bare.astype(np.float32), b_bare.T.astype(np.float32)
    a, b = a * in_a, b.T * in_b
    count = np.maximum(in_a @ in_b, 1)
    sum_a, sum_b = a @ in_b, in_a @ b
    floor = count * (4 * _NOISE) ** 2
    spread_a = np.maximum((a * a) @ in_b - sum_a**2 / count, floor)
    spread_b = np.maximum(in_a @ (b * b) - sum_b**2 / count, floor)
    return (count >= _MIN_BARE_CELLS) * (a @ b - sum_a * sum_b / count) / np.sqrt(spread_a * spread_b)


def box_mask(shape: tuple[int, ...], words: Sequence[Box]) -> np.ndarray:
    """Build a boolean mask that is true inside the boxes."""
    mask = np.zeros(shape, np.uint8)
    for left, top, right, bottom in words:
        cv2.rectangle(mask, (round(left) - 1, round(top) - 1), (round(right) + 1, round(bottom) + 1), 1, -1)
    return mask.astype(bool)


def find_regions(
    grey: np.ndarray, text_mask: np.ndarray, watermark_mask: np.ndarray, post: Box | None, caption: Box | None
) -> list[Region]:
    """Find up to three nested regions: the post, the post without margins, and its picture without text.

    Watermarks count as margin. A plain card has no picture, and its caption stands in.
    """
    whole = (0, 0, grey.shape[1], grey.shape[0])
    outer = _clip_region(post, whole) or whole
    trimmed = _trim_flat_borders(grey, watermark_mask, outer, 0) or outer
    panel = _trim_flat_borders(grey, text_mask, whole, _MIN_PANEL_SHARE) or _clip_region(caption, whole)
    found: list[Region] = []
    for region in (outer, trimmed, panel or trimmed):
        if not any(is_same_region(region, other) for other in found):
            found.append(region)
    return found


def is_same_region(one: Region, other: Region) -> bool:
    """Return whether two regions' edges agree to within 2%."""
    sides = (one[2] - one[0], one[3] - one[1]) * 2
    return all(
        abs(a - b) <= _SAME_REGION_TOLERANCE * side for a, b, side in zip(one, other, sides, strict=True)
    )


def _clip_region(box: Box | None, whole: Region) -> Region | None:
    """Round a box and clip it to the picture. Return None if too little is left."""
    if box is None:
        return None
    left, top, right, bottom = (min(max(round(edge), 0), whole[2 + at % 2]) for at, edge in enumerate(box))
    return (left, top, right, bottom) if min(right - left, bottom - top) >= _MIN_REGION_SIDE else None


def _trim_flat_borders(
    grey: np.ndarray, ignored: np.ndarray, region: Region, shortest: float
) -> Region | None:
    """Trim rows and columns of flat colour from a region's edges, or return None if too little is left.

    It repeats, since a border may hold a margin of another colour.
    """
    left, top, right, bottom = region
    for _ in range(3):
        before = left, top, right, bottom
        start, end = _content_rows(grey[top:bottom, left:right], ignored[top:bottom, left:right], shortest)
        top, bottom = top + start, top + end
        if bottom - top < _MIN_REGION_SIDE:
            return None
        part = np.s_[top:bottom, left:right]
        start, end = _content_rows(grey[part].T, ignored[part].T, shortest)
        left, right = left + start, left + end
        if right - left < _MIN_REGION_SIDE:
            return None
        if before == (left, top, right, bottom):
            break
        region = left, top, right, bottom
        # The outermost pixels are a blend with what was trimmed.
        left, top, right, bottom = left + 1, top + 1, right - 1, bottom - 1
    return region


def _content_rows(grey: np.ndarray, ignored: np.ndarray, shortest: float) -> tuple[int, int]:
    """Return the start and end of the rows that are not flat colour, ignoring short runs of them."""
    step = max(1, grey.shape[1] // _SAMPLES_PER_ROW)
    shades = grey[:, ::step].astype(np.int16, order="C")
    counted = np.ascontiguousarray(~ignored[:, ::step])
    counts = counted.sum(axis=1)
    median = np.sort(np.where(counted, shades, 255), axis=1)[np.arange(len(shades)), counts // 2]
    deviating = ((abs(shades - median[:, None]) > _FLAT_TOLERANCE) & counted).sum(axis=1)
    runs = [run for (run,) in find_objects(label(deviating > (1 - _MIN_FLAT_SHARE) * shades.shape[1])[0])]
    longest = max((run.stop - run.start for run in runs), default=0)
    kept = [run for run in runs if run.stop - run.start >= max(3, shortest * longest)]
    return (kept[0].start, kept[-1].stop) if kept else (0, 0)
