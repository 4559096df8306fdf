"""Find lines of text with PP-OCRv6's detector: a small first look, and a close one only where it may pay."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from meme_models.reading.ocr.budget import OcrBudget
from meme_models.reading.ocr.curves import TEXT_FROM
from meme_models.reading.ocr.networks import Network, resized
from meme_models.reading.ocr.small_print import Strip, likely_strips

_FIRST_LOOK_SIDE = 352
# In the detector's pixels. Lower print may be missed.
_SMALL_PRINT = 12
_BEST_HEIGHT = 32
_SLICE_WIDTH = 64
# A bend is this long in the detector's pixels, and fills less than this share of the box around it.
_SHORTEST_BEND, _BENT_BELOW = 32, 0.66
_THIN = 5
_LEAST_CHANCE, _SURELY_PRINT = 0.5, 0.65
_MAX_PIXELS = 5_000_000
_SAMPLE_WIDTH, _SAMPLE_HEIGHT = 64, 32
# One sample for this many pixels of the picture, so that a texture cannot take the whole budget.
_PIXELS_A_SAMPLE = 20_000


class Detected(NamedTuple):
    """`boxes` hold straight lines. `bends` surround marks of text that no straight box fits."""

    boxes: list[np.ndarray]
    bends: list[np.ndarray]


class Detector:
    def __init__(self) -> None:
        self._network = Network("PP-OCRv6_det_small.onnx")
        self._to_boxes = DBPostProcess(box_thresh=_LEAST_CHANCE, unclip_ratio=1.6, use_dilation=True)

    def lines(self, bgr: np.ndarray, budget: OcrBudget) -> Detected:
        """The detector loses lines in a very tall picture, so that is searched in overlapping bands."""
        height, width = bgr.shape[:2]
        if height <= 3 * width:
            return self._lines(bgr, budget)
        step = max(width, 400)
        found = Detected([], [])
        for start in range(0, height, step):
            top = max(0, start - step // 4)
            in_band = self._lines(bgr[top : start + step + step // 4], budget)
            for kept, boxes in zip(found, in_band, strict=True):
                kept += [
                    box + np.array([0, top]) for box in boxes if 0 <= box[:, 1].mean() + top - start < step
                ]
        return found

    def close_look(
        self, bgr: np.ndarray, box: np.ndarray, budget: OcrBudget
    ) -> list[tuple[np.ndarray, bool]]:
        """Search one box again at the size that suits the network, and say which finds are surely print."""
        height = math.dist(box[0], box[3])
        corner = np.maximum(0, box.min(axis=0) - height).astype(int)
        (left, top), (right, bottom) = corner, (box.max(axis=0) + height).astype(int)
        crop = bgr[top:bottom, left:right]
        # A loose box may hold lettering that is far lower than itself.
        scale = max(_BEST_HEIGHT / height, min(1, _FIRST_LOOK_SIDE / max(crop.shape)))
        chances = self._chances(crop, scale, budget)
        found = zip(*self._to_boxes(chances, crop.shape[:2]), strict=True)
        finds = [(one, chance >= _SURELY_PRINT) for one, chance in found]
        finds += ((bend, True) for bend in _bends(chances[0, 0], crop.shape))
        return [(one + corner, is_print) for one, is_print in finds if covered(one + corner, [box]) > 0.5]

    def chances_by_slice(self, bgr: np.ndarray, scale: float, budget: OcrBudget) -> np.ndarray:
        """Map the chance of text at this scale, from overlapping slices that the network sees one by one."""
        height, width = (max(1, round(side * scale)) for side in bgr.shape[:2])
        step = _SLICE_WIDTH // 2
        margins = 0, -height % 32, step // 2, step // 2 + -width % step
        padded = cv2.copyMakeBorder(resized(bgr, width, height), *margins, cv2.BORDER_REPLICATE)
        chances = np.zeros(padded.shape[:2], np.float32)
        if budget.try_spend(2 * chances.size):
            for left in range(0, padded.shape[1] - step, step):
                seen = self._network(padded[:, left : left + _SLICE_WIDTH])[0, 0]
                chances[:, left : left + _SLICE_WIDTH] += seen * np.hanning(_SLICE_WIDTH)
        return chances[:height, step // 2 :][:, :width]

    def _lines(self, bgr: np.ndarray, budget: OcrBudget) -> Detected:
        short, long = sorted(bgr.shape[:2])
        # Past 3:2, keep the short side, or a tall screenshot's text would shrink to nothing.
        scale = _FIRST_LOOK_SIDE / math.sqrt(short * min(long, 1.5 * short))
        most = min(1.5, math.sqrt(_MAX_PIXELS / (short * long)))
        scale = min(scale, most)
        boxes, bends = self._detect(bgr, scale, budget)
        heights = [math.dist(box[0], box[3]) * scale for box in boxes]
        if scale < 0.75 * min(most, 1) and (not heights or np.median(heights) < _SMALL_PRINT):
            scale = min(2.2 * scale, most, 1)
            boxes, closer = self._detect(bgr, scale, budget)
            bends += closer
        if scale < 0.75:
            boxes = self._with_small_print(bgr, boxes, round(_SMALL_PRINT / scale), budget)
        return Detected(boxes, bends)

    def _with_small_print(
        self, bgr: np.ndarray, boxes: list[np.ndarray], tallest: int, budget: OcrBudget
    ) -> list[np.ndarray]:
        # A face taken for one huge letter must not hide the print that crosses it, and the boxes of print
        # that was barely seen are too rough to read.
        least = tallest if tallest > 2 * _SMALL_PRINT else 0
        rough = [box for box in boxes if not _is_line(box, least)]
        boxes = [box for box in boxes if _is_line(box, least)]
        strips = likely_strips(bgr, boxes, tallest)[: bgr.shape[0] * bgr.shape[1] // _PIXELS_A_SAMPLE]
        for left, top, right, bottom in _surroundings(self._lettered(bgr, strips, budget), bgr.shape):
            for found in self._detect(bgr[top:bottom, left:right], 1, budget).boxes:
                box = found + np.array([left, top])
                if covered(box, boxes) < 0.6:
                    boxes = [*(known for known in boxes if covered(known, [box]) < 0.6), box]
        return boxes + [box for box in rough if covered(box, boxes) < 0.3 or not _is_line(box, 0)]

    def _lettered(self, bgr: np.ndarray, strips: list[Strip], budget: OcrBudget) -> list[Strip]:
        """The detector is shown a sample from the middle of each strip, all on one sheet."""
        if not strips or not budget.try_spend(len(strips) * _SAMPLE_WIDTH * _SAMPLE_HEIGHT):
            return []
        samples = []
        for left, top, width, height in strips:
            zoom = max(1, height / 14)
            size = round(_SAMPLE_WIDTH * zoom), round(_SAMPLE_HEIGHT * zoom)
            sample = cv2.getRectSubPix(bgr, size, (left + width / 2, top + height / 2))
            samples.append(resized(sample, _SAMPLE_WIDTH, _SAMPLE_HEIGHT))
        chances = self._network(np.concatenate(samples)).reshape(len(strips), _SAMPLE_HEIGHT, -1)
        middles = chances[:, _SAMPLE_HEIGHT // 2 - 3 : _SAMPLE_HEIGHT // 2 + 3].max(axis=1).mean(axis=1)
        return [strip for strip, chance in zip(strips, middles, strict=True) if chance > 0.3]

    def _detect(self, bgr: np.ndarray, scale: float, budget: OcrBudget) -> Detected:
        chances = self._chances(bgr, scale, budget)
        return Detected(
            list(self._to_boxes(chances, bgr.shape[:2])[0]), list(_bends(chances[0, 0], bgr.shape))
        )

    def _chances(self, bgr: np.ndarray, scale: float, budget: OcrBudget) -> np.ndarray:
        height, width = (max(32, round(side * scale / 32) * 32) for side in bgr.shape[:2])
        if not budget.try_spend(width * height):
            return np.zeros((1, 1, 32, 32), np.float32)
        return self._network(resized(bgr, width, height))


def _bends(chances: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """Box each long mark that fills little of its box, in a picture of this shape. RapidOCR drops those."""
    zoom = np.array(shape[1::-1]) / chances.shape[::-1]
    count, labels, stats, _ = cv2.connectedComponentsWithStats((chances > TEXT_FROM).astype(np.uint8))
    for number in range(1, count):
        left, top, width, height, _ = stats[number]
        if max(width, height) >= _SHORTEST_BEND:
            window = np.s_[top : top + height, left : left + width]
            patch = chances[window] * (labels[window] == number)
            box = cv2.minAreaRect(cv2.findNonZero(patch))
            short, long = sorted(box[1])
            is_faint_line = long > _THIN * short and patch.sum() < _LEAST_CHANCE * short * long
            if is_faint_line or np.count_nonzero(patch) < _BENT_BELOW * short * long:
                yield (cv2.boxPoints(box) + np.array([left, top])) * zoom


def _surroundings(strips: list[Strip], shape: tuple[int, ...]) -> list[tuple[int, int, int, int]]:
    """Boxes that hold the strips' whole lines, since a strip may be a few words of one."""
    if not strips:
        return []
    mask = np.zeros(shape[:2], np.uint8)
    for left, top, width, height in strips:
        across, down = max(width, 10 * height), max(12, height)
        mask[max(0, top - down) : top + height + down, max(0, left - across) : left + width + across] = 1
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [(x, y, x + width, y + height) for x, y, width, height in map(cv2.boundingRect, outlines)]


def _is_line(box: np.ndarray, least_height: int) -> bool:
    short, long = sorted([math.dist(box[0], box[1]), math.dist(box[0], box[3])])
    return long >= 1.5 * short and short >= least_height


def covered(box: np.ndarray, others: list[np.ndarray]) -> float:
    """The share of the box that lies under the others."""
    ours = box.astype(np.float32)
    under = sum(max(0, cv2.intersectConvexConvex(ours, other.astype(np.float32))[0]) for other in others)
    return under / max(1, cv2.contourArea(ours))
