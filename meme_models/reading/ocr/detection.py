"""Find lines of text: a first pass at low resolution, and closer ones only where they may find more."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from meme_models.reading.ocr.batching import OcrBudget, OcrFrame, batched, in_parallel, map_batched
from meme_models.reading.ocr.boxes import Detections, find_boxes
from meme_models.reading.ocr.crops import covered_share
from meme_models.reading.ocr.small_print import SMALL_PRINT_HEIGHT, SmallPrintSearch
from meme_models.reading.ocr_networks import DetectionNetwork
from meme_models.reading.pixels import resize
from meme_models.runtime.threads import parallel_map

# In the detector's pixels.
_FIRST_PASS_SIDE, _BEST_LINE_HEIGHT, _SLICE_WIDTH = 352, 32, 64
_MAX_PIXELS = 5_000_000
_SURE_BOX_SCORE = 0.65


class DetectorInput(NamedTuple):
    """An image, the factor to resize it by for the network, and the budget that pays for it."""

    bgr: np.ndarray
    scale: float
    budget: OcrBudget


@dataclass(eq=False)
class _Band:
    """A frame's rows from `top` on, and what was found there. Bands overlap, but their `own_rows` do not."""

    bgr: np.ndarray
    budget: OcrBudget
    top: int = 0
    own_rows: tuple[float, float] = (-math.inf, math.inf)
    boxes: list[np.ndarray] = field(default_factory=list)
    bends: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self) -> None:
        short, long = sorted(self.bgr.shape[:2])
        self._max_scale = min(1.5, math.sqrt(_MAX_PIXELS / (short * long)))
        # Past 3:2, keep the short side, or a tall screenshot's text would shrink to nothing.
        self.scale = min(_FIRST_PASS_SIDE / math.sqrt(short * min(long, 1.5 * short)), self._max_scale)

    def try_zoom_in(self) -> bool:
        """Raise `scale` if the boxes are tiny or missing and the band has more detail. Say whether it did."""
        heights = [math.dist(box[0], box[3]) * self.scale for box in self.boxes]
        limit = min(self._max_scale, 1)
        if self.scale >= 0.75 * limit or (heights and np.median(heights) >= SMALL_PRINT_HEIGHT):
            return False
        self.scale = min(2.2 * self.scale, limit)
        return True

    def keep_own(self, boxes: list[np.ndarray]) -> list[np.ndarray]:
        """Move boxes to the frame's coordinates, and keep those whose centres lie in `own_rows`."""
        moved = (box + np.array([0, self.top]) for box in boxes)
        return [box for box in moved if self.own_rows[0] <= box[:, 1].mean() < self.own_rows[1]]


