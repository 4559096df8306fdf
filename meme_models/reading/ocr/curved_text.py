"""Read text that runs along an arc or a wave.

The detector was trained on straight boxes, so it misplaces a curved line that it sees whole. In narrow
slices the line is nearly straight, and it marks the true middle. A rough piece of a line, called a seed, is
traced to the line's ends, straightened and read.
"""

from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np

from meme_models.reading.ocr.batching import OcrFrame, map_values
from meme_models.reading.ocr.crops import bounding_rects, covered_share
from meme_models.reading.ocr.curves import TEXT_THRESHOLD, Curve, curves_in, trace_centre_line
from meme_models.reading.ocr.detection import Detector, DetectorInput
from meme_models.reading.ocr.recognition import POOR_CONFIDENCE, Recogniser, TextBox, line_quality
from meme_models.reading.words import (
    Line,
    Word,
    bounds,
    box_corners,
    corners_of,
    letter_count,
    mean_confidence,
    slice_box,
)

# In the detector's pixels.
_REGION_SIDE, _LINE_HEIGHT = 384, 36
_MAX_SEEDS, _MAX_STEPS = 16, 6
_SURE_TEXT_THRESHOLD = 0.8
# In line heights.
_SEARCHED_HEIGHT, _STEP, _MIN_LINE_LENGTH, _MIN_SEED_LENGTH = 2.6, 3, 3, 2
_LOOSE_BOX_HEIGHT = 1.5
_FAIR_CONFIDENCE, _SURE_CONFIDENCE = 0.85, 0.95
# Shares of the picture's shorter side.
_MIN_LENGTH_SHARE, _MIN_HEIGHT_SHARE, _MIN_SEED_SHARE, _MARGIN = 0.25, 0.05, 0.1, 0.08
# In pixels. Lower print is read poorly because it is small.
_MIN_BOX_HEIGHT = 26


class CurveSearch:
    """The search of one frame for curved text. `lines` start as those read straight, and are replaced."""

    def __init__(self, frame: OcrFrame, lines: list[Line], bends: list[np.ndarray]) -> None:
        self.frame, self.lines = frame, lines
        self.seeds: list[Curve] = []
        self._bends = bends
        self._side = min(frame.image.size)
        self._legible = [line for line in lines if mean_confidence(line) >= _FAIR_CONFIDENCE]
        self._tried: list[Curve] = []

    def regions(self) -> Iterator[tuple[complex, DetectorInput]]:
        """Yield the top left corner and the crop of each area with bends or large, poorly read lines."""
        # An earlier frame has shown these to be straight.
        cached = [line for _, _, line in self.frame.line_cache]
        poor = [line for line in self.lines if _may_be_curved(line, self._side) and line not in cached]
        if not (outlines := [*self._bends, *(np.reshape(bounds(line), (2, 2)) for line in poor)]):
            return
        mask, margin = np.zeros(self.frame.bgr.shape[:2], np.uint8), _MARGIN * self._side
        for points in outlines:
            start, end = points.min(axis=0) - margin, points.max(axis=0) + margin
            cv2.rectangle(mask, start.astype(int).tolist(), end.astype(int).tolist(), 1, -1)
        for left, top, width, height in bounding_rects(mask):
            scale = min(1.5, _REGION_SIDE / min(max(width, height), 1.5 * self._side))
            crop = self.frame.bgr[top:, left:][:height, :width]
            yield complex(left, top), DetectorInput(crop, scale, self.frame.budget)

    def add_seeds(self, text_map: np.ndarray, scale: float, origin: complex) -> None:
        """Trace rough pieces of lines in a region's text map, and add the longest to `seeds`."""
        # Lines that run close together merge at a low threshold, and faint ones break up at a high one.
        curves = [*curves_in(text_map > _SURE_TEXT_THRESHOLD), *curves_in(text_map > TEXT_THRESHOLD)]
        min_length = _MIN_SEED_SHARE * self._side * scale
        curves = [one for one in curves if one.length >= max(min_length, _MIN_SEED_LENGTH * one.height)]
        for curve in sorted(curves, key=lambda one: -one.length)[:_MAX_SEEDS]:
            self.seeds.append(Curve.through(curve.points / scale + origin, curve.height / scale))

    def untried_seeds(self) -> Iterator[Curve]:
        """Yield each seed that lies neither on a legible line nor on a curve that was tried before it."""
        for seed in self.seeds:
            is_new = all(old.covers(seed.points) <= 0.7 for old in self._tried)
            if is_new and not _is_boxed(seed, self._legible):
                self._tried.append(seed)
                yield seed

    def accept_curve(self, curve: Curve) -> bool:
        """Record a traced curve as tried, and say whether to read it: it is long, and curved or unboxed."""
        if curve.length < _MIN_LINE_LENGTH * curve.height:
            return False
        self._tried.append(curve)
        return not (curve.is_straight and _is_boxed(curve, self.lines))

    def untraced_text(self) -> list[Line]:
        """Give an empty line for each bend that holds text but on which no line was found."""
        # A short bend, or one in which the slices show nothing, was a mark of the picture.
        return [
            _empty_line_across(bend)
            for bend in self._bends
            if np.ptp(bend, axis=0).max() >= _MIN_LENGTH_SHARE * self._side
            and any(_share_inside(seed, [bend]) > 0.3 for seed in self.seeds)
            and covered_share(bend, _outlines(self.lines, min_letters=2)) <= 0.05
        ]


