"""Work on memes in batches, a core each."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import chain, islice
from threading import Event, Semaphore
from typing import Any, TypeVar

from meme_models.runtime.cancellation import cancellable, raise_if_cancelled

Item = TypeVar("Item")
Step = TypeVar("Step")
Result = TypeVar("Result")

BATCH_SIZE = 16
# A little of each meme's work holds the interpreter's lock, so more would only cost memory.
_MOST_THREADS = 16

_free_cores: ContextVar[Semaphore | None] = ContextVar("free_cores", default=None)


def cores() -> int:
    """How many threads to work on: `OMP_NUM_THREADS`, or else the cores that this process may use."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else _allowed_cores()


@cache
def _allowed_cores() -> int:
    # A container sees all of its host's cores; joblib also reads its quota.
    from joblib import cpu_count

    return min(cpu_count(), _MOST_THREADS)


def batches(items: Iterable[Item], size: int = BATCH_SIZE) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


@contextmanager
def _threads(start_thread: Callable[[], None] | None = None) -> Iterator[Callable[..., Future[Any]]]:
    """Gives a `submit` that carries the caller's context. What is unfinished on leaving is abandoned."""
    pool, left = ThreadPoolExecutor(cores(), initializer=start_thread), Event()
    try:
        yield lambda work, item: pool.submit(cancellable(partial(work, item), left))
    finally:
        left.set()
        pool.shutdown(cancel_futures=True)


def parallel_map(
    work: Callable[[Item], Result], items: Iterable[Item], start_thread: Callable[[], None] | None = None
) -> list[Result]:
    """Threads are enough: decoding and OCR run outside the interpreter's lock.

    Where `work` calls this again, all share the same cores, so a long item keeps one to itself.
    """
    held = _free_cores.get()
    free = held or Semaphore(cores())

    def on_a_core(item: Item) -> Result:
        _free_cores.set(free)
        with free:
            raise_if_cancelled()
            return work(item)

    with ExitStack() as stack:
        if held:
            held.release()
            stack.callback(held.acquire)
        submit = stack.enter_context(_threads(start_thread))
        started = [submit(on_a_core, item) for item in items]
        return [one.result() for one in started]


def pipeline(
    each: Callable[[Item], Step],
    together: Callable[[list[Step]], Result],
    groups: Iterable[list[Item]],
    start_thread: Callable[[], None] | None = None,
) -> Iterator[Result]:
    """`together([each(item), ...])` for each group, in order, taking only a few groups ahead.

    Both stages share one thread a core. A group's second stage queues behind the next group's first,
    so its inputs are ready when its turn comes, and no core waits for another.
    """
    results: deque[Future[Result]] = deque()
    steps: list[Future[Step]] = []

    def finish(started: list[Future[Step]]) -> Result:
        return together([step.result() for step in started])

    with _threads(start_thread) as submit:
        for group in chain(groups, [[]]):
            earlier, steps = steps, [submit(each, item) for item in group]
            if earlier:
                results.append(submit(finish, earlier))
            if len(results) > cores():
                yield results.popleft().result()
        while results:
            yield results.popleft().result()
