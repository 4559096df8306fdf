import signal
import threading
import time
from contextvars import ContextVar

import pytest

from meme_models.runtime.threads import (
    Cancelled,
    cancellable,
    parallel_map,
    parallel_stream,
    raise_if_cancelled,
)

STEPS = 3000


def long_work(steps_done):
    for step in range(STEPS):
        raise_if_cancelled()
        time.sleep(0.01)
        steps_done.append(step)


def test_work_that_is_abandoned_before_it_starts_never_runs():
    abandoned, ran = threading.Event(), []
    work = cancellable(lambda: ran.append(True), abandoned)
    abandoned.set()
    with pytest.raises(Cancelled):
        work()
    raise_if_cancelled()
    assert not ran


def test_abandoning_reaches_other_threads_and_passes_handlers_of_errors():
    abandoned = threading.Event()

    def guarded(steps_done):
        abandoned.set()
        try:
            long_work(steps_done)
        except Exception:
            return "damaged"

    with pytest.raises(Cancelled):
        cancellable(lambda: parallel_map(guarded, [[], []]), abandoned)()


def test_threads_see_the_callers_context():
    visitor = ContextVar("visitor")
    visitor.set("a")
    assert parallel_map(lambda _: visitor.get(), range(3)) == ["a"] * 3
    assert list(parallel_stream(lambda _: visitor.get(), range(3))) == ["a"] * 3


@pytest.mark.parametrize(
    "run", [parallel_map, lambda work, items: list(parallel_stream(work, items))], ids=["map", "stream"]
)
def test_ctrl_c_stops_the_work_in_hand(run):
    steps_done, ended = [], threading.Event()

    def interrupted(steps_done):
        if steps_done is None:
            return
        time.sleep(0.1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            long_work(steps_done)
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt):
        run(interrupted, [steps_done, None])
    assert ended.wait(60)
    assert len(steps_done) < STEPS
