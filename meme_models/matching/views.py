"""A region of a picture as 20 by 20 shades, and how alike two of them are under a small crop.

One's inner window is looked for in the other, whose window slides. The arithmetic behind a tombstone is
in whole numbers, so every machine reaches the same answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import find_objects, label

from meme_models.reading.words import Box

# Left, top, right and bottom, in whole pixels.
Region = tuple[int, int, int, int]
TURNS = tuple(Image.Transpose)
SIDE = 20
GIST_LENGTH = 24
_CELLS = 14
_MARGIN = 0.06
_STEPS = [(0, 0)] + [
    pair
    for pair in product(range(-2, 3), repeat=2)
    if 0 < sum(map(abs, pair)) <= 2 or pair in ((2, 2), (-2, -2))
]
_SPANS = [(_MARGIN + 0.025 * start, 1 - _MARGIN - 0.025 * end) for start, end in _STEPS]
_DETAIL_SIDE = 448
_FEWEST_BARE_CELLS = 45
# In shades. Less contrast than this is noise, and counts against a likeness.
_NOISE = 2.0


def _resampler(start: float, end: float) -> np.ndarray:
    centres = (start + (end - start) * (np.arange(_CELLS) + 0.5) / _CELLS) * SIDE
    weights = np.maximum(0, 1.5 - abs(centres[:, None] - np.arange(SIDE) - 0.5))
    return np.rint(4096 * weights / weights.sum(axis=1, keepdims=True))


# Floats that hold whole numbers below 2**53: exact in any order of adding, and fast.
_RESAMPLERS = np.stack([_resampler(*span) for span in _SPANS])
_COSINES = np.rint(64 * np.cos(np.pi * np.outer(np.arange(11), np.arange(_CELLS) + 0.5) / _CELLS))


@dataclass(frozen=True)
class View:
    """`box` is in shares of the picture. A cell's last bit says whether lettering lies on it."""

    box: Box
    cells: bytes
    detail: float

    @classmethod
    def of(cls, grey: np.ndarray, letters: np.ndarray, region: Region, full_size: np.ndarray) -> "View":
        left, top, right, bottom = region
        shades, marked = (
            cv2.resize(
                layer[top:bottom, left:right].astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA
            )
            for layer in (grey, letters)
        )
        height, width = grey.shape
        box = (
            round(left / width, 4),
            round(top / height, 4),
            round(right / width, 4),
            round(bottom / height, 4),
        )
        return cls(
            box, (shades.astype(np.uint8) & 254 | (marked > 0.15)).tobytes(), _detail(cut(full_size, box))
        )

    @cached_property
    def inner(self) -> np.ndarray:
        """The shades and the lettering of the inner window."""
        return self._windows(_RESAMPLERS[:1])

    @cached_property
    def slid(self) -> np.ndarray:
        return self._windows(_RESAMPLERS)

    def gist(self) -> np.ndarray:
        """The coarsest waves of what is not lettering, of length 127: a crop or a caption moves it little."""
        shades, marked = self.inner[:, 0]
        if (marked < 0.5).sum() >= _FEWEST_BARE_CELLS:
            shades = shades + marked * (shades[marked < 0.5].mean() - shades) / 2
        waves = _waves(shades)[0, :5, :5].ravel()[1:]
        return np.rint(127 * waves / max(float(np.linalg.norm(waves)), 1)).astype(np.int8)

    def signs(self) -> bytes:
        """120 bits, fewer and coarser than PDQ's."""
        return _signs(self.inner[0])[0].tobytes()

    def distances(self, signs: bytes) -> tuple[int, int]:
        """Count the signs that differ: as it stands, and in the nearest of its mirrored or turned forms."""
        (low, high), (their_low, their_high) = self._slid_signs, np.frombuffer(signs + b"\0", np.uint64)
        apart = np.bitwise_count(low ^ their_low) + np.bitwise_count(high ^ their_high)
        return int(apart[0].min()), int(apart[1:].min())

    def turned(self, turn: Image.Transpose) -> "View":
        left, top, right, bottom = self.box
        edges = _turned(np.array([[0, top, 0], [left, 0, 1 - right], [0, 1 - bottom, 0]]), turn)
        box = edges[1, 0], edges[0, 1], 1 - edges[1, 2], 1 - edges[2, 1]
        return View(box, _turned(self._grid, turn).tobytes(), self.detail)

    @property
    def _grid(self) -> np.ndarray:
        return np.frombuffer(self.cells, np.uint8).reshape(SIDE, SIDE)

    @cached_property
    def _slid_signs(self) -> np.ndarray:
        """By half of the signs, then by turn with the upright first, then by window."""
        windows = self.slid[0].reshape(-1, _CELLS, _CELLS)
        signs = np.stack([_signs(one) for one in (windows, *(_turned(windows, turn) for turn in TURNS))])
        return np.pad(signs, ((0, 0), (0, 0), (0, 1))).view(np.uint64).transpose(2, 0, 1).copy()

    def _windows(self, resamplers: np.ndarray) -> np.ndarray:
        cells, stacked, count = self._grid, resamplers.reshape(-1, SIDE), len(resamplers)
        windows = stacked @ np.stack([cells & 254, cells & 1]) @ stacked.T / 4096**2
        return windows.reshape(2, count, _CELLS, count, _CELLS).swapaxes(2, 3).reshape(2, count**2, -1)


