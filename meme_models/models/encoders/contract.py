"""What a picture encoder and a text encoder must offer. Gradients pass through both."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

# The tuned text encoder has an output for each of up to this many sets of sentences.
HATE_LOGITS = 3
# SigLIP's own scale, near enough: one prompt takes most of the share unless several fit.
_PROMPT_SHARPNESS = 100


def to_pixels(images: Sequence[Image.Image]) -> Tensor:
    """Pictures of one size as N x 3 x H x W, from 0 to 1."""
    return torch.from_numpy(np.stack([np.asarray(image) for image in images])).permute(0, 3, 1, 2) / 255


def prompt_shares(pictures: Tensor, prompts: Tensor) -> Tensor:
    """How much each picture looks like each prompt. A row adds up to 1."""
    return (_PROMPT_SHARPNESS * pictures.float() @ prompts.float().T).softmax(dim=1)


class PictureEncoder(nn.Module, ABC):
    """`blocks` has the names and widths of its features, in the order of their columns."""

    blocks: dict[str, int]

    @abstractmethod
    def forward(self, pixels: Tensor) -> Tensor:
        """A row of features for each picture of `to_pixels`."""


class TextEncoder(nn.Module, ABC):
    """`blocks` is as for pictures."""

    blocks: dict[str, int]

    @abstractmethod
    def tokens(self, text: str) -> list[int]:
        """Token ids with no start or end mark."""

    @abstractmethod
    def forward(self, captions: Sequence[list[int]], pictures: Tensor) -> Tensor:
        """A row of features for each caption's `tokens`, of any length, none included.

        Most encoders pay no heed to `pictures`, the features of each caption's picture.
        """


def padded(rows: Sequence[list[int]], pad: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Token ids of one length, and the mask of the real ones."""
    lengths = torch.tensor([len(row) for row in rows])
    ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=pad)
    return ids.to(device), (torch.arange(ids.shape[1]) < lengths[:, None]).long().to(device)


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
