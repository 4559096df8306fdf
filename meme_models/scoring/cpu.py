"""A model's encoders on the CPU.

For those that are not in int8: torch gives linear layers to MKL, which leaves AVX-512 unused on AMD
processors. oneDNN uses it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.overrides import TorchFunctionMode

from meme_models.models.model import Model
from meme_models.models.views import is_blank
from meme_models.runtime.threads import parallel_map
from meme_models.runtime.torch_threads import use_one_core
from meme_models.scoring.close_calls import close_calls, is_rounded

# oneDNN and torch's wrapper each keep code for 1,024 shapes, at half a megabyte each, and nearly every
# batch of captions is a new shape. Both read these on first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")


_ahead: ContextVar[tuple[Image.Image, Future[Tensor]] | None] = ContextVar("ahead", default=None)


class CpuEncoders:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._encoders = model.quick_encoders
        self._is_rounded = is_rounded(model.config.architecture, model.tuned)
        self._blank: dict[bytes, Tensor] = {}

    @contextmanager
    def encoding_ahead(self, view: Image.Image) -> Iterator[None]:
        """Start on a view on another core. Within the context, other views and captions get a core each."""
        with ThreadPoolExecutor(1, initializer=use_one_core) as other_core:
            token = _ahead.set((view, other_core.submit(self._picture_features, [view])))
            try:
                yield
            finally:
                _ahead.reset(token)

    def picture_features(self, views: Sequence[Image.Image]) -> Tensor:
        """Encode each distinct view once. The features of the blank view are kept between calls."""
        keys, ahead = [view.tobytes() for view in views], _ahead.get()
        known = self._blank | ({ahead[0].tobytes(): ahead[1].result()} if ahead else {})
        new = {key: view for key, view in zip(keys, views, strict=True) if key not in known}
        if ahead:
            encoded = parallel_map(lambda view: self._picture_features([view]), new.values(), use_one_core)
        else:
            encoded = list(self._picture_features(list(new.values())).split(1)) if new else []
        known.update(zip(new, encoded, strict=True))
        self._blank |= {key: known[key] for key, view in new.items() if is_blank(view)}
        return torch.cat([known[key] for key in keys])

    def _picture_features(self, views: Sequence[Image.Image]) -> Tensor:
        with fast_linear_layers():
            return self._encoders.picture_features(views)

    def text_features(self, captions: Sequence[str], pictures: Tensor) -> Tensor:
        if not _ahead.get() or len(captions) < 2:
            return self._text_features(captions, pictures)
        pairs = zip(captions, pictures.split(1), strict=True)
        return torch.cat(parallel_map(lambda one: self._text_features([one[0]], one[1]), pairs, use_one_core))

    def _text_features(self, captions: Sequence[str], pictures: Tensor) -> Tensor:
        with fast_linear_layers():
            return self._encoders.text_features(captions, pictures)

    def features(self, views: Sequence[Image.Image], captions: Sequence[str]) -> tuple[Tensor, Tensor]:
        pictures = self.picture_features(views)
        texts = self.text_features(captions, pictures)
        self.settle_close_calls(views, captions, pictures, texts)
        return pictures, texts

    def settle_close_calls(
        self, views: Sequence[Image.Image], captions: Sequence[str], pictures: Tensor, texts: Tensor
    ) -> None:
        for at in close_calls(pictures, texts) if self._is_rounded else ():
            with fast_linear_layers():
                pictures[at], texts[at] = self._model.encoders.features([views[at]], [captions[at]])


def fast_linear_layers() -> AbstractContextManager[object]:
    """It holds for the calling thread alone, and passes no gradients."""
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()
    return OneDnnLinear() if wide else nullcontext()


class OneDnnLinear(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return (_linear if func is torch.nn.functional.linear else func)(*args, **(kwargs or {}))


def _linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.nn.functional.linear(input.contiguous().to_mkldnn(), weight, bias).to_dense()