@dataclass(frozen=True)
class Likeness:
    """Correlations: `whole` with the lettering, `bare` without. The windows show the same thing."""

    whole: float
    bare: float
    new_window: Box
    old_window: Box
    sharpening: float


def likenesses(new: Sequence[View], olds: Sequence[Sequence[View]]) -> list[Likeness | None]:
    """For each of `olds`, by its best pair of views. None for one that has no view."""
    flat = [view for old in olds for view in old]
    if not new or not flat:
        return [None] * len(olds)
    ours, our_marks = np.concatenate([view.slid for view in new], axis=1, dtype=np.float32)
    theirs, their_marks = np.concatenate([view.inner for view in flat], axis=1, dtype=np.float32)
    whole = _normal(ours) @ _normal(theirs).T
    bare = _bare_correlation(ours - 128, our_marks < 0.25, theirs - 128, their_marks < 0.25)
    found: list[Likeness | None] = []
    start = 0
    for old in olds:
        own = slice(start, start := start + len(old))
        if not old:
            found.append(None)
            continue
        row, column = divmod(int(whole[:, own].argmax()), len(old))
        at, down, across = map(int, np.unravel_index(row, (len(new), len(_SPANS), len(_SPANS))))
        windows = (
            _window(new[at].box, _SPANS[across], _SPANS[down]),
            _window(old[column].box, *_SPANS[:1] * 2),
        )
        sharpening = new[at].detail / old[column].detail
        found.append(Likeness(float(whole[:, own].max()), float(bare[:, own].max()), *windows, sharpening))
    return found


def cut(grey: np.ndarray, box: Box) -> np.ndarray:
    left, top, right, bottom = (round(edge * grey.shape[1 - at % 2]) for at, edge in enumerate(box))
    left, top = min(left, grey.shape[1] - 1), min(top, grey.shape[0] - 1)
    return grey[top : max(bottom, top + 1), left : max(right, left + 1)]


def widened(window: Box) -> Box:
    """The region that a `Likeness.old_window` is the inner window of."""
    span = (-_MARGIN / (1 - 2 * _MARGIN), (1 - _MARGIN) / (1 - 2 * _MARGIN))
    return _window(window, span, span)


def _turned(squares: np.ndarray, turn: Image.Transpose) -> np.ndarray:
    """Turn the last two axes as Pillow turns a picture."""
    side = squares.shape[-1]
    places = Image.fromarray(np.arange(side**2, dtype=np.int32).reshape(side, side)).transpose(turn)
    return squares.reshape(*squares.shape[:-2], -1)[..., np.asarray(places)]


def _window(box: Box, across: tuple[float, float], down: tuple[float, float]) -> Box:
    (left, right), (top, bottom) = (
        [start + (end - start) * share for share in span]
        for start, end, span in ((*box[::2], across), (*box[1::2], down))
    )
    return left, top, right, bottom


def _detail(grey: np.ndarray) -> float:
    """Fine contrast at one size, which enlarging a thumbnail does not bring back."""
    how = cv2.INTER_AREA if min(grey.shape) > _DETAIL_SIDE else cv2.INTER_LINEAR
    even = cv2.resize(grey, (_DETAIL_SIDE, _DETAIL_SIDE), interpolation=how)
    return round(0.01 + cv2.meanStdDev(cv2.Laplacian(even, cv2.CV_16S))[1].item(), 2)


def _waves(windows: np.ndarray) -> np.ndarray:
    return _COSINES @ windows.reshape(-1, _CELLS, _CELLS) @ _COSINES.T


def _signs(windows: np.ndarray) -> np.ndarray:
    return np.packbits(_waves(windows).reshape(len(windows), -1)[:, 1:] > 0, axis=1)


def _normal(windows: np.ndarray) -> np.ndarray:
    centred = windows - windows.mean(axis=1, keepdims=True)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), _NOISE * _CELLS)