class CurvedTextReader:
    """The stages that find and read curved lines, on many frames at once."""

    def __init__(self, detector: Detector, recogniser: Recogniser, min_confidence: float) -> None:
        self._detector, self._recogniser, self._min_confidence = detector, recogniser, min_confidence

    def reread(self, searches: Sequence[CurveSearch]) -> list[list[Line]]:
        """Give each frame's lines, with curved readings in place of the straight ones that they beat.

        A round takes one seed from each frame, since what it finds decides which seeds are left to try.
        """
        regions = [(search, origin, crop) for search in searches for origin, crop in search.regions()]
        text_maps = self._detector.sliced_text_maps([crop for _, _, crop in regions])
        for (search, origin, crop), text_map in zip(regions, text_maps, strict=True):
            search.add_seeds(text_map, crop.scale, origin)
        queues = {search: search.untried_seeds() for search in searches}
        while seeds := {search: seed for search, queue in queues.items() if (seed := next(queue, None))}:
            traced = self._trace(seeds)
            curves = {search: curve for search, curve in traced.items() if search.accept_curve(curve)}
            for search, line in self._read_curves(curves).items():
                rivals = [old for old in search.lines if _lies_on(old, curves[search])]
                if not rivals or self._evidence(line) > sum(map(self._evidence, rivals)):
                    search.lines = [*(old for old in search.lines if old not in rivals), line]
        return [[*search.lines, *search.untraced_text()] for search in searches]

    def _evidence(self, line: Line) -> float:
        """Weigh a reading against rivals: its letter count, times how far it is above illegible."""
        return letter_count(line) * max(0, line_quality(line) - self._min_confidence)

    def _trace(self, seeds: Mapping[CurveSearch, Curve]) -> dict[CurveSearch, Curve]:
        """Extend each seed along its line of text until it stops growing. Drop those that lose the text."""
        growing = dict(seeds)
        finished: dict[CurveSearch, Curve] = {}
        for step in range(_MAX_STEPS):
            longer = {search: curve.extended(_STEP) for search, curve in growing.items()}
            strips = {}
            for search, curve in longer.items():
                strip = curve.strip(search.frame.bgr, _SEARCHED_HEIGHT)
                strips[search] = DetectorInput(strip, _LINE_HEIGHT / curve.height, search.frame.budget)
            for search, text_map in map_values(self._detector.sliced_text_maps, strips).items():
                before = growing.pop(search)
                if after := _refit(longer[search], strips[search], text_map):
                    is_no_longer = after.length < before.length + after.height / 2
                    has_stopped = is_no_longer and (step or after.is_straight)
                    (finished if has_stopped else growing)[search] = after
        return finished | growing

    def _read_curves(self, curves: Mapping[CurveSearch, Curve]) -> dict[CurveSearch, Line]:
        """Straighten and read each curve. A poor reading is retried with upright letters, then taller."""
        pending = {search: curve.extended(0.5) for search, curve in curves.items()}
        tries: dict[CurveSearch, list[Line]] = {search: [] for search in curves}
        for heights, upright in ((1, False), (1.1, True), (1.35, False)):
            boxes = {}
            for search, curve in pending.items():
                strip = curve.strip(search.frame.bgr, heights, upright)
                corners = box_corners((0, 0, curve.length, len(strip)))
                boxes[search] = TextBox(strip, corners, search.frame.budget)
            for search, line in map_values(self._recogniser.read_lines, boxes).items():
                curve, (strip, corners, _) = pending[search], boxes[search]
                if mean_confidence(line) < self._min_confidence:
                    # The ends of a ring meet, so a box from end to end would have no length.
                    line = (Word("", slice_box(corners, 0.25, 0.75), 0.0),)
                tries[search].append(tuple(curve.place_word(word, len(strip), upright) for word in line))
                if mean_confidence(line) >= _SURE_CONFIDENCE or curve.is_straight:
                    del pending[search]
        return {search: max(lines, key=line_quality) for search, lines in tries.items()}


