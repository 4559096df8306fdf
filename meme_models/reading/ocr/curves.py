"""The geometry of a curved line of text: find its middle in a detector's map, and cut it out straight."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import scipy

from meme_models.reading.ocr.boxes import TEXT_THRESHOLD
from meme_models.reading.words import Word, corners_of

# Paths are searched on a grid of every third pixel, since they are smoothed afterwards.
_GRID = 3
# The detector marks only a line's core. The line is this many times as high.
_HEIGHT_PER_CORE = 2
_SHORTEST_CORE = 4
# In radians for each line height.
_SHARPEST_TURN = 1.5
# In line heights.
_SMOOTHING, _WIDEST_GAP, _MIN_SAG = 0.35, 1.2, 0.2


@dataclass(frozen=True)
class Curve:
    """The centre line of curved text: `points` a pixel apart, as x + iy, and the `height` of its letters."""

    points: np.ndarray
    height: float

    @classmethod
    def through(cls, points: np.ndarray, height: float) -> "Curve":
        """Fit a smooth curve to rough points."""
        even, sigma = _evenly_spaced(points), _SMOOTHING * height
        # Mirroring about each end keeps the smoothing from pulling it in.
        margin = round(4 * sigma) + 1
        padded = np.pad(even, margin, mode="reflect", reflect_type="odd")
        return cls(_evenly_spaced(scipy.ndimage.gaussian_filter1d(padded, sigma)[margin:-margin]), height)

    @property
    def length(self) -> int:
        return len(self.points)

    @property
    def is_straight(self) -> bool:
        """Whether the curve strays from a straight line by only a small part of its height."""
        heading = np.angle(self.points[-1] - self.points[0])
        return bool(np.ptp((self.points * np.exp(-1j * heading)).imag) < _MIN_SAG * self.height)

    def extended(self, heights: float) -> "Curve":
        """Give the curve lengthened at both ends, in straight lines, by this many line heights."""
        reach, back = np.arange(1, round(heights * self.height) + 1), min(round(self.height), self.length - 1)
        first, last = (
            np.exp(1j * np.angle(self.points[end] - self.points[inner]))
            for end, inner in ((0, back), (-1, -1 - back))
        )
        ends = self.points[0] + first * reach[::-1], self.points[-1] + last * reach
        return replace(self, points=np.concatenate([ends[0], self.points, ends[1]]))

    def split_at_sharp_turns(self) -> list["Curve"]:
        """Split where the curve turns too sharply for one line, as where two lines touch."""
        turning = abs(np.gradient(self._headings)) * self.height
        runs = scipy.ndimage.find_objects(scipy.ndimage.label(turning < _SHARPEST_TURN)[0])
        pieces = (self.points[run] for (run,) in runs if run.stop - run.start > self.height)
        return [
            replace(self, points=piece if piece[0].real < piece[-1].real else piece[::-1]) for piece in pieces
        ]

    @property
    def _headings(self) -> np.ndarray:
        """The direction of the curve at each point, in radians."""
        return np.unwrap(np.angle(np.gradient(self.points)))

    def at(self, along: np.ndarray, down: np.ndarray, upright: bool = False) -> np.ndarray:
        """Convert distances along the curve and below it to picture points. `upright` keeps down vertical."""
        steps = np.arange(self.length)
        heading = 0 if upright else np.interp(along, steps, self._headings)
        return np.interp(along, steps, self.points) + 1j * np.exp(1j * heading) * down

    def strip(self, bgr: np.ndarray, heights: float = 1, upright: bool = False) -> np.ndarray:
        """Cut out the band of the picture along the curve, this many line heights high, and straighten it."""
        rows = max(1, round(heights * self.height))
        places = self.at(np.arange(self.length), np.arange(rows)[:, None] - (rows - 1) / 2, upright)
        across, down = (part.astype(np.float32) for part in (places.real, places.imag))
        return cv2.remap(bgr, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    def place_word(self, word: Word, rows: int, upright: bool) -> Word:
        """Move a word that was read on a strip of `rows` rows to its place in the picture."""
        along, down = np.array(word.corners).T
        corners = self.at(along, down - rows / 2, upright)
        return replace(word, corners=corners_of(zip(corners.real, corners.imag, strict=True)))

    def covers(self, points: np.ndarray) -> float:
        """Give the share of the points that lie within half a line height of the curve."""
        sample = self.points[:: max(1, round(self.height / 4))]
        return float((abs(points[:, None] - sample).min(axis=1) < self.height / 2).mean())


def curves_in(marked: np.ndarray) -> list[Curve]:
    """Trace the centre line of each long patch of a mask."""
    labels, _ = scipy.ndimage.label(marked)
    curves = []
    for number, (rows, columns) in enumerate(scipy.ndimage.find_objects(labels), 1):
        patch = labels[rows, columns] == number
        if max(patch.shape) < 4 * _SHORTEST_CORE:
            continue
        points = _medial_path(patch) + complex(columns.start, rows.start)
        length = abs(np.diff(points)).sum()
        if length >= _SHORTEST_CORE * (core := patch.sum() / length):
            curves += Curve.through(points, _HEIGHT_PER_CORE * (core + 1)).split_at_sharp_turns()
    return curves


def trace_centre_line(
    text_map: np.ndarray, height: int, guessed: float
) -> tuple[np.ndarray, np.ndarray, float] | None:
    """Trace the line, about `height` high, along the middle of a strip's map.

    Returns its columns, its row in each, and its measured height. It bridges the gaps between words.
    `guessed` is how far the strip runs past each known end of the line, in line heights.
    """
    from skimage.graph import route_through_array

    columns = np.arange(text_map.shape[1])
    off_middle = (np.arange(len(text_map))[::_GRID, None] - len(text_map) / 2) / height
    # The path may stray only where the strip was guessed, or it would cross to a longer line beside it.
    leeway = 0.35 + 0.4 * np.maximum(0, guessed - np.minimum(columns, columns[::-1])[::_GRID] / height)
    blurred = cv2.GaussianBlur(text_map[::_GRID, ::_GRID], (0, 0), height / 8 / _GRID)
    ends = (len(blurred) // 2, 0), (len(blurred) // 2, -1)
    path = _GRID * np.array(route_through_array(1.1 - blurred + (abs(off_middle) > leeway), *ends)[0])
    rows = np.interp(columns, path[:, 1], path[:, 0]).round().astype(int)
    marked = np.flatnonzero(text_map[rows, columns] > TEXT_THRESHOLD)
    run = max(np.split(marked, np.flatnonzero(np.diff(marked) > _WIDEST_GAP * height) + 1), key=len)
    if len(run) < height:
        return None
    near = abs(np.arange(len(text_map))[:, None] - rows[run]) < 0.45 * height
    core = (text_map[:, columns[run]] > TEXT_THRESHOLD) & near
    middles = np.arange(len(text_map)) @ core / core.sum(axis=0)
    middles = scipy.ndimage.gaussian_filter1d(middles, height / 8, mode="nearest")
    return columns[run], middles, _HEIGHT_PER_CORE * (np.median(core.sum(axis=0)) + 1)


def _medial_path(patch: np.ndarray) -> np.ndarray:
    """Give the path between the two farthest ends of a patch that keeps farthest from its edges."""
    from skimage.graph import MCP_Geometric

    depth = cv2.distanceTransform(np.pad(patch, 1).astype(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    step = min(_GRID, max(1, round(float(depth.max()) / 2)))
    # Each cell takes its deepest pixel, so that a thin neck stays joined.
    depth = cv2.dilate(depth, np.ones((step, step), np.uint8), anchor=(0, 0))[::step, ::step]
    patch = depth > 0
    walk = MCP_Geometric(np.where(patch, 1.0, -1))
    ends = [np.unravel_index(depth.argmax(), patch.shape)]
    for _ in range(2):
        ends.append(np.unravel_index(np.where(patch, walk.find_costs(ends[-1:])[0], 0).argmax(), patch.shape))
    _, start, end = ends
    deep = MCP_Geometric(np.where(patch, 1 / np.maximum(depth, 1) ** 2, -1))
    deep.find_costs([start])
    path = np.array(deep.traceback(end))
    # The ends are corners of the patch, from which the path runs in to the middle.
    trim = min(round(2 * np.median(depth[tuple(path.T)]) / step), (len(path) - 2) // 2)
    return (step * path[trim : len(path) - trim] + (step - 1) / 2) @ [1j, 1]


def _evenly_spaced(points: np.ndarray) -> np.ndarray:
    """Resample a path so that its points are a pixel apart."""
    reach = np.concatenate([[0], np.cumsum(abs(np.diff(points)))])
    return np.interp(np.linspace(0, reach[-1], max(2, round(reach[-1]) + 1)), reach, points)
