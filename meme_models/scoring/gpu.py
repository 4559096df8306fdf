"""A half-precision copy of a model's encoders on a GPU.

The originals stay on the CPU, for explanations and for whatever the GPU cannot do.
"""

from collections.abc import Sequence
from copy import deepcopy

import torch
from PIL import Image
from torch import Tensor

from meme_models.models.features import Encoders
from meme_models.runtime.gpu import on_gpu_thread, say_gpu_failed
from meme_models.runtime.threads import BATCH_SIZE


class GpuEncoders:
    def __init__(self, encoders: Encoders, device: str) -> None:
        self.on_cpu = encoders
        self.on_gpu = on_gpu_thread(lambda: _working_copy(encoders, device)) or encoders
        self.batch_size = BATCH_SIZE

    def features(self, views: Sequence[Image.Image], captions: Sequence[str]) -> tuple[Tensor, Tensor]:
        """The batch is halved for good when memory runs out. A meme that does not fit goes to the CPU."""
        parts = []
        done = 0
        while done < len(views):
            batch = views[done : done + self.batch_size], captions[done : done + self.batch_size]
            features = self._try(*batch)
            if features is None and len(batch[0]) > 1:
                self.batch_size = len(batch[0]) // 2
                continue
            # Half precision overflows where full precision does not.
            if features is None or not all(part.isfinite().all() for part in features):
                features = self.on_cpu.features(*batch)
            parts.append(features)
            done += len(batch[0])
        pictures, texts = zip(*parts, strict=True)
        return torch.cat(pictures), torch.cat(texts)

    def text_features(self, captions: Sequence[str], pictures: Tensor) -> Tensor:
        return self.on_cpu.text_features(captions, pictures)

    def _try(self, views: Sequence[Image.Image], captions: Sequence[str]) -> tuple[Tensor, Tensor] | None:
        try:
            return on_gpu_thread(lambda: self.on_gpu.features(views, captions))
        except RuntimeError as error:
            if not _is_out_of_memory(error):
                raise
            return None


def _working_copy(encoders: Encoders, device: str) -> Encoders | None:
    """Copy the encoders to the device and try them on a blank meme. None if they do not fit or do not run."""
    copied = deepcopy(encoders)
    try:
        for encoder in (copied.picture, *copied.texts):
            encoder.half().to(device)
        copied.features([Image.new("RGB", (copied.side, copied.side))], ["a test"])
    except (RuntimeError, TypeError) as error:  # MPS raises TypeError for a type of number that it lacks.
        say_gpu_failed("run this model's encoders", error)
        return None
    return copied


def _is_out_of_memory(error: RuntimeError) -> bool:
    """MPS has no type of its own for it, and cuBLAS has other words."""
    return any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