def _refit(curve: Curve, strip: DetectorInput, text_map: np.ndarray) -> Curve | None:
    """Fit a new curve to the text in the text map of a curve's strip. Give None if there is too little."""
    if (centre := trace_centre_line(text_map, _LINE_HEIGHT, _STEP)) is None:
        return None
    columns, rows, height = centre
    points = curve.at((columns + 0.5) / strip.scale, (rows + 0.5) / strip.scale - len(strip.bgr) / 2)
    fitted = Curve.through(points, height / strip.scale)
    return fitted if fitted.length >= _MIN_SEED_LENGTH * fitted.height else None


def _may_be_curved(line: Line, picture_side: int) -> bool:
    """Say whether a line is large and yet poorly read, as a straight box over a curved line is."""
    length, height = sum(word.length for word in line), line[0].height
    is_large = length >= max(_MIN_LENGTH_SHARE * picture_side, 1.5 * height)
    is_large &= height >= max(_MIN_HEIGHT_SHARE * picture_side, _MIN_BOX_HEIGHT)
    return is_large and mean_confidence(line) < POOR_CONFIDENCE


def _is_boxed(curve: Curve, lines: Sequence[Line]) -> bool:
    """Say whether a curve lies within the boxes of lines that are not much higher than itself."""
    tight = [line for line in lines if line[0].height < _LOOSE_BOX_HEIGHT * curve.height]
    return _share_inside(curve, _outlines(tight)) > 0.9


def _lies_on(line: Line, curve: Curve) -> bool:
    """Say whether a line is a piece of the curve, or a poor reading of a box around much of it."""
    if curve.covers(np.array([complex(*np.mean(word.corners, axis=0)) for word in line])) >= 0.5:
        return True
    return mean_confidence(line) < _SURE_CONFIDENCE and _share_inside(curve, _outlines([line])) > 0.3


def _outlines(lines: Sequence[Line], min_letters: int = 0) -> list[np.ndarray]:
    """Give the corners of each word of the lines that has at least this many letters."""
    return [np.array(word.corners) for line in lines for word in line if len(word.text) >= min_letters]


def _share_inside(curve: Curve, outlines: Sequence[np.ndarray]) -> float:
    """Give the share of a curve's length that lies inside any of the polygons."""
    boxes = [outline.astype(np.float32) for outline in outlines]
    sample = curve.points[:: max(1, curve.length // 24)]
    inside = (
        any(cv2.pointPolygonTest(box, (xy.real, xy.imag), False) >= 0 for box in boxes) for xy in sample
    )
    return sum(inside) / len(sample)


def _empty_line_across(bend: np.ndarray) -> Line:
    """Make a line with no text, and of ordinary shape, across the middle of a bend's box."""
    first, second, third, _ = (complex(*corner) for corner in bend)
    middle, run = (first + third) / 2, max(second - first, third - second, key=abs)
    corners = (middle + run * part for part in (-0.5 - 0.06j, 0.5 - 0.06j, 0.5 + 0.06j, -0.5 + 0.06j))
    return (Word("", corners_of((xy.real, xy.imag) for xy in corners), 0.0),)
