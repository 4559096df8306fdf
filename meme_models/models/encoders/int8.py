"""Encoders that run a converted network, and need no transformers. Each picture or caption goes alone."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor

from meme_models.models.encoders.base import PictureEncoder, Windowed
from meme_models.runtime.int8_cache import FACTS, NETWORK, TOKENIZER
from meme_models.runtime.onnx_session import OnnxSession
from meme_models.runtime.threads import raise_if_cancelled


class Int8Picture(PictureEncoder):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.blocks = json.loads((folder / FACTS).read_bytes())["blocks"]
        self._network = OnnxSession(folder / NETWORK)

    def forward(self, pixels: Tensor) -> Tensor:
        return torch.cat([_run(self._network, pixels=one.numpy()) for one in pixels.split(1)])


class Int8Text(Windowed):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        facts = json.loads((folder / FACTS).read_bytes())
        self.blocks, (self._start, self._end) = facts["blocks"], facts["marks"]
        self.is_multilingual = facts.get("is_multilingual", False)
        self._network = OnnxSession(folder / NETWORK)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.encode_special_tokens = True

    def plain_tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def scenes(self, pictures: Tensor) -> Tensor:
        return pictures

    def features(self, captions: Sequence[list[int]], scenes: Tensor) -> Tensor:
        ids = (np.array([[*self._start, *tokens, *self._end]], np.int64) for tokens in captions)
        pairs = zip(ids, scenes.split(1), strict=True)
        return torch.cat([_run(self._network, ids=row, picture=picture.numpy()) for row, picture in pairs])


def _run(network: OnnxSession, **inputs: np.ndarray) -> Tensor:
    raise_if_cancelled()
    return torch.from_numpy(network(**inputs))
