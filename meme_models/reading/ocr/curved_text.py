"""Read lettering that runs along an arc or a wave.

The detector was trained on straight boxes, so it misplaces a curved line that it sees whole. In narrow
slices the line is nearly straight, and it marks the true middle.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from meme_models.reading.ocr.budget import OcrBudget
from meme_models.reading.ocr.curves import TEXT_FROM, Curve, curves_in, middle_line
from meme_models.reading.ocr.detection import Detector, covered
from meme_models.reading.ocr.recognition import Recogniser, merit
from meme_models.reading.words import Line, Word, along, bounds, corners_of, mean_confidence

# In the detector's pixels.
_REGION_SIDE, _LINE_HEIGHT = 384, 36
_MOST_CURVES, _MOST_STEPS = 16, 6
_SURE_MARK = 0.8
# In line heights.
_SEARCHED_HEIGHT, _STEP, _SHORTEST_LINE, _SHORTEST_SEED = 2.6, 3, 3, 2
_LOOSE_BOX = 1.5
# Mean confidences. A straight box over a curved line is read with less than `_POOR`.
_FAIR, _POOR, _SURE = 0.85, 0.92, 0.95
# Shares of the picture's shorter side.
_LEAST_LENGTH, _LEAST_HEIGHT, _LEAST_SEED, _MARGIN = 0.25, 0.05, 0.1, 0.08
# In pixels. Lower print is read poorly because it is small.
_LOWEST_BOX = 26


class CurvedText:
    def __init__(self, detector: Detector, recogniser: Recogniser, legible_from: float) -> None:
        self._detector, self._recogniser, self._legible_from = detector, recogniser, legible_from

    def reread(
        self,
        bgr: np.ndarray,
        lines: list[Line],
        settled: list[Line],
        bends: list[np.ndarray],
        budget: OcrBudget,
    ) -> list[Line]:
        """Look for curves at the `bends` and at poorly read `lines`, and give the better reading of each.

        `settled` are those of the lines that an earlier frame has shown to be straight.
        """
        poor = [line for line in lines if line not in settled and _may_be_curved(line, min(bgr.shape[:2]))]
        places = [*bends, *(np.reshape(bounds(line), (2, 2)) for line in poor)]
        legible = [line for line in lines if mean_confidence(line) >= _FAIR]
        done: list[Curve] = []
        seeds = list(self._seeds(bgr, _regions(places, bgr.shape), budget))
        for seed in seeds:
            if _is_boxed(seed, legible) or any(old.covers(seed.points) > 0.7 for old in done):
                continue
            done.append(seed)
            curve = self._followed(bgr, seed, budget)
            if not curve or curve.length < _SHORTEST_LINE * curve.height:
                continue
            done.append(curve)
            if curve.is_straight and _is_boxed(curve, lines):
                continue
            line = self._read(bgr, curve, budget)
            rivals = [old for old in lines if _is_on(old, curve)]
            if not rivals or self._evidence(line) > sum(map(self._evidence, rivals)):
                lines = [*(old for old in lines if old not in rivals), line]
        # A short bend, or one in which the slices show nothing, was a mark of the picture.
        long = (bend for bend in bends if np.ptp(bend, axis=0).max() >= _LEAST_LENGTH * min(bgr.shape[:2]))
        lettered = (bend for bend in long if any(_share_inside(seed, [bend]) > 0.3 for seed in seeds))
        return [*lines, *(_unread(bend) for bend in lettered if not _holds_any(bend, lines))]

    def _evidence(self, line: Line) -> float:
        return sum(len(word.text) for word in line) * max(0, merit(line) - self._legible_from)

    def _seeds(self, bgr: np.ndarray, regions: Sequence[Sequence[int]], budget: OcrBudget) -> Iterator[Curve]:
        """Trace pieces of lines roughly, the longest first."""
        for left, top, width, height in regions:
            scale = min(1.5, _REGION_SIDE / min(max(width, height), 1.5 * min(bgr.shape[:2])))
            chances = self._detector.chances_by_slice(bgr[top:, left:][:height, :width], scale, budget)
            # Lines that run close together merge at a low threshold, and faint ones break up at a high one.
            roughs = [*curves_in(chances > _SURE_MARK), *curves_in(chances > TEXT_FROM)]
            least = _LEAST_SEED * min(bgr.shape[:2]) * scale
            roughs = [one for one in roughs if one.length >= max(least, _SHORTEST_SEED * one.height)]
            for rough in sorted(roughs, key=lambda one: -one.length)[:_MOST_CURVES]:
                yield Curve.through(rough.points / scale + complex(left, top), rough.height / scale)

    def _followed(self, bgr: np.ndarray, curve: Curve, budget: OcrBudget) -> Curve | None:
        """Straighten the line and a stretch past its ends, and trace it there until it stops growing."""
        for step in range(_MOST_STEPS):
            wider, scale = curve.extended(_STEP), _LINE_HEIGHT / curve.height
            strip = wider.strip(bgr, _SEARCHED_HEIGHT)
            middle = middle_line(self._detector.chances_by_slice(strip, scale, budget), _LINE_HEIGHT, _STEP)
            if middle is None:
                return None
            columns, rows, height = middle
            before = curve.length
            points = wider.at((columns + 0.5) / scale, (rows + 0.5) / scale - len(strip) / 2)
            curve = Curve.through(points, height / scale)
            if curve.length < _SHORTEST_SEED * curve.height:
                return None
            if (step or curve.is_straight) and curve.length < before + curve.height / 2:
                break
        return curve

    def _read(self, bgr: np.ndarray, curve: Curve, budget: OcrBudget) -> Line:
        """Letters may turn with the curve or stay upright, so a poor reading is tried both ways."""
        curve, lines = curve.extended(0.5), []
        for heights, upright in ((1, False), (1.1, True), (1.35, False)):
            strip = curve.strip(bgr, heights, upright)
            rows, columns = strip.shape[:2]
            whole = corners_of([(0, 0), (columns, 0), (columns, rows), (0, rows)])
            line = self._recogniser.line(strip, whole, budget)
            if mean_confidence(line) < self._legible_from:
                # The ends of a ring meet, so a box from end to end would have no length.
                line = (Word("", along(whole, 0.25, 0.75), 0.0),)
            lines.append(tuple(curve.placed(word, rows, upright) for word in line))
            if mean_confidence(line) >= _SURE or curve.is_straight:
                break
        return max(lines, key=merit)


def _is_boxed(curve: Curve, lines: Sequence[Line]) -> bool:
    """Whether the curve lies within boxes that are not much higher than itself."""
    return _share_under(curve, [line for line in lines if line[0].height < _LOOSE_BOX * curve.height]) > 0.9


def _holds_any(bend: np.ndarray, lines: Sequence[Line]) -> bool:
    """Whether a line, read or not, lies on a bend. A lone letter is not a line."""
    return (
        covered(bend, [np.array(word.corners) for line in lines for word in line if len(word.text) > 1])
        > 0.05
    )


def _unread(bend: np.ndarray) -> Line:
    """Stand for print that could not be traced with a line of ordinary shape across its middle."""
    first, second, third, _ = (complex(*corner) for corner in bend)
    middle, run = (first + third) / 2, max(second - first, third - second, key=abs)
    corners = (middle + run * part for part in (-0.5 - 0.06j, 0.5 - 0.06j, 0.5 + 0.06j, -0.5 + 0.06j))
    return (Word("", corners_of((at.real, at.imag) for at in corners), 0.0),)


def _may_be_curved(line: Line, picture_side: int) -> bool:
    length, height = sum(word.length for word in line), line[0].height
    is_large = length >= max(_LEAST_LENGTH * picture_side, 1.5 * height)
    is_large &= height >= max(_LEAST_HEIGHT * picture_side, _LOWEST_BOX)
    return is_large and mean_confidence(line) < _POOR


def _regions(places: Sequence[np.ndarray], shape: tuple[int, ...]) -> list[Sequence[int]]:
    """Left, top, width and height of boxes that hold the places with a margin, joined where they touch."""
    if not places:
        return []
    mask, margin = np.zeros(shape[:2], np.uint8), _MARGIN * min(shape[:2])
    for points in places:
        start, end = points.min(axis=0) - margin, points.max(axis=0) + margin
        cv2.rectangle(mask, start.astype(int).tolist(), end.astype(int).tolist(), 1, -1)
    return list(map(cv2.boundingRect, cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]))


def _is_on(line: Line, curve: Curve) -> bool:
    """Whether a line is a piece of the curve, or a poor reading of a box around much of it."""
    middles = np.array([complex(*np.mean(word.corners, axis=0)) for word in line])
    return curve.covers(middles) >= 0.5 or (
        mean_confidence(line) < _SURE and _share_under(curve, [line]) > 0.3
    )


def _share_under(curve: Curve, lines: Sequence[Line]) -> float:
    return _share_inside(curve, [np.array(word.corners) for line in lines for word in line])


def _share_inside(curve: Curve, outlines: Sequence[np.ndarray]) -> float:
    boxes = [outline.astype(np.float32) for outline in outlines]
    sample = curve.points[:: max(1, curve.length // 24)]
    under = (any(cv2.pointPolygonTest(box, (at.real, at.imag), False) >= 0 for box in boxes) for at in sample)
    return sum(under) / len(sample)
