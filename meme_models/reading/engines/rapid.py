"""RapidOCR's PP-OCRv6 networks, run without its pipeline.

The pipeline pads each line to the widest in its batch, which wastes time and makes a line's reading
depend on its neighbours, and it drops the lines that it cannot read, which a verdict must know of.
"""

import math
from importlib.resources import files
from itertools import pairwise

import cv2
import numpy as np
import onnxruntime
from PIL import Image
from rapidocr.ch_ppocr_det.utils import DBPostProcess

from meme_models.device import gpu_allowed
from meme_models.reading.spacing import word_starts
from meme_models.reading.words import Corners, Line, Word, along, corners_of

_DETECTION_SIDE = 352
_SMALL_PRINT = 12
_MAX_DETECTION_PIXELS = 5_000_000
_LINE_HEIGHT = 48
_MAX_LINE_WIDTH = 4000


def _session(name: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    # Memes are read side by side, a core each, which is faster than sharing cores within one.
    options.intra_op_num_threads = 1
    # Both keep memory for each new input size, and nearly every meme and line is a new size.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    path = files("rapidocr") / "models" / name
    providers: list[str | tuple[str, dict[str, str]]] = ["CPUExecutionProvider"]
    if gpu_allowed() and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        # By default every new input size would be benchmarked first.
        providers.insert(0, ("CUDAExecutionProvider", {"cudnn_conv_algo_search": "HEURISTIC"}))
    return onnxruntime.InferenceSession(str(path), options, providers=providers)


def _run(session: onnxruntime.InferenceSession, bgr: np.ndarray) -> np.ndarray:
    scaled = bgr.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 127.5 - 1
    return session.run(None, {"x": scaled})[0]


def _resize(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks = height < pixels.shape[0]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)


class RapidEngine:
    legible_from = 0.7

    def __init__(self) -> None:
        self._detector = _session("PP-OCRv6_det_small.onnx")
        self._recogniser = _session("PP-OCRv6_rec_small.onnx")
        self._to_boxes = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
        letters = self._recogniser.get_modelmeta().custom_metadata_map["character"].splitlines()
        self._alphabet = ["", *letters, " "]

    def read(self, image: Image.Image) -> list[Line]:
        bgr = np.ascontiguousarray(np.asarray(image)[:, :, ::-1])
        return [self._recognise(bgr, corners_of(box)) for box in self._find_in_bands(bgr)]

    def _find_in_bands(self, bgr: np.ndarray) -> list[np.ndarray]:
        """The detector loses lines in a very tall picture, so that is searched in overlapping bands."""
        height, width = bgr.shape[:2]
        if height <= 3 * width:
            return list(self._find_lines(bgr))
        step = max(width, 400)
        boxes = []
        for start in range(0, height, step):
            top = max(0, start - step // 4)
            found = [
                box + np.array([0, top]) for box in self._find_lines(bgr[top : start + step + step // 4])
            ]
            boxes += [box for box in found if start <= box[:, 1].mean() < start + step]
        return boxes

    def _find_lines(self, bgr: np.ndarray) -> np.ndarray:
        """Captions are large, so look at a small copy, and look closer only at small print."""
        short, long = sorted(bgr.shape[:2])
        # Past 3:2, keep the short side, or a tall screenshot's text would shrink to nothing.
        scale = _DETECTION_SIDE / math.sqrt(short * min(long, 1.5 * short))
        most = min(1.5, math.sqrt(_MAX_DETECTION_PIXELS / (short * long)))
        scale = min(scale, most)
        boxes = self._detect(bgr, scale)
        heights = [math.dist(box[0], box[3]) * scale for box in boxes]
        if scale < 0.75 * min(most, 1) and (not heights or np.median(heights) < _SMALL_PRINT):
            return self._detect(bgr, min(2.2 * scale, most, 1))
        return boxes

    def _detect(self, bgr: np.ndarray, scale: float) -> np.ndarray:
        height, width = (max(32, round(side * scale / 32) * 32) for side in bgr.shape[:2])
        return self._to_boxes(_run(self._detector, _resize(bgr, width, height)), bgr.shape[:2])[0]

    def _recognise(self, bgr: np.ndarray, corners: Corners) -> Line:
        if math.dist(corners[0], corners[3]) >= 2 * math.dist(corners[0], corners[1]):
            corners = (corners[1], corners[2], corners[3], corners[0])  # Sideways text.
        width, height = (max(1, round(math.dist(corners[0], corners[at]))) for at in (1, 3))
        upright = np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)
        straighten = cv2.getPerspectiveTransform(np.array(corners, np.float32), upright)
        crop = cv2.warpPerspective(bgr, straighten, (width, height), borderMode=cv2.BORDER_REPLICATE)
        columns = min(max(round(_LINE_HEIGHT * width / height / 8) * 8, 16), _MAX_LINE_WIDTH)
        return self._words(_run(self._recogniser, _resize(crop, columns, _LINE_HEIGHT))[0], corners)

    def _words(self, chances: np.ndarray, corners: Corners) -> Line:
        """CTC decoding that keeps each letter's place. `chances` is steps along the line by letters."""
        best, space = chances.argmax(axis=1), len(self._alphabet) - 1
        steps = np.flatnonzero((best != 0) & (best != space) & (np.diff(best, prepend=0) != 0))
        if not len(steps):
            return (Word("", corners, 0.0),)
        letters = [self._alphabet[letter] for letter in best[steps]]
        spaces = [chances[left + 1 : right, space].max(initial=0) for left, right in pairwise(steps)]
        starts = word_starts(letters, spaces)
        words = np.split(steps, starts)
        seams = [int(steps[at - 1] + steps[at] + 1) / 2 / len(best) for at in starts]
        return tuple(
            Word(
                "".join("".join(self._alphabet[letter] for letter in best[word]).split()),
                along(corners, start, end),
                float(chances[word, best[word]].mean()),
            )
            for word, start, end in zip(words, [0.0, *seams], [*seams, 1.0], strict=True)
        )
