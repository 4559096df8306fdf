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
from meme_models.runtime.gpu import gpu, on_gpu_thread, say_gpu_failed
from meme_models.runtime.int8_cache import INT8_VERSION
from meme_models.runtime.threads import BATCH_SIZE, batches, cores, parallel_map

Module = TypeVar("Module", bound=nn.Module)
Item = TypeVar("Item")

# oneDNN and torch's wrapper each keep code for 1,024 shapes, at half a megabyte each, and nearly every
# batch of captions is a new shape. Both read these on first use.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
torch.set_num_threads(min(torch.get_num_threads(), cores()))

# A core multiplies matrices at its full rate from about four pictures up.
CPU_BATCH_SIZE = 4
# Two threads that import transformers together can see each other's half-made modules.
_loading = threading.RLock()


class Network(Generic[Module]):
    """A network that is loaded on first use. `load_int8` gives its int8 form, or None to stay in fp32.

    It keeps one precision to the end of the process, so that its outputs stay alike.
    """

    def __init__(
        self, name: str, load: Callable[[], Module], load_int8: Callable[[], Module | None] | None = None
    ) -> None:
        self.device = gpu()
        self.batch_size = BATCH_SIZE if self.device else CPU_BATCH_SIZE
        self._name, self._load = name, load
        self._load_int8 = None if self.device or settings().full_precision else load_int8
        self._forms: dict[str, Any] = {}
        self._is_on_zerogpu = False

    @property
    def fp32(self) -> Module:
        """The network in full precision, the one form that passes gradients."""
        return self._form("fp32", self._load)

    @property
    def int8(self) -> Module | None:
        return self._form("int8", self._load_int8) if self._load_int8 else None

    @property
    def fp16(self) -> Module:
        """A copy of the network on the GPU. Use it only within `on_gpu_thread`."""
        original = self.fp32
        if "fp16" not in self._forms:
            self._forms["fp16"] = deepcopy(original).half().to(self.device)
        return self._forms["fp16"]

    @property
    def cache_key(self) -> str:
        """A name that is equal for networks that give equal outputs."""
        return f"{self._name} {'fp16' if self.device else f'int8-{INT8_VERSION}' if self.int8 else 'fp32'}"

    def run(self, task: Callable[[Module, Sequence[Item]], Tensor], items: Sequence[Item]) -> Tensor:
        """Call `task(network, batch)` on batches of the items, and join the rows that it returns."""
        if self._is_on_zerogpu:
            return task(self.fp32, items)
        if self.device:
            return self._run_on_gpu(task, items)
        if int8 := self.int8:
            return torch.cat(parallel_map(partial(task, int8), batches(items, 1)))
        # Not by the cores that are idle now, since a batch's size changes the last digits of its results.
        shares = batches(items, max(CPU_BATCH_SIZE, math.ceil(len(items) / cores())))
        return torch.cat(parallel_map(partial(self._run_in_fp32, task), shares))

    def move_to_zerogpu(self) -> None:
        """Move the network to the GPU. Call it only in the process that ZeroGPU has forked."""
        self._is_on_zerogpu, self._load_int8 = True, None
        self.fp32.to("cuda")

    def _form(self, name: str, load: Callable[[], Any]) -> Any:
        """Give one precision of the network, loading it if need be. A load that failed is tried again."""
        if name not in self._forms:
            with _loading:
                if name not in self._forms:
                    try:
                        self._forms[name] = load()
                    except Exception:
                        # What stopped this, such as a lost connection, may be what stopped the conversion.
                        self._forms = {key: form for key, form in self._forms.items() if form}
                        raise
        return self._forms[name]

    def _run_in_fp32(self, task: Callable[[Module, Sequence[Item]], Tensor], items: Sequence[Item]) -> Tensor:
        network = self.fp32
        has_avx512 = torch.backends.cpu.get_cpu_capability() == "AVX512"
        with OneDnnLinear() if has_avx512 and torch.backends.mkldnn.is_available() else nullcontext():
            return task(network, items)

    def _run_on_gpu(self, task: Callable[[Module, Sequence[Item]], Tensor], items: Sequence[Item]) -> Tensor:
        """Run in fp16, halving the batch size for good when memory runs out. The CPU does what fails."""
        parts: list[Tensor] = []
        while batch := items[sum(map(len, parts)) :][: self.batch_size]:
            rows = self._try_on_gpu(task, batch) if self.device else None
            if rows is None and self.device and len(batch) > 1:
                self.batch_size = len(batch) // 2
            elif rows is None or not rows.isfinite().all():  # fp16 overflows where fp32 does not.
                parts.append(self._run_in_fp32(task, batch))
            else:
                parts.append(rows)
        return torch.cat(parts)

    def _try_on_gpu(
        self, task: Callable[[Module, Sequence[Item]], Tensor], batch: Sequence[Item]
    ) -> Tensor | None:
        """Run one batch on the GPU, or give None. Any failure but lack of memory ends the GPU's use."""
        try:
            return on_gpu_thread(lambda: task(self.fp16, batch))
        except (RuntimeError, TypeError) as error:  # MPS raises TypeError for a type of number that it lacks.
            # MPS has no type of its own for lack of memory, and cuBLAS has other words.
            is_out_of_memory = any(words in str(error) for words in ("out of memory", "ALLOC_FAILED"))
            if self.device and not (is_out_of_memory and "fp16" in self._forms):
                self.device = None
                say_gpu_failed("run this model's encoders", error)
            return None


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
