"""Spread work over the CPU's cores, and cancel work that nobody waits for.

Threads are enough for a small job, since decoding and the networks run outside the interpreter's lock. Each
worker thread keeps to one core: cores that share one batch spin whenever any of them is held up.
"""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

BATCH_SIZE = 16
# A little of each meme's work holds the interpreter's lock, so more would only cost memory.
_MAX_CORES = 16

_cancel_events: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancel_events", default=())
_this_thread = threading.local()
_lock = threading.RLock()
_busy_cores = 0
# It starts threads only as they are needed. `_busy_cores` is what limits the work.
_pool, _pool_process = ThreadPoolExecutor(1024, "core"), os.getpid()


class Cancelled(BaseException):
    """Ends cancelled work. As an `Exception` it would be taken for a damaged file or a failed GPU."""


def raise_if_cancelled() -> None:
    """Raise `Cancelled` if this work was cancelled. A thread cannot be killed, so long loops call this."""
    if any(event.is_set() for event in _cancel_events.get()):
        raise Cancelled


def cancellable(work: Callable[[], Result], cancelled: threading.Event) -> Callable[[], Result]:
    """Wrap `work` to run on any thread in the caller's context, until the event or the caller cancels it."""
    context = copy_context()
    context.run(_cancel_events.set, (*_cancel_events.get(), cancelled))

    def run() -> Result:
        raise_if_cancelled()
        return work()

    return partial(context.run, run)


def cores() -> int:
    """Give the number of cores to use: `OMP_NUM_THREADS`, or else all that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else _allowed_cores()


@cache
def _allowed_cores() -> int:
    """Count the cores within a container's quota, where the operating system lists all of the host's."""
    from joblib import cpu_count

    return min(cpu_count(), _MAX_CORES)


def available_cores() -> int:
    """Count the cores that `parallel_map` could use now: the caller's own and the idle ones."""
    return max(1, cores() - _busy_cores + _is_worker())


def batches(items: Iterable[Item], size: int = BATCH_SIZE) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def run_as_worker(work: Callable[[], Result]) -> Result:
    """Run `work` on this thread, which must be a pool's, and count one core as busy meanwhile."""
    _become_worker()
    _add_busy_cores(1)
    try:
        return work()
    finally:
        _add_busy_cores(-1)


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `work` to each item, on the caller's core and on any that are idle. Calls may be nested."""
    items = list(items)
    # A process that was forked, as ZeroGPU's is, has none of the pool's threads.
    if len(items) < 2 or os.getpid() != _pool_process:
        return [work(item) for item in items]
    if _is_worker():
        return _map_in_turn(work, items) if cores() == 1 else _SharedMap(work, items).run()
    with _submitting(_pool) as submit:
        return submit(partial(parallel_map, work, items)).result()


def parallel_stream(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Lazily apply `work` to each item, a core each, and yield results in order. It reads little ahead."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(cores(), "stream") as pool, _submitting(pool) as submit:
        for item in items:
            pending.append(submit(partial(work, item)))
            # With twice as many as the cores, one slow item at the head leaves none of them idle.
            if len(pending) > 2 * cores():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _submitting(pool: ThreadPoolExecutor) -> Iterator[Callable[[Callable[[], Any]], Future[Any]]]:
    """Give a function that submits work to the pool. What is unfinished on leaving is cancelled."""
    left = threading.Event()
    try:
        yield lambda work: pool.submit(cancellable(partial(run_as_worker, work), left))
    finally:
        left.set()


class _SharedMap:
    """One call of `parallel_map` by a worker, which starts a helper thread whenever a core is idle."""

    def __init__(self, work: Callable[[Any], Any], items: list[Any]) -> None:
        self._work = work
        self._results: list[Future[Any]] = [Future() for _ in items]
        self._queue = deque(zip(items, self._results, strict=True))
        self._helpers: list[Future[None]] = []
        self._threads = 1

    def run(self) -> list[Any]:
        self._work_through_queue()
        for helper in self._helpers:  # Helpers add to the list as they work.
            helper.result()
        return [result.result() for result in self._results]

    def _work_through_queue(self) -> None:
        _become_worker()
        while task := self._next_task():
            item, result = task
            try:
                raise_if_cancelled()
                result.set_result(self._work(item))
            except BaseException as error:
                result.set_exception(error)
                with _lock:
                    self._queue.clear()

    def _next_task(self) -> tuple[Any, Future[Any]] | None:
        """Take an item, or else give up this thread's core. The last thread leaves its core to the caller."""
        with _lock:
            if not self._queue or (self._threads > 1 and _busy_cores > cores()):
                self._threads -= 1
                _add_busy_cores(-1 if self._threads else 0)
                return None
            if len(self._queue) > 1 and _busy_cores < cores():
                self._threads += 1
                _add_busy_cores(1)
                self._helpers.append(_pool.submit(copy_context().run, self._work_through_queue))
            return self._queue.popleft()


def _map_in_turn(work: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    results = []
    for item in items:
        raise_if_cancelled()
        results.append(work(item))
    return results


def _add_busy_cores(count: int) -> None:
    global _busy_cores
    with _lock:
        _busy_cores += count


def _is_worker() -> bool:
    return hasattr(_this_thread, "limits_torch")


def _become_worker() -> None:
    """Mark this thread as a worker and, once torch is in use, limit it to one core on this thread alone."""
    if not getattr(_this_thread, "limits_torch", False):
        _this_thread.limits_torch = "torch" in sys.modules
        if _this_thread.limits_torch:
            import torch

            with _lock:
                default = torch.get_num_threads()
                torch.set_num_threads(1)
                # That also set the default for later threads, which only another thread can put back.
                restore = threading.Thread(target=torch.set_num_threads, args=(default,))
                restore.start()
                restore.join()
