"""Which GPU, if any, this process may use, the one thread that uses it, and what the CPU can do."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial, wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

from meme_models.common.errors import first_line
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.runtime.threads import cancellable

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_this_thread = threading.local()
_gpu_thread = ThreadPoolExecutor(1, "gpu", partial(setattr, _this_thread, "has_gpu", True))


def gpu_allowed() -> bool:
    """Whether the settings let us use a GPU. ZeroGPU reports one that only `zerogpu.run` can reach."""
    return not (settings().cpu_only or settings().zero_gpu)


def gpu() -> str | None:
    """Give torch's name for a GPU that works, or None. Use it only within `on_gpu_thread`."""
    import torch

    if gpu_allowed():
        for device, backend in (("cuda", torch.cuda), ("mps", torch.backends.mps)):
            if backend.is_available() and _works(device):
                return device
    return None


def on_gpu_thread(work: Callable[[], Result]) -> Result:
    """Run `work` on the GPU's one thread, and wait for it. Two threads on MPS at once kill the process.

    The work is cancelled when its caller stops waiting.
    """
    if hasattr(_this_thread, "has_gpu"):
        return work()
    left = threading.Event()
    try:
        return _gpu_thread.submit(cancellable(work, left)).result()
    finally:
        left.set()


def uses_gpu(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Decorate a function to run on the GPU's thread where there is a GPU, and on its caller's otherwise."""

    @wraps(function)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        work = partial(function, *args, **kwargs)
        return on_gpu_thread(work) if gpu() else work()

    return run


def say_gpu_failed(task: str, error: Exception) -> None:
    say(f"The GPU cannot {task} ({first_line(error)}). The CPU does the work.")


@cache
def _works(device: str) -> bool:
    """Whether a small computation runs on the device. torch lists cards that it has no kernels for."""
    import torch

    def compute() -> None:
        # cuDNN, cuBLAS and torch's own kernels each support their own range of cards.
        ones = torch.ones(1, 1, 4, 4, device=device)
        (torch.nn.functional.conv2d(ones, ones) + ones @ ones).cpu()

    try:
        on_gpu_thread(compute)
    except Exception as error:  # torch raises RuntimeError, AssertionError and types of its own.
        say_gpu_failed("run this build of torch", error)
        return False
    return True


@cache
def native_bfloat16() -> bool:
    """Whether this CPU multiplies bfloat16 itself. Others emulate it, many times slower than fp32."""
    processors = Path("/proc/cpuinfo")
    return processors.exists() and "avx512_bf16" in processors.read_text()
