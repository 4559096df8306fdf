"""The ONNX networks that come in RapidOCR's package."""

from importlib.resources import files

import cv2
import numpy as np

from meme_models.runtime.onnx_session import OnnxSession


class Network:
    def __init__(self, name: str) -> None:
        self._session = OnnxSession(str(files("rapidocr") / "models" / name), may_use_gpu=True)
        self.metadata = self._session.metadata

    def __call__(self, bgr: np.ndarray) -> np.ndarray:
        scaled = bgr.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 127.5 - 1
        return self._session(x=scaled)


def resized(pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    shrinks = height < pixels.shape[0]
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
