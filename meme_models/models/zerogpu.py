"""ZeroGPU: a Space borrows a GPU for each call, out of the visitor's daily quota.

The call runs in a forked process, and moves the weights there. Moving them at start-up would make the first
call quicker, but the page, and labelling with it, would wait for their download and fail with it.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import Context, copy_context
from typing import TYPE_CHECKING, Any, TypeVar

from meme_models.common.settings import settings

if TYPE_CHECKING:
    from meme_models.models.model import Model

Result = TypeVar("Result")

# ZeroGPU's queue can take a minute, and the CPU does any of this work in a few seconds.
PATIENCE_SECONDS = 3
# A call is refused unless this much of the quota is left, so it is as short as starting a worker allows.
_SECONDS_A_CALL = 10

log = logging.getLogger(__name__)


class _Lender:
    def __init__(self, before_a_call: Callable[[], None]) -> None:
        import spaces

        self.model: Model | None = None
        self._before_a_call = before_a_call
        self._on_gpu = spaces.GPU(duration=_SECONDS_A_CALL)(self._in_the_worker)
        self._thread = ThreadPoolExecutor(1, "zerogpu")
        self._overdue: Future[Any] | None = None

    def run(self, task: Callable[..., Result], *arguments: object) -> Result | None:
        if self._overdue and not self._overdue.done():
            return None
        call = self._thread.submit(copy_context().run, self._ask, task, *arguments)
        if wait([call], PATIENCE_SECONDS).done:
            return call.result()
        if not call.cancel():
            self._overdue = call
            log.warning("ZeroGPU gave no result within %s s. The CPU does the work.", PATIENCE_SECONDS)
        return None

    def _ask(self, task: Callable[..., Result], *arguments: object) -> Result | None:
        try:
            self._before_a_call()
            self._encoders()  # Before the fork, or each worker would load its own.
            return self._on_gpu(task, *arguments)
        except Exception as error:  # A spent quota, no GPU free, a dead worker: ZeroGPU gives them no types.
            log.warning("ZeroGPU gave no result (%s). The CPU does the work.", error)
            return None

    def _in_the_worker(self, task: Callable[..., Result], *arguments: object) -> Result:
        for encoder in self._encoders():
            encoder.to("cuda")
        # The worker outlives the call that forked it, and must not count as abandoned with that one.
        return Context().run(task, self.model, *arguments)

    def _encoders(self) -> list[Any]:
        return [self.model.encoders.picture, *self.model.encoders.texts] if self.model else []


_lender: _Lender | None = None


def prepare(before_a_call: Callable[[], None]) -> None:
    """ZeroGPU stops a Space that has no decorated function by `launch()`. Elsewhere this does nothing."""
    global _lender
    if settings().zero_gpu:
        _lender = _Lender(before_a_call)


def lend_to(model: Model) -> None:
    """Once only: a worker knows no model but the one that it was forked with."""
    if _lender:
        _lender.model = model


def borrowed(task: Callable[..., Result], model: Model, *arguments: object) -> Result | None:
    """`task(model, *arguments)` with `model.encoders` on a GPU, or None if none is to be had soon.

    The task, its arguments and its result are pickled, and must hold no tensors.
    """
    return _lender.run(task, *arguments) if _lender and model is _lender.model else None
