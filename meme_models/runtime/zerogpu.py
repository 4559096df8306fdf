"""ZeroGPU: a Space borrows a GPU for each call, out of the visitor's daily quota.

The call runs in a forked process, and moves the weights there. Moving them at start-up would make the first
call quicker, but the page, and labelling with it, would wait for their download and fail with it.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from meme_models.common.settings import settings

if TYPE_CHECKING:
    from meme_models.runtime.networks import Network

Result = TypeVar("Result")

# ZeroGPU's queue can take a minute, and the CPU does any of this work in a few seconds.
TIMEOUT_SECONDS = 3
# A call is refused unless this much of the quota is left, so it is as short as starting a worker allows.
_SECONDS_PER_CALL = 10

log = logging.getLogger(__name__)
_allowed_calls: ContextVar[Iterator[bool]] = ContextVar("allowed_calls")


class _ZeroGpu:
    """Sends one call at a time to ZeroGPU's worker, which knows only the model that it was forked with."""

    def __init__(self, before_a_call: Callable[[], None]) -> None:
        import spaces

        self.model: object = None
        self.networks: Sequence[Network] = ()
        self._before_a_call = before_a_call
        self._on_gpu = spaces.GPU(duration=_SECONDS_PER_CALL)(self._run_in_worker)
        self._thread = ThreadPoolExecutor(1, "zerogpu")
        self._overdue: Future[Any] | None = None

    def try_run(self, task: Callable[..., Result], *arguments: object) -> Result | None:
        """Run the task on the GPU. Give None if that fails, times out, or an earlier call still waits."""
        if self._overdue and not self._overdue.done():
            return None
        call = self._thread.submit(copy_context().run, self._request_gpu, task, *arguments)
        if wait([call], TIMEOUT_SECONDS).done:
            return call.result()
        if not call.cancel():
            self._overdue = call
            log.warning("ZeroGPU gave no result within %s s. The CPU does the work.", TIMEOUT_SECONDS)
        return None

    def _request_gpu(self, task: Callable[..., Result], *arguments: object) -> Result | None:
        try:
            self._before_a_call()
            return self._on_gpu(task, *arguments)
        except Exception as error:  # A spent quota, no GPU free, a dead worker: ZeroGPU gives them no types.
            log.warning("ZeroGPU gave no result (%s). The CPU does the work.", error)
            return None

    def _run_in_worker(self, task: Callable[..., Result], *arguments: object) -> Result:
        for network in self.networks:
            network.move_to_zerogpu()
        # The worker outlives the call that forked it, and must not count as cancelled with that one.
        return Context().run(task, self.model, *arguments)


_zerogpu: _ZeroGpu | None = None


def prepare(before_a_call: Callable[[], None]) -> None:
    """Declare our GPU function, if this is ZeroGPU, which stops a Space that has none by `launch()`."""
    global _zerogpu
    if settings().zero_gpu:
        _zerogpu = _ZeroGpu(before_a_call)


def register(model: object, networks: Sequence[Network]) -> None:
    """Name the one model that may run on ZeroGPU, and load its fp32 networks so that workers inherit them."""
    if _zerogpu:
        for network in networks:
            _ = network.fp32
        _zerogpu.model, _zerogpu.networks = model, networks


@contextmanager
def allow_one_call() -> Iterator[None]:
    """Let the first `run` within the context spend the visitor's quota. It is for work that is worth it."""
    token = _allowed_calls.set(iter([True]))
    try:
        yield
    finally:
        _allowed_calls.reset(token)


def run(task: Callable[..., Result], model: object, *arguments: object) -> Result:
    """Call `task(model, *arguments)` on ZeroGPU where that is allowed and quick, and otherwise here.

    The task, its arguments and its result are pickled, and must hold no tensors.
    """
    if _zerogpu and model is _zerogpu.model and next(_allowed_calls.get(iter(())), False):
        result = _zerogpu.try_run(task, *arguments)
        if result is not None:
            return result
    return task(model, *arguments)
