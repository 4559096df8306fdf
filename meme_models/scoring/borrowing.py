"""The CPU's encoders for a batch, which is worth asking ZeroGPU for."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from meme_models.models.model import Model
from meme_models.models.zerogpu import borrowed
from meme_models.scoring.cpu import CpuEncoders


class BorrowingEncoders(CpuEncoders):
    def features(self, views: Sequence[Image.Image], captions: Sequence[str]) -> tuple[Tensor, Tensor]:
        if on_gpu := borrowed(_features, self._model, views, captions):
            return torch.from_numpy(on_gpu[0]), torch.from_numpy(on_gpu[1])
        return super().features(views, captions)


def _features(model: Model, views: Sequence[Image.Image], captions: Sequence[str]) -> list[np.ndarray]:
    return [part.numpy() for part in model.encoders.features(views, captions)]
