"""PP-OCRv6's two networks, from RapidOCR's package. Each is called with a list of BGR images of any size.

On a CPU each image goes alone through ONNX Runtime. On a GPU they go through torch in padded batches.
"""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
from onnx import ModelProto

from meme_models.common.settings import settings
from meme_models.reading.ocr_networks.graph import load_graph
from meme_models.reading.ocr_networks.int8 import quantised
from meme_models.runtime.gpu import gpu
from meme_models.runtime.gpu_copy import GpuCopy
from meme_models.runtime.onnx_session import OnnxSession
from meme_models.runtime.threads import parallel_map, raise_if_cancelled

if TYPE_CHECKING:
    from torch import Tensor, nn

Output = TypeVar("Output")
Characters = tuple[np.ndarray, list[str]]

_LIKELY_CHARACTER = 0.01


class _OcrNetwork(ABC, Generic[Output]):
    """Runs the network in `file`. On a GPU, a batch's height and width are padded to multiples of `grid`."""

    file: str
    grid: tuple[int, int]

    def __init__(self, on_cpu: ModelProto) -> None:
        self._session = OnnxSession(on_cpu.SerializeToString())
        self._gpu_copy = GpuCopy("read words", self._in_torch)

    def __call__(self, images: Sequence[np.ndarray]) -> list[Output]:
        on_cpu = partial(parallel_map, self._run_alone)
        # Starting torch takes longer than reading a meme, and MPS would compile again for each new size.
        if "torch" in sys.modules and (device := gpu()) and device != "mps":
            return self._gpu_copy.run(device, self._run_padded, images, on_cpu)
        return on_cpu(images)

    @abstractmethod
    def _of_one(self, output: np.ndarray) -> Output:
        """Give an image's result from the network's output for it."""

    @abstractmethod
    def _of_batch(self, outputs: Tensor, images: Sequence[np.ndarray]) -> list[Output]:
        """Give each image's result from a padded batch's outputs, with one copy from the GPU."""

    def _run_alone(self, bgr: np.ndarray) -> Output:
        raise_if_cancelled()
        return self._of_one(self._session(pixels=bgr[None])[0])

    def _run_padded(self, network: nn.Module, images: Sequence[np.ndarray]) -> list[Output]:
        from meme_models.reading.ocr_networks.padded import padded_batches

        results: dict[int, Output] = {}
        for indices, pixels, sizes in padded_batches(images, self.grid):
            raise_if_cancelled()
            outputs = network(pixels, sizes)[: len(indices)]
            results.update(zip(indices, self._of_batch(outputs, [images[at] for at in indices]), strict=True))
        return [results[at] for at in range(len(images))]

    def _in_torch(self) -> nn.Module:
        from meme_models.reading.ocr_networks.padded import PaddedNetwork

        return PaddedNetwork(load_graph(self.file).graph)


class DetectionNetwork(_OcrNetwork[np.ndarray]):
    """Gives each image's text map: the probability that each pixel is text. Sides are multiples of 32."""

    file, grid = "PP-OCRv6_det_small.onnx", (128, 128)

    def __init__(self) -> None:
        # Its layers are too narrow to gain much from int8.
        super().__init__(load_graph(self.file))

    def _of_one(self, output: np.ndarray) -> np.ndarray:
        return output[0]

    def _of_batch(self, outputs: Tensor, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        pairs = zip(outputs[:, 0].cpu().numpy(), images, strict=True)
        return [text_map[: image.shape[0], : image.shape[1]].copy() for text_map, image in pairs]


class RecognitionNetwork(_OcrNetwork[Characters]):
    """Gives the character probabilities along each line's image, 48 pixels high, and their alphabet.

    A row is a step of 8 pixels and a column is a character, from CTC's blank to the space.
    """

    file, grid = "PP-OCRv6_rec_small.onnx", (48, 256)

    def __init__(self) -> None:
        model = load_graph(self.file)
        (characters,) = (entry.value for entry in model.metadata_props if entry.key == "character")
        self._alphabet = np.array(["", *characters.splitlines(), " "], object)
        is_always_kept = np.isin(self._alphabet, ["", "\N{MIDDLE DOT}", " "])
        self._least_kept = np.where(is_always_kept, 0, _LIKELY_CHARACTER).astype(np.float32)
        super().__init__(model if settings().full_precision else quantised(model))

    def _of_one(self, output: np.ndarray) -> Characters:
        kept = self._likely_columns(output.max(axis=0))
        return self._characters(output.take(kept, axis=1), kept)

    def _of_batch(self, outputs: Tensor, images: Sequence[np.ndarray]) -> list[Characters]:
        kept = self._likely_columns(outputs.amax(dim=(0, 1)).cpu().numpy())
        pairs = zip(outputs[:, :, kept.tolist()].cpu().numpy(), images, strict=True)
        return [self._characters(rows[: image.shape[1] // 8], kept) for rows, image in pairs]

    def _likely_columns(self, highest: np.ndarray) -> np.ndarray:
        """Choose the characters that are likely at some step. The whole alphabet takes megabytes a line."""
        return np.flatnonzero(highest >= self._least_kept)

    def _characters(self, probabilities: np.ndarray, columns: np.ndarray) -> Characters:
        alphabet = self._alphabet[columns].tolist()
        # Outlines that meet between two words are read as a raised dot.
        raised_dot = alphabet.index("\N{MIDDLE DOT}")
        probabilities[:, -1] += probabilities[:, raised_dot]
        probabilities[:, raised_dot] = 0
        return probabilities, alphabet
