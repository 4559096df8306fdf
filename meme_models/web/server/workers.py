"""Run slow work on threads that visitors share fairly, and cancel it when nobody waits for it."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.requests import ClientDisconnect

from meme_models.common.refusals import Refused
from meme_models.runtime.threads import Cancelled, cancellable, run_as_worker

Result = TypeVar("Result")


@dataclass(eq=False)
class _Job:
    visitor: str | None
    work: Callable[[], Any]
    result: Future[Any] = field(default_factory=Future)


class Workers:
    """A thread pool in which one visitor's work never keeps another's from starting.

    `usual` threads are for anyone. As many again are kept for visitors who have nothing running.
    """

    def __init__(self, usual: int) -> None:
        self._usual = usual
        self._limit = 2 * usual
        self._pool = ThreadPoolExecutor(self._limit, "worker")
        self._lock = threading.Lock()
        self._waiting: list[_Job] = []
        self._running: list[str | None] = []

    @property
    def idle(self) -> bool:
        """Whether no job is running."""
        return not self._running

    async def run(self, work: Callable[[], Result], visitor: str | None) -> Result:
        """Run `work` on a thread when it is the visitor's turn, and return its result.

        If this is cancelled, the thread counts as the visitor's until the work has stopped.
        The work runs in the caller's context, where ZeroGPU finds the visitor whose quota to spend.
        """
        abandoned = threading.Event()
        job = _Job(visitor, cancellable(work, abandoned))
        with self._lock:
            self._waiting.append(job)
            self._start_waiting_jobs()
        try:
            return await asyncio.wrap_future(job.result)
        finally:
            abandoned.set()
            with self._lock:
                if job in self._waiting:
                    self._waiting.remove(job)

    def _start_waiting_jobs(self) -> None:
        """Start queued jobs while threads are free, first for the visitor with the fewest running."""
        while self._waiting:
            job = min(self._waiting, key=lambda job: self._running.count(job.visitor))
            if len(self._running) >= (self._usual if job.visitor in self._running else self._limit):
                return
            self._waiting.remove(job)
            if job.result.set_running_or_notify_cancel():
                self._running.append(job.visitor)
                self._pool.submit(self._execute, job)

    def _execute(self, job: _Job) -> None:
        """Run a job on this thread, store its result or error, and start the next in the queue."""
        try:
            job.result.set_result(run_as_worker(job.work))
        except Cancelled:
            pass
        except Exception as error:
            job.result.set_exception(error)
        finally:
            with self._lock:
                self._running.remove(job.visitor)
                self._start_waiting_jobs()


# Gradio tells of a lost client by a flag alone, so it has to be polled.
_POLL_SECONDS = 0.1


class Stopping(Refused):
    """The request was refused because the server is shutting down."""

    status = 503
    retry_after = 60

    def __init__(self) -> None:
        super().__init__("The server is stopping. Try again in a minute.")


class Canceller:
    """Cancels a request's work when its client disconnects or the server stops."""

    def __init__(self) -> None:
        self.stopping = False
        self._active = 0

    @property
    def idle(self) -> bool:
        """Whether no request is in progress."""
        return not self._active

    def stop(self) -> None:
        """Cancel every request, now and from now on. Any thread may call this."""
        self.stopping = True

    async def run(
        self, work: Awaitable[Result], disconnected: Callable[[], Awaitable[bool]] | None = None
    ) -> Result:
        """Await `work` and return its result, or cancel it and raise `Stopping` or `ClientDisconnect`."""
        task = asyncio.ensure_future(work)
        self._active += 1
        try:
            while not self.stopping:
                await asyncio.wait([task], timeout=_POLL_SECONDS)
                if task.done():
                    return task.result()
                if disconnected and await disconnected():
                    raise ClientDisconnect
            raise Stopping
        finally:
            self._active -= 1
            if task.cancel():
                await asyncio.gather(task, return_exceptions=True)