def _bare_correlation(a: np.ndarray, a_bare: np.ndarray, b: np.ndarray, b_bare: np.ndarray) -> np.ndarray:
    """Pearson's, for every pair at once, over the cells that are bare in both."""
    in_a, in_b = a_bare.astype(np.float32), b_bare.T.astype(np.float32)
    a, b = a * in_a, b.T * in_b
    count = np.maximum(in_a @ in_b, 1)
    sum_a, sum_b = a @ in_b, in_a @ b
    floor = count * (4 * _NOISE) ** 2
    spread_a = np.maximum((a * a) @ in_b - sum_a**2 / count, floor)
    spread_b = np.maximum(in_a @ (b * b) - sum_b**2 / count, floor)
    return (count >= _FEWEST_BARE_CELLS) * (a @ b - sum_a * sum_b / count) / np.sqrt(spread_a * spread_b)


_SAME_SHADE_WITHIN = 14
_FLAT_FROM = 0.96
_SAMPLES_A_ROW = 80
_SMALLEST_SIDE = 12
# Of the longest run of rows: icons, avatars and message bubbles are shorter.
_SHORTEST_PANEL = 0.4
_SAME_REGION_WITHIN = 0.02


def lettered(shape: tuple[int, ...], words: Sequence[Box]) -> np.ndarray:
    mask = np.zeros(shape, np.uint8)
    for left, top, right, bottom in words:
        cv2.rectangle(mask, (round(left) - 1, round(top) - 1), (round(right) + 1, round(bottom) + 1), 1, -1)
    return mask.astype(bool)


def regions(
    grey: np.ndarray, letters: np.ndarray, marks: np.ndarray, post: Box | None, caption: Box | None
) -> list[Region]:
    """Up to three: the post, that without margins and watermarks, and its picture without the strips of text.

    `marks` is the lettering that says nothing. A plain card has no picture, and its caption stands in.
    """
    whole = (0, 0, grey.shape[1], grey.shape[0])
    outer = _within(post, whole) or whole
    trimmed = _peeled(grey, marks, outer, 0) or outer
    panel = _peeled(grey, letters, whole, _SHORTEST_PANEL) or _within(caption, whole) or trimmed
    found: list[Region] = []
    for region in (outer, trimmed, panel):
        if not any(are_one(region, other) for other in found):
            found.append(region)
    return found


def are_one(one: Region, other: Region) -> bool:
    sides = (one[2] - one[0], one[3] - one[1]) * 2
    return all(abs(a - b) <= _SAME_REGION_WITHIN * side for a, b, side in zip(one, other, sides, strict=True))


def _within(box: Box | None, whole: Region) -> Region | None:
    if box is None:
        return None
    left, top, right, bottom = (min(max(round(edge), 0), whole[2 + at % 2]) for at, edge in enumerate(box))
    return (left, top, right, bottom) if min(right - left, bottom - top) >= _SMALLEST_SIDE else None


def _peeled(grey: np.ndarray, ignored: np.ndarray, region: Region, shortest: float) -> Region | None:
    """Flat rows and columns come off in turn, since a frame may hold a margin of another colour."""
    left, top, right, bottom = region
    for _ in range(3):
        before = left, top, right, bottom
        start, end = _busy_rows(grey[top:bottom, left:right], ignored[top:bottom, left:right], shortest)
        top, bottom = top + start, top + end
        if bottom - top < _SMALLEST_SIDE:
            return None
        start, end = _busy_rows(grey[top:bottom, left:right].T, ignored[top:bottom, left:right].T, shortest)
        left, right = left + start, left + end
        if right - left < _SMALLEST_SIDE:
            return None
        if before == (left, top, right, bottom):
            break
        region = left, top, right, bottom
        # The outermost pixels are a blend with what was peeled.
        left, top, right, bottom = left + 1, top + 1, right - 1, bottom - 1
    return region


def _busy_rows(grey: np.ndarray, ignored: np.ndarray, shortest: float) -> tuple[int, int]:
    step = max(1, grey.shape[1] // _SAMPLES_A_ROW)
    shades = grey[:, ::step].astype(np.int16, order="C")
    counted = np.ascontiguousarray(~ignored[:, ::step])
    counts = counted.sum(axis=1)
    usual = np.sort(np.where(counted, shades, 255), axis=1)[np.arange(len(shades)), counts // 2]
    odd = ((abs(shades - usual[:, None]) > _SAME_SHADE_WITHIN) & counted).sum(axis=1)
    runs = [run for (run,) in find_objects(label(odd > (1 - _FLAT_FROM) * shades.shape[1])[0])]
    longest = max((run.stop - run.start for run in runs), default=0)
    kept = [run for run in runs if run.stop - run.start >= max(3, shortest * longest)]
    return (kept[0].start, kept[-1].stop) if kept else (0, 0)
