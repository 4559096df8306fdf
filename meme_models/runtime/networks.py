"""Run a torch network in the fastest form that this machine allows: fp16 on a GPU, else int8, else fp32."""

import math
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from meme_models.common.settings import settings
from meme_models.runtime.cache import has_disk_cache
from meme_models.runtime.gpu import gpu
from meme_models.runtime.gpu_copy import GpuCopy
from meme_models.runtime.int8_cache import INT8_VERSION, Int8Cache
from meme_models.runtime.threads import batches, cores, parallel_map

Module = TypeVar("Module", bound=nn.Module)
Item = TypeVar("Item")

# oneDNN and torch's wrapper each keep code for 1,024 shapes, at half a megabyte each, and nearly every
# batch of captions is a new shape. Both read these on first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
torch.set_num_threads(min(torch.get_num_threads(), cores()))

# A core multiplies matrices at its full rate from about four pictures up.
CPU_BATCH_SIZE = 4
GPU_BATCH_SIZE = 32
# Two threads that import transformers together can see each other's half-made modules.
_loading = threading.RLock()


class Network(Generic[Module]):
    """A network that is loaded on first use. Without an `int8_cache`, it stays in fp32 on a CPU.

    It runs in fp32 while its int8 form is being made, unless its outputs are kept on disk or the settings
    ask for int8 alone.
    """

    def __init__(
        self, name: str, load: Callable[[], Module], int8_cache: Int8Cache[Module] | None = None
    ) -> None:
        self.device = gpu()
        self.batch_size = GPU_BATCH_SIZE if self.device else CPU_BATCH_SIZE
        self._name, self._load = name, load
        self._int8_cache = None if self.device or settings().full_precision else int8_cache
        self._gpu_copy = GpuCopy("run this model's encoders", lambda: deepcopy(self.fp32))
        self._fp32: Module | None = None
        self._keeps_fp32 = self._is_on_zerogpu = False

    @property
    def fp32(self) -> Module:
        """The network in full precision, the one form that passes gradients."""
        self._keeps_fp32 = True
        return self._loaded_fp32()

    @property
    def int8(self) -> Module | None:
        """The int8 form, once any conversion has ended, or None if there is none."""
        return self._int8_cache.wait() if self._int8_cache else None

    @property
    def cache_key(self) -> str:
        """A name that is equal for networks that give equal outputs."""
        on_cpu = f"int8-{INT8_VERSION}" if self._int8_in_use() else "fp32"
        return f"{self._name} {'fp16' if self.device and not self._gpu_copy.has_failed else on_cpu}"

    def run(self, task: Callable[[Module, Sequence[Item]], Tensor], items: Sequence[Item]) -> Tensor:
        """Call `task(network, batch)` on batches of the items, and join the rows that it returns."""
        if self._is_on_zerogpu:
            return task(self.fp32, items)
        if int8 := self._int8_in_use():
            return torch.cat(parallel_map(partial(task, int8), batches(items, 1)))
        # Loaded here, so that a failed download is not taken for a failed GPU.
        on_cpu = partial(_run_in_fp32, self._loaded_fp32(), task)
        if self.device:
            return torch.stack(self._gpu_copy.run(self.device, task, items, on_cpu))
        return on_cpu(items)

    def move_to_zerogpu(self) -> None:
        """Move the network to the GPU. Call it only in the process that ZeroGPU has forked."""
        self._is_on_zerogpu, self._int8_cache = True, None
        self.fp32.to("cuda")

    def _int8_in_use(self) -> Module | None:
        if not self._int8_cache or settings().waits_for_int8 or has_disk_cache():
            return self.int8
        # fp32 is loaded before the converter starts, so that a download shows its progress and its failure.
        int8 = self._int8_cache.poll(before_converting=self._loaded_fp32)
        if int8 and not self._keeps_fp32:
            self._fp32 = None
        return int8

    def _loaded_fp32(self) -> Module:
        if (network := self._fp32) is None:
            with _loading:
                try:
                    network = self._fp32 = self._load() if self._fp32 is None else self._fp32
                except Exception:
                    # What stopped this, such as a lost connection, may be what stopped the conversion.
                    if self._int8_cache:
                        self._int8_cache.forget_failure()
                    raise
        return network


def _run_in_fp32(
    network: Module, task: Callable[[Module, Sequence[Item]], Tensor], items: Sequence[Item]
) -> Tensor:
    uses_onednn = torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.backends.mkldnn.is_available()

    def run(share: list[Item]) -> Tensor:
        with OneDnnLinear() if uses_onednn else nullcontext():
            return task(network, share)

    # Not by the cores that are idle now, since a batch's size changes the last digits of its results.
    return torch.cat(parallel_map(run, batches(items, max(CPU_BATCH_SIZE, math.ceil(len(items) / cores())))))


class OneDnnLinear(TorchFunctionMode):
    """Sends this thread's linear layers to oneDNN, which passes no gradients.

    torch gives them to MKL, which leaves AVX-512 unused on AMD processors.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        return (_onednn_linear if func is nn.functional.linear else func)(*args, **(kwargs or {}))


def _onednn_linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return nn.functional.linear(input.contiguous().to_mkldnn(), weight, bias).to_dense()
