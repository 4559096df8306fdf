"""Find lines of text with PP-OCRv6's detector: a small first look, and a close one only where it may pay."""

import math

import cv2
import numpy as np
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from meme_models.reading.effort import Effort
from meme_models.reading.engines.networks import Network, resized
from meme_models.reading.engines.small_print import Strip, likely_strips

_FIRST_LOOK_SIDE = 352
# In the detector's pixels. Lower print may be missed.
_SMALL_PRINT = 12
_MAX_PIXELS = 5_000_000
_SAMPLE_WIDTH, _SAMPLE_HEIGHT = 64, 32
# One sample for this many pixels of the picture, so that a texture cannot take the whole budget.
_PIXELS_A_SAMPLE = 20_000


class Detector:
    def __init__(self) -> None:
        self._network = Network("PP-OCRv6_det_small.onnx")
        self._to_boxes = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)

    def lines(self, bgr: np.ndarray, effort: Effort) -> list[np.ndarray]:
        """The detector loses lines in a very tall picture, so that is searched in overlapping bands."""
        height, width = bgr.shape[:2]
        if height <= 3 * width:
            return self._lines(bgr, effort)
        step = max(width, 400)
        boxes = []
        for start in range(0, height, step):
            top = max(0, start - step // 4)
            found = [
                box + np.array([0, top]) for box in self._lines(bgr[top : start + step + step // 4], effort)
            ]
            boxes += [box for box in found if start <= box[:, 1].mean() < start + step]
        return boxes

    def _lines(self, bgr: np.ndarray, effort: Effort) -> list[np.ndarray]:
        short, long = sorted(bgr.shape[:2])
        # Past 3:2, keep the short side, or a tall screenshot's text would shrink to nothing.
        scale = _FIRST_LOOK_SIDE / math.sqrt(short * min(long, 1.5 * short))
        most = min(1.5, math.sqrt(_MAX_PIXELS / (short * long)))
        scale = min(scale, most)
        boxes = self._detect(bgr, scale, effort)
        heights = [math.dist(box[0], box[3]) * scale for box in boxes]
        if scale < 0.75 * min(most, 1) and (not heights or np.median(heights) < _SMALL_PRINT):
            scale = min(2.2 * scale, most, 1)
            boxes = self._detect(bgr, scale, effort)
        return (
            self._with_small_print(bgr, boxes, round(_SMALL_PRINT / scale), effort) if scale < 0.75 else boxes
        )

    def _with_small_print(
        self, bgr: np.ndarray, boxes: list[np.ndarray], tallest: int, effort: Effort
    ) -> list[np.ndarray]:
        # A face taken for one huge letter must not hide the print that crosses it, and the boxes of print
        # that was barely seen are too rough to read.
        least = tallest if tallest > 2 * _SMALL_PRINT else 0
        rough = [box for box in boxes if not _is_line(box, least)]
        boxes = [box for box in boxes if _is_line(box, least)]
        strips = likely_strips(bgr, boxes, tallest)[: bgr.shape[0] * bgr.shape[1] // _PIXELS_A_SAMPLE]
        for left, top, right, bottom in _surroundings(self._lettered(bgr, strips, effort), bgr.shape):
            for found in self._detect(bgr[top:bottom, left:right], 1, effort):
                box = found + np.array([left, top])
                if _covered(box, boxes) < 0.6:
                    boxes = [*(known for known in boxes if _covered(known, [box]) < 0.6), box]
        return boxes + [box for box in rough if _covered(box, boxes) < 0.3 or not _is_line(box, 0)]

    def _lettered(self, bgr: np.ndarray, strips: list[Strip], effort: Effort) -> list[Strip]:
        """The detector is shown a sample from the middle of each strip, all on one sheet."""
        if not strips or not effort.affords(len(strips) * _SAMPLE_WIDTH * _SAMPLE_HEIGHT):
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

    def _detect(self, bgr: np.ndarray, scale: float, effort: Effort) -> list[np.ndarray]:
        height, width = (max(32, round(side * scale / 32) * 32) for side in bgr.shape[:2])
        if not effort.affords(width * height):
            return []
        return list(self._to_boxes(self._network(resized(bgr, width, height)), bgr.shape[:2])[0])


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


def _covered(box: np.ndarray, others: list[np.ndarray]) -> float:
    """The share of the box that lies under the others."""
    ours = box.astype(np.float32)
    under = sum(max(0, cv2.intersectConvexConvex(ours, other.astype(np.float32))[0]) for other in others)
    return under / max(1, cv2.contourArea(ours))
