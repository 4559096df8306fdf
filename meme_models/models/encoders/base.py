"""What a picture encoder and a text encoder must offer. Gradients pass through both."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from meme_models.reading.language.plain_text import plain_caption
from meme_models.runtime.threads import batches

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


WINDOW = 62
_STRIDE = 42
_WINDOWS_AT_ONCE = 32


class Windowed(TextEncoder):
    @abstractmethod
    def plain_tokens(self, text: str) -> list[int]:
        """Of a `plain_caption`."""

    @abstractmethod
    def scenes(self, pictures: Tensor) -> Tensor:
        """What `features` needs to know of each picture."""

    @abstractmethod
    def features(self, captions: Sequence[list[int]], scenes: Tensor) -> Tensor:
        """Of captions that fit a window."""

    def tokens(self, text: str) -> list[int]:
        # JSON and a shell can both hand over half of a character, which a tokenizer refuses.
        return self.plain_tokens(plain_caption(text).encode(errors="replace").decode())

    def forward(self, captions: Sequence[list[int]], pictures: Tensor) -> Tensor:
        """A long caption is judged by its most hateful stretch, so padding cannot bury a sentence."""
        scenes = self.scenes(pictures)
        return self.features(list(map(self._worst_window, captions, scenes)), scenes)

    @torch.no_grad()
    def _worst_window(self, tokens: list[int], scene: Tensor) -> list[int]:
        if len(tokens) <= WINDOW:
            return tokens
        last = len(tokens) - WINDOW
        windows = [tokens[start : start + WINDOW] for start in (*range(0, last, _STRIDE), last)]
        groups = batches(windows, _WINDOWS_AT_ONCE)
        features = torch.cat([self.features(group, scene.expand(len(group), -1)) for group in groups])
        return windows[int(features[:, :HATE_LOGITS].mean(dim=1).argmax())]
