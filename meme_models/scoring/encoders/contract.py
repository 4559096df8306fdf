"""What a picture encoder and a text encoder must offer. Gradients pass through both."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

PICTURE_SIDE = 224
# The tuned text encoder has an output for each of up to this many sets of sentences.
HATE_LOGITS = 3


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    """Pictures of `PICTURE_SIDE` square as N x 3 x H x W, from 0 to 1."""
    return torch.from_numpy(np.stack([np.asarray(image) for image in images])).permute(0, 3, 1, 2) / 255


class PictureEncoder(nn.Module, ABC):
    @abstractmethod
    def forward(self, pixels: Tensor) -> Tensor:
        """A row of features for each picture of `to_pixels`."""


class TextEncoder(nn.Module, ABC):
    @abstractmethod
    def tokens(self, text: str) -> list[int]:
        """Token ids with no start or end mark."""

    @abstractmethod
    def forward(self, captions: Sequence[list[int]]) -> Tensor:
        """A row of features for each caption's `tokens`, of any length, none included."""


def padded(rows: Sequence[list[int]], pad: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Token ids of one length, and the mask of the real ones."""
    lengths = torch.tensor([len(row) for row in rows])
    ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=pad)
    return ids.to(device), (torch.arange(ids.shape[1]) < lengths[:, None]).long().to(device)
