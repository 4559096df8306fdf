"""Read text that runs along an arc or a wave.

The detector was trained on straight boxes, so it misplaces a curved line that it sees whole. In narrow
slices the line is nearly straight, and it marks the true middle. A rough piece of a line, called a seed, is
traced to the line's ends, straightened and read.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from meme_models.reading.ocr.batching import OcrFrame, batched
from meme_models.reading.ocr.boxes import TEXT_THRESHOLD
from meme_models.reading.ocr.crops import bounding_rects, covered_share
from meme_models.reading.ocr.curves import Curve, curves_in, trace_centre_line
from meme_models.reading.ocr.detection import Detector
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


class CurvedTextReader:
    """The stage that finds and reads curved lines. Run `reread` on a batch of frames with `map_batched`."""

    def __init__(self, detector: Detector, recogniser: Recogniser, min_confidence: float) -> None:
        self._detector, self._recogniser, self._min_confidence = detector, recogniser, min_confidence

    async def reread(self, frame: OcrFrame, lines: list[Line], bends: list[np.ndarray]) -> list[Line]:
        """Give a frame's lines, with curved readings in place of the straight ones that they beat."""
        legible = [line for line in lines if mean_confidence(line) >= _FAIR_CONFIDENCE]
        regions = _suspect_regions(frame, lines, bends)
        seeds = [seed for region in regions for seed in await self._find_seeds(frame, region)]
        tried: list[Curve] = []
        for seed in seeds:
            if any(old.covers(seed.points) > 0.7 for old in tried) or _is_boxed(seed, legible):
                continue
            tried.append(seed)
            curve = await self._trace(frame, seed)
            if not curve or curve.length < _MIN_LINE_LENGTH * curve.height:
                continue
            tried.append(curve)
            if curve.is_straight and _is_boxed(curve, lines):
                continue
            line = await self._read_curve(frame, curve.extended(0.5))
            rivals = [old for old in lines if _lies_on(old, curve)]
            if not rivals or self._evidence(line) > sum(map(self._evidence, rivals)):
                lines = [*(old for old in lines if old not in rivals), line]
        # A short bend, or one in which the slices show nothing, was a mark of the picture.
        return lines + [
            _empty_line_across(bend)
            for bend in bends
            if np.ptp(bend, axis=0).max() >= _MIN_LENGTH_SHARE * min(frame.image.size)
            and any(_share_inside(seed, [bend]) > 0.3 for seed in seeds)
            and covered_share(bend, _outlines(lines, min_letters=2)) <= 0.05
        ]

    def _evidence(self, line: Line) -> float:
        """Weigh a reading against rivals: its letter count, times how far it is above illegible."""
        return letter_count(line) * max(0, line_quality(line) - self._min_confidence)

    async def _find_seeds(self, frame: OcrFrame, region: Sequence[int]) -> list[Curve]:
        """Trace rough pieces of lines in a rectangle of the frame, and give the longest."""
        (left, top, width, height), side = region, min(frame.image.size)
        scale = min(1.5, _REGION_SIDE / min(max(width, height), 1.5 * side))
        crop = frame.bgr[top:, left:][:height, :width]
        text_map = await self._detector.sliced_text_map(crop, scale, frame.budget)
        # Lines that run close together merge at a low threshold, and faint ones break up at a high one.
        curves = [*curves_in(text_map > _SURE_TEXT_THRESHOLD), *curves_in(text_map > TEXT_THRESHOLD)]
        min_length = _MIN_SEED_SHARE * side * scale
        curves = [one for one in curves if one.length >= max(min_length, _MIN_SEED_LENGTH * one.height)]
        longest = sorted(curves, key=lambda one: -one.length)[:_MAX_SEEDS]
        return [Curve.through(one.points / scale + complex(left, top), one.height / scale) for one in longest]

    async def _trace(self, frame: OcrFrame, curve: Curve) -> Curve | None:
        """Extend a seed along its line of text until it stops growing. Give None if it loses the text."""
        for step in range(_MAX_STEPS):
            before, longer, scale = curve, curve.extended(_STEP), _LINE_HEIGHT / curve.height
            strip = longer.strip(frame.bgr, _SEARCHED_HEIGHT)
            text_map = await self._detector.sliced_text_map(strip, scale, frame.budget)
            if (centre := trace_centre_line(text_map, _LINE_HEIGHT, _STEP)) is None:
                return None
            columns, rows, height = centre
            points = longer.at((columns + 0.5) / scale, (rows + 0.5) / scale - len(strip) / 2)
            curve = Curve.through(points, height / scale)
            if curve.length < _MIN_SEED_LENGTH * curve.height:
                return None
            if curve.length < before.length + curve.height / 2 and (step or curve.is_straight):
                break
        return curve

    async def _read_curve(self, frame: OcrFrame, curve: Curve) -> Line:
        """Straighten and read a curve. A poor reading is retried with upright letters, then taller."""
        tries = []
        for heights, upright in ((1, False), (1.1, True), (1.35, False)):
            strip = curve.strip(frame.bgr, heights, upright)
            corners = box_corners((0, 0, curve.length, len(strip)))
            [line] = await batched(self._recogniser.read_lines, TextBox(strip, corners, frame.budget))
            if mean_confidence(line) < self._min_confidence:
                # The ends of a ring meet, so a box from end to end would have no length.
                line = (Word("", slice_box(corners, 0.25, 0.75), 0.0),)
            tries.append(tuple(curve.place_word(word, len(strip), upright) for word in line))
            if mean_confidence(line) >= _SURE_CONFIDENCE or curve.is_straight:
                break
        return max(tries, key=line_quality)


def _suspect_regions(frame: OcrFrame, lines: list[Line], bends: list[np.ndarray]) -> list[Sequence[int]]:
    """Give a rectangle around each area with bends or with large, poorly read lines."""
    side = min(frame.image.size)
    # An earlier frame has shown these to be straight.
    cached = [line for _, _, line in frame.line_cache]
    poor = [line for line in lines if _may_be_curved(line, side) and line not in cached]
    if not (outlines := [*bends, *(np.reshape(bounds(line), (2, 2)) for line in poor)]):
        return []
    mask = np.zeros(frame.bgr.shape[:2], np.uint8)
    for points in outlines:
        start, end = points.min(axis=0) - _MARGIN * side, points.max(axis=0) + _MARGIN * side
        cv2.rectangle(mask, start.astype(int).tolist(), end.astype(int).tolist(), 1, -1)
    return bounding_rects(mask)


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
