"""Hand the batches of a large job to worker processes, since threads share one lock on the interpreter.

`parallel_stream` still keeps the order and bounds the memory: each of its threads borrows a process.
"""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from meme_models.common.errors import first_line
from meme_models.common.terminal import say
from meme_models.runtime.cache import disk_cache, has_disk_cache
from meme_models.runtime.gpu import gpu
from meme_models.runtime.int8_cache import wait_for_int8
from meme_models.runtime.threads import Cancelled, cores, raise_if_cancelled

Item = TypeVar("Item")
Output = TypeVar("Output")

CRASH_CAUSE = "it crashed the process that read it, twice, perhaps for lack of memory"
# Starting a worker takes about three seconds of its core.
SECONDS_BEFORE_STARTING = 10
# Where the networks run on the CPU, threads are as fast up to this many cores, and need far less memory.
MAX_CORES_FOR_THREADS = 4
# Beside a GPU, a worker also holds the encoders in fp32, and CUDA's libraries.
WORKER_BYTES, GPU_WORKER_BYTES, WORKER_BYTES_ON_THE_GPU = 3 * 2**29, 4 * 2**30, 3 * 2**30
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_starting = threading.Lock()


class WorkerProcesses(Generic[Item, Output]):
    """Calls `work(items)`: on the caller's thread at first, and in a process once the job has proved large.

    `crashed` gives the output for an item that kills its worker. Leaving the context stops the workers.
    """

    def __init__(
        self,
        work: Callable[[list[Item]], Sequence[Output]],
        crashed: Callable[[Item], Output],
        allowed: bool = True,
    ) -> None:
        self._work, self._crashed = work, crashed
        self._seconds_here = 0.0
        # A new worker must first do this batch, so that a worker which can do nothing blames no file.
        self._trial: bytes | None = None
        self._unstarted: int | None = None if allowed and cores() > 1 else 0
        self._workers: list[_Worker] = []
        self._idle: list[_Worker] = []
        self._lock = threading.Lock()
        self._is_closed = False

    def __enter__(self) -> "WorkerProcesses[Item, Output]":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._is_closed = True
        for worker in self._workers:
            worker.stop()

    def __call__(self, items: list[Item], is_a_retry: bool = False) -> Sequence[Output]:
        """Give an output for each item. If a worker dies, each of its items is tried again alone."""
        batch = _pickled(items) if items and self._trial else None
        worker = self._borrow() if batch else None
        while is_a_retry and self._trial and not worker:  # Here, the item could kill the whole job.
            time.sleep(0.05)
            worker = self._borrow()
        if not (batch and worker):
            return self._work_here(items)
        try:
            outputs = worker.ask(batch)
        except (EOFError, OSError):
            worker.stop()
            with self._lock:
                self._unstarted = (self._unstarted or 0) + 1
            if is_a_retry:
                return [self._crashed(items[0])]
            return [self([item], is_a_retry=True)[0] for item in items]
        self._idle.append(worker)
        # What raised there is done again here, where it raises with its own type and trace.
        return self._work(items) if outputs is None else outputs

    def _work_here(self, items: list[Item]) -> Sequence[Output]:
        start = time.perf_counter()
        outputs = self._work(items)
        with self._lock:
            self._seconds_here += time.perf_counter() - start
            if self._unstarted is None and items and self._seconds_here >= SECONDS_BEFORE_STARTING * cores():
                self._unstarted, self._trial = _workers_that_fit(), _pickled(items)
        return outputs

    def _borrow(self) -> "_Worker | None":
        """Give an idle worker or a new one, or None if no more may be started."""
        try:
            with self._lock:
                if self._is_closed:
                    raise Cancelled
                if self._idle:
                    return self._idle.pop()
                if not self._unstarted:
                    return None
                self._unstarted -= 1
                self._workers.append(worker := _Worker())
            worker.send(pickle.dumps(self._work))
            if worker.ask(self._trial or b"") is None:
                raise ChildProcessError("it failed on memes that had been scored here")
            return worker
        except Exception as error:  # Pickling a stranger's classifier may raise anything.
            with self._lock:
                if self._trial and not self._is_closed:
                    say(f"Could not start a worker process ({first_line(error)}). Threads do the work.")
                self._trial = None
            return None


class _Worker:
    """A process that is sent its work, and then one batch at a time."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, has_disk_cache()), daemon=True)
        self.send = self._connection.send_bytes
        with _starting, theirs:
            # A new process would otherwise run the user's script again.
            main, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
            try:
                self._process.start()
            finally:
                sys.modules["__main__"] = main

    def ask(self, batch: bytes) -> Any:
        """Give a batch's outputs, or None if it raised. Raises `EOFError` or `OSError` if the worker died."""
        self.send(batch)
        while not self._connection.poll(0.1):
            raise_if_cancelled()
        return pickle.loads(self._connection.recv_bytes())

    def stop(self) -> None:
        self._process.kill()
        self._process.join()


def become_one_of_many() -> None:
    """Make this new process keep to one core, and wait for the int8 networks, which need less memory."""
    os.environ["OMP_NUM_THREADS"] = "1"
    wait_for_int8()


def _serve(connection: Connection, uses_disk_cache: bool) -> None:
    """Answer batches until the parent has gone. Ctrl-C is the parent's to handle."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    become_one_of_many()
    with suppress(Exception), disk_cache() if uses_disk_cache else nullcontext():
        work = pickle.loads(connection.recv_bytes())
        while True:
            batch, outputs = connection.recv_bytes(), None
            with suppress(Exception):
                outputs = work(pickle.loads(batch))
            connection.send_bytes(pickle.dumps(outputs))


def _pickled(items: list[Any]) -> bytes | None:
    """Pickle a batch, or give None if it must stay in this process, as an open file must."""
    try:
        return pickle.dumps(items)
    except (pickle.PicklingError, TypeError, AttributeError):
        return None


def _workers_that_fit() -> int:
    """Count the workers that the cores and the free memory allow. On MPS, one process is all that helps."""
    import psutil

    free = psutil.virtual_memory().available
    for file in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            free = min(free, int(Path(file).read_text()) - psutil.Process().memory_info().rss)
    if (device := gpu()) == "cuda":
        import torch

        fitting = min(free // GPU_WORKER_BYTES, torch.cuda.mem_get_info()[0] // WORKER_BYTES_ON_THE_GPU)
    else:
        fitting = 0 if device or cores() <= MAX_CORES_FOR_THREADS else free // WORKER_BYTES
    return max(0, min(cores(), fitting - 1))
