import asyncio
import threading
from contextvars import ContextVar

import pytest

from meme_models.runtime.threads import raise_if_cancelled
from meme_models.web.server.workers import Workers


class Jobs:
    """Each is named for its visitor, as in `a1`, and holds its thread until it is let go."""

    def __init__(self, usual):
        self.workers, self.tasks, self.gates = Workers(usual), {}, {}
        self.started, self.finished = [], []

    def send(self, *names):
        for name in names:
            self.gates[name] = threading.Event()
            self.tasks[name] = asyncio.ensure_future(self.workers.run(self._work(name), name[0]))

    def _work(self, name):
        def work():
            self.started.append(name)
            self.gates[name].wait(60)
            raise_if_cancelled()
            self.finished.append(name)

        return work

    async def have_started(self, *names):
        while len(self.started) < len(names):
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.05)
        assert sorted(self.started) == sorted(names)

    async def drain(self):
        for gate in self.gates.values():
            gate.set()
        while not self.workers.idle:
            await asyncio.sleep(0.01)


def run(scenario):
    return asyncio.run(asyncio.wait_for(scenario, 30))


def test_threads_are_bounded_and_go_first_to_visitors_who_have_none():
    async def scenario():
        jobs = Jobs(usual=2)
        jobs.send("a1", "a2", "a3", "b1", "b2", "c1", "d1")
        await jobs.have_started("a1", "a2", "b1", "c1")
        jobs.gates["a1"].set()
        await jobs.have_started("a1", "a2", "b1", "c1", "d1")
        await jobs.drain()
        assert sorted(jobs.finished) == sorted(jobs.tasks)

    run(scenario())


def test_leaving_drops_work_but_frees_no_thread_until_it_has_stopped():
    async def scenario():
        jobs = Jobs(usual=1)
        jobs.send("a1", "a2")
        await jobs.have_started("a1")
        for task in jobs.tasks.values():
            task.cancel()
        jobs.send("a3", "b1")
        await jobs.have_started("a1", "b1")
        await jobs.drain()
        assert jobs.started == ["a1", "b1", "a3"]
        assert sorted(jobs.finished) == ["a3", "b1"]

    run(scenario())


def test_work_sees_its_requests_context_and_keeps_its_error_to_itself():
    request, workers = ContextVar("request"), Workers(1)

    async def scenario():
        with pytest.raises(LookupError):
            await workers.run(request.get, "a")
        request.set("second")
        assert await workers.run(request.get, "a") == "second"

    run(scenario())
