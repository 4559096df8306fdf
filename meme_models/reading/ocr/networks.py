"""PP-OCRv6's two networks, from RapidOCR's package. Each is called with a list of BGR images of any size."""

from collections.abc import Sequence
from importlib.resources import files

import numpy as np

from meme_models.runtime.onnx_session import OnnxSession
from meme_models.runtime.threads import parallel_map, raise_if_cancelled


class DetectionNetwork:
    def __init__(self) -> None:
        self._session = _open("PP-OCRv6_det_small.onnx")

    def __call__(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Give each image's text map: the probability that each pixel is text. Sides are multiples of 32."""
        return parallel_map(lambda image: _run(self._session, image)[0], images)


class RecognitionNetwork:
    def __init__(self) -> None:
        self._session = _open("PP-OCRv6_rec_small.onnx")
        self._alphabet = ["", *self._session.metadata["character"].splitlines(), " "]
        self._raised_dot = self._alphabet.index("\N{MIDDLE DOT}")

    def __call__(self, images: Sequence[np.ndarray]) -> list[tuple[np.ndarray, list[str]]]:
        """Give the character probabilities along each line's image, 48 pixels high, and their alphabet.

        A row is a time step and a column is a character, from CTC's blank to the space.
        """
        return parallel_map(lambda image: self._likely_characters(_run(self._session, image)), images)

    def _likely_characters(self, probabilities: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Drop the characters that are unlikely at every step. The whole alphabet takes megabytes a line."""
        # Outlines that meet between two words are read as a raised dot.
        probabilities[:, -1] += probabilities[:, self._raised_dot]
        probabilities[:, self._raised_dot] = 0
        is_kept = probabilities.max(axis=0) >= 1 / len(self._alphabet)
        is_kept[[0, -1]] = True
        kept = np.flatnonzero(is_kept)
        return probabilities[:, kept], [self._alphabet[index] for index in kept]


def _open(name: str) -> OnnxSession:
    """Load one of the ONNX files that come with RapidOCR."""
    return OnnxSession(str(files("rapidocr") / "models" / name), may_use_gpu=True)


def _run(session: OnnxSession, bgr: np.ndarray) -> np.ndarray:
    """Run a network on one image. In a batch it would need padding, which changes the result."""
    raise_if_cancelled()
    return session(x=bgr.transpose(2, 0, 1)[None].astype(np.float32, order="C") / 127.5 - 1)[0]
