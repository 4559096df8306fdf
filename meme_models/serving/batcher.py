"""Score the requests that are waiting together, on one thread."""

from __future__ import annotations

import queue
import threading
from concurrent.futures import Future
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from meme_models.parallel import side_by_side
from meme_models.reading.decode import NamedBytes
from meme_models.serving.options import Options

if TYPE_CHECKING:
    from meme_models.reading.meme import Meme
    from meme_models.scoring.rows import Row
    from meme_models.scoring.scorer import Scorer

MAX_BATCH = 8


@dataclass(frozen=True)
class Scored:
    """`meme` is as it was read; `row` is scored with the visitor's changes."""

    scorer: Scorer
    meme: Meme
    row: Row


@dataclass(eq=False)
class _Job:
    scorer: Scorer
    file: NamedBytes
    options: Options
    result: Future[Scored] = field(default_factory=Future)
    # ZeroGPU finds the visitor whose quota a call spends in the context of their request.
    context: Context = field(default_factory=copy_context)


class Batcher:
    """A lone request starts at once; those that come meanwhile form the next batch."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[_Job] = queue.SimpleQueue()
        threading.Thread(target=self._work, name="scoring", daemon=True).start()

    def submit(self, scorer: Scorer, file: NamedBytes, options: Options) -> Future[Scored]:
        job = _Job(scorer, file, options)
        self._jobs.put(job)
        return job.result

    def _work(self) -> None:
        while True:
            _run(self._next_batch())

    def _next_batch(self) -> list[_Job]:
        jobs = [self._jobs.get()]
        while len(jobs) < MAX_BATCH and not self._jobs.empty():
            jobs.append(self._jobs.get())
        return [job for job in jobs if job.result.set_running_or_notify_cancel()]


def _run(jobs: list[_Job]) -> None:
    read = {job: meme for job, meme in zip(jobs, side_by_side(_read, jobs), strict=True) if meme}
    for scorer in {job.scorer for job in read}:
        _score(scorer, {job: meme for job, meme in read.items() if job.scorer is scorer})


def _read(job: _Job) -> Meme | None:
    from meme_models.reading.meme import read_meme

    try:
        return read_meme(job.file, job.scorer.ocr)
    except Exception as error:
        job.result.set_exception(error)
        return None


def _score(scorer: Scorer, read: dict[_Job, Meme]) -> None:
    from meme_models.explaining.what_if import strike_out

    first = next(iter(read))
    try:
        changed = [
            strike_out(scorer, meme, job.options.text, job.options.struck) for job, meme in read.items()
        ]
        rows = first.context.run(
            scorer.score_read, [meme for meme, _ in changed], [text for _, text in changed]
        )
    except Exception as error:
        if len(read) == 1:
            first.result.set_exception(error)
            return
        # One visitor's meme must not fail the others'.
        for job, meme in read.items():
            _score(scorer, {job: meme})
        return
    for (job, meme), row in zip(read.items(), rows, strict=True):
        job.result.set_result(Scored(scorer, meme, row))
