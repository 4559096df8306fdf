"""How a hate encoder takes a caption: made plain, and a window of tokens at a time."""

from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from meme_models.models.encoders.contract import HATE_LOGITS, TextEncoder
from meme_models.reading.language.plain_text import plain_caption
from meme_models.runtime.threads import batches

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
