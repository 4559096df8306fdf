"""Threads for slow work, shared out so that one visitor's never keeps another's from starting."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect

from meme_models.common.refusals import Refused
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


# Gradio tells of a lost client by a flag alone, so it has to be looked for.
_SECONDS_BETWEEN_LOOKS = 0.1


class Stopping(Refused):
    status = 503
    retry_after = 60

    def __init__(self) -> None:
        super().__init__("The server is stopping. Try again in a minute.")


class Canceller:
    def __init__(self) -> None:
        self._stopping = False
        self._watched = 0

    @property
    def stopping(self) -> bool:
        return self._stopping

    @property
    def idle(self) -> bool:
        return not self._watched

    def stop(self) -> None:
        """May be called from any thread."""
        self._stopping = True

    async def run(
        self, work: Awaitable[Result], sender_left: Callable[[], Awaitable[bool]] | None = None
    ) -> Result:
        """The work's result. Raises `Stopping` or `ClientDisconnect`, once the work has been cancelled."""
        task = asyncio.ensure_future(work)
        self._watched += 1
        try:
            while not self._stopping:
                await asyncio.wait([task], timeout=_SECONDS_BETWEEN_LOOKS)
                if task.done():
                    return task.result()
                if sender_left and await sender_left():
                    raise ClientDisconnect
            raise Stopping
        finally:
            self._watched -= 1
            if task.cancel():
                await asyncio.gather(task, return_exceptions=True)