class Detector:
    """The detection stages, each of which runs on the inputs of many memes at once."""

    def __init__(self) -> None:
        self._network = DetectionNetwork()

    def find_lines(self, frames: Sequence[OcrFrame]) -> list[tuple[list[np.ndarray], list[np.ndarray]]]:
        """Give each frame's boxes around straight lines, and its boxes around text that may be curved."""
        bands_by_frame = list(map(_split_into_bands, frames))
        bands = [band for group in bands_by_frame for band in group]
        self._search(bands)
        self._search([band for band in bands if band.try_zoom_in()])
        map_batched(self._add_small_print, [band for band in bands if band.scale < 0.75])
        return [
            (
                [box for band in group for box in band.keep_own(band.boxes)],
                [bend for band in group for bend in band.keep_own(band.bends)],
            )
            for group in bands_by_frame
        ]

    async def search_box(self, frame: OcrFrame, box: np.ndarray) -> list[tuple[np.ndarray, bool]]:
        """Detect again within a box, zoomed in. Give the boxes found, and whether each is surely text."""
        height = math.dist(box[0], box[3])
        origin = np.maximum(0, box.min(axis=0) - height).astype(int)
        (left, top), (right, bottom) = origin, (box.max(axis=0) + height).astype(int)
        crop = frame.bgr[top:bottom, left:right]
        # A loose box may hold text that is far lower than itself.
        scale = max(_BEST_LINE_HEIGHT / height, min(1, _FIRST_PASS_SIDE / max(crop.shape)))
        [found] = await batched(self._detect, DetectorInput(crop, scale, frame.budget))
        scored = [*zip(found.boxes, found.scores, strict=True), *((bend, 1) for bend in found.bends)]
        moved = ((inner + origin, score >= _SURE_BOX_SCORE) for inner, score in scored)
        return [(inner, is_text) for inner, is_text in moved if covered_share(inner, [box]) > 0.5]

    async def sliced_text_map(self, bgr: np.ndarray, scale: float, budget: OcrBudget) -> np.ndarray:
        """Give an image's text map, blended from narrow overlapping slices that the network sees apart."""
        step = _SLICE_WIDTH // 2
        height, width = (max(1, round(side * scale)) for side in bgr.shape[:2])
        margins = 0, -height % 32, step // 2, step // 2 + -width % step
        padded = cv2.copyMakeBorder(resize(bgr, width, height), *margins, cv2.BORDER_REPLICATE)
        canvas = np.zeros(padded.shape[:2], np.float32)
        lefts = range(0, padded.shape[1] - step, step) if budget.try_spend(2 * canvas.size) else ()
        slice_maps = await batched(self._network, *(padded[:, left : left + _SLICE_WIDTH] for left in lefts))
        for left, slice_map in zip(lefts, slice_maps, strict=True):
            canvas[:, left : left + _SLICE_WIDTH] += slice_map * np.hanning(_SLICE_WIDTH)
        return canvas[:height, step // 2 :][:, :width]

    def _search(self, bands: Sequence[_Band]) -> None:
        """Run the detector on each band at its scale, replacing its boxes and adding to its bends."""
        inputs = [DetectorInput(band.bgr, band.scale, band.budget) for band in bands]
        for band, found in zip(bands, self._detect(inputs), strict=True):
            band.boxes = found.boxes
            band.bends += found.bends

    async def _add_small_print(self, band: _Band) -> None:
        """Add to a band's boxes the lines that were too small to detect at its scale."""
        search = await in_parallel(SmallPrintSearch, band.bgr, band.boxes, band.scale)
        regions: list[Sequence[int]] = []
        if search.strips and band.budget.try_spend((sheet := search.sample_sheet())[..., 0].size):
            regions = search.regions(*await batched(self._network, sheet))
        crops = (band.bgr[top:, left:][:height, :width] for left, top, width, height in regions)
        found = await batched(self._detect, *(DetectorInput(crop, 1, band.budget) for crop in crops))
        placed = zip(regions, found, strict=True)
        band.boxes = search.merge(box + np.array(region[:2]) for region, own in placed for box in own.boxes)

    def _detect(self, inputs: Sequence[DetectorInput]) -> list[Detections]:
        """Resize each input, run the network, and box the text. Nothing is found in one past its budget."""
        images = {}
        for index, (bgr, scale, budget) in enumerate(inputs):
            height, width = (max(32, round(side * scale / 32) * 32) for side in bgr.shape[:2])
            if budget.try_spend(width * height):
                images[index] = resize(bgr, width, height)
        text_maps = dict(zip(images, self._network(list(images.values())), strict=True)) if images else {}

        def detections(index: int) -> Detections:
            if index not in text_maps:
                return Detections([], [], [])
            return find_boxes(text_maps[index], *inputs[index].bgr.shape[:2])

        return parallel_map(detections, range(len(inputs)))


def _split_into_bands(frame: OcrFrame) -> list[_Band]:
    """Cut a very tall frame, in which the detector loses lines, into overlapping bands. Others stay whole."""
    height, width = frame.bgr.shape[:2]
    if height <= 3 * width:
        return [_Band(frame.bgr, frame.budget)]
    step, bands = max(width, 400), []
    for start in range(0, height, step):
        top, stop = max(0, start - step // 4), start + step
        bands.append(_Band(frame.bgr[top : stop + step // 4], frame.budget, top, (start, stop)))
    return bands
