"""Threads for slow work, shared out so that one visitor's never keeps another's from starting."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from meme_models.runtime.cancellation import Cancelled, cancellable

Result = TypeVar("Result")


@dataclass(eq=False)
class _Job:
    visitor: str | None
    work: Callable[[], Any]
    result: Future[Any] = field(default_factory=Future)


class Workers:
    """`usual` threads are for anyone. As many again are kept for visitors who have nothing running."""

    def __init__(self, usual: int, start_thread: Callable[[], None] | None = None) -> None:
        self._usual = usual
        self._most = 2 * usual
        self._pool = ThreadPoolExecutor(self._most, "worker", start_thread)
        self._lock = threading.Lock()
        self._waiting: list[_Job] = []
        self._running: list[str | None] = []

    @property
    def idle(self) -> bool:
        return not self._running

    async def run(self, work: Callable[[], Result], visitor: str | None) -> Result:
        """Cancelling this abandons the work, whose thread counts as the visitor's until it has stopped.

        The work runs in the caller's context, where ZeroGPU finds the visitor whose quota to spend.
        """
        left = threading.Event()
        job = _Job(visitor, cancellable(work, left))
        with self._lock:
            self._waiting.append(job)
            self._start_what_may()
        try:
            return await asyncio.wrap_future(job.result)
        finally:
            left.set()
            with self._lock:
                if job in self._waiting:
                    self._waiting.remove(job)

    def _start_what_may(self) -> None:
        while self._waiting:
            job = min(self._waiting, key=lambda job: self._running.count(job.visitor))
            if len(self._running) >= (self._usual if job.visitor in self._running else self._most):
                return
            self._waiting.remove(job)
            if job.result.set_running_or_notify_cancel():
                self._running.append(job.visitor)
                self._pool.submit(self._do, job)

    def _do(self, job: _Job) -> None:
        try:
            job.result.set_result(job.work())
        except Cancelled:
            pass
        except Exception as error:
            job.result.set_exception(error)
        finally:
            with self._lock:
                self._running.remove(job.visitor)
                self._start_what_may()
