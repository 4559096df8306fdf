"""What a picture encoder and a text encoder must offer. Gradients pass through both."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from meme_models.reading.language.detection import spelling_language
from meme_models.reading.language.plain_text import plain_caption
from meme_models.runtime.threads import batches

# The tuned text encoder has an output for each of up to this many sets of sentences.
HATE_LOGITS = 3
# SigLIP's own scale, near enough: one prompt takes most of the share unless several fit.
_PROMPT_SHARPNESS = 100
# In tokens.
WINDOW, _STRIDE = 62, 42
_WINDOWS_PER_BATCH = 32


def to_pixels(images: Sequence[Image.Image], like: Tensor | None = None) -> Tensor:
    """Stack pictures of one size as N x 3 x H x W, from 0 to 1, with the device and type of `like`."""
    levels = torch.from_numpy(np.stack([np.asarray(image) for image in images])).permute(0, 3, 1, 2)
    return levels / 255 if like is None else (levels.to(like.device) / 255).to(like.dtype)


def prompt_shares(pictures: Tensor, prompts: Tensor) -> Tensor:
    """Give the softmax of each picture's similarity to each prompt."""
    return (_PROMPT_SHARPNESS * pictures.float() @ prompts.float().T).softmax(dim=1)


class PictureEncoder(nn.Module, ABC):
    """Encodes pictures. `blocks` has the names and widths of its features, in the order of their columns."""

    blocks: dict[str, int]

    @abstractmethod
    def forward(self, pixels: Tensor) -> Tensor:
        """Give a row of features for each picture of `to_pixels`."""


class TextEncoder(nn.Module, ABC):
    """Encodes captions. `blocks` has the names and widths of its features, in the order of their columns."""

    blocks: dict[str, int]

    @abstractmethod
    def tokens(self, text: str) -> list[int]:
        """Tokenise a caption, with no special tokens."""

    @abstractmethod
    def forward(self, captions: Sequence[list[int]], pictures: Tensor) -> Tensor:
        """Give a row of features for each caption's `tokens`, which may be many or none.

        Most encoders pay no heed to `pictures`, the features of each caption's picture.
        """


def padded(rows: Sequence[list[int]], pad: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Pad rows of token ids to one length, and give them with their attention mask."""
    lengths = torch.tensor([len(row) for row in rows])
    ids = nn.utils.rnn.pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=pad)
    return ids.to(device), (torch.arange(ids.shape[1]) < lengths[:, None]).long().to(device)


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    """Make a linear layer whose weights and bias are zero."""
    layer = nn.Linear(inputs, outputs)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Windowed(TextEncoder):
    """A text encoder that normalises a caption, and takes a window of its tokens at a time."""

    is_multilingual = False

    @abstractmethod
    def plain_tokens(self, text: str) -> list[int]:
        """Tokenise a caption that `plain_caption` has normalised."""

    @abstractmethod
    def scenes(self, pictures: Tensor) -> Tensor:
        """Turn picture features into what `features` takes of each picture."""

    @abstractmethod
    def features(self, captions: Sequence[list[int]], scenes: Tensor) -> Tensor:
        """Encode captions that each fit a window."""

    def tokens(self, text: str) -> list[int]:
        plain = plain_caption(text, spelling_language(text)) if self.is_multilingual else plain_caption(text)
        # JSON and a shell can both hand over half of a character, which a tokenizer refuses.
        return self.plain_tokens(plain.encode(errors="replace").decode())

    def forward(self, captions: Sequence[list[int]], pictures: Tensor) -> Tensor:
        """Encode each caption by its most hateful window, so padding cannot bury a sentence."""
        scenes = self.scenes(pictures)
        return self.features(list(map(self._worst_window, captions, scenes)), scenes)

    @torch.no_grad()
    def _worst_window(self, tokens: list[int], scene: Tensor) -> list[int]:
        """Pick the window of a long caption's tokens with the highest hate logits."""
        if len(tokens) <= WINDOW:
            return tokens
        last = len(tokens) - WINDOW
        windows = [tokens[start : start + WINDOW] for start in (*range(0, last, _STRIDE), last)]
        groups = batches(windows, _WINDOWS_PER_BATCH)
        features = torch.cat([self.features(group, scene.expand(len(group), -1)) for group in groups])
        return windows[int(features[:, :HATE_LOGITS].mean(dim=1).argmax())]
