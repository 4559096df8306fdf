"""Real worker processes, which start here after the first batch."""

import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
from PIL import Image

import meme_models
from meme_models.common.examples import example_paths
from meme_models.common.settings import Settings
from meme_models.datasets.examples import Example
from meme_models.datasets.features import features
from meme_models.labelling.importing.finds import FoundFile
from meme_models.labelling.importing.importer import Importer
from meme_models.labelling.pool import Pool
from meme_models.runtime import processes
from meme_models.runtime.processes import WorkerProcesses
from meme_models.runtime.threads import batches, parallel_stream
from meme_models.scoring.pipeline import ScoreRequest
from tests.support.pictures import animated, encoded, meme
from tests.support.server import PATIENCE_SECONDS

pytestmark = pytest.mark.slow
WORDS = ["apples", "bread", "candles", "dinner", "eagles", "forest", "garden", "harbour", "island", "jungle"]


@pytest.fixture
def answers(monkeypatch):
    """The process ids of the workers that have answered a batch, with one for each answer."""
    pids, ask = [], processes._Worker.ask

    def recorded(worker, batch):
        if (outputs := ask(worker, batch)) is not None:
            pids.append(worker._process.pid)
        return outputs

    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setattr(processes, "SECONDS_BEFORE_STARTING", 0)
    monkeypatch.setattr(processes, "WORKER_BYTES", 1)
    monkeypatch.setattr(processes, "MAX_CORES_FOR_THREADS", 1)
    monkeypatch.setattr(processes._Worker, "ask", recorded)
    yield pids
    assert not any(map(psutil.pid_exists, pids))


@pytest.fixture
def one_worker(monkeypatch):
    """Each worker that loads the real model takes a gigabyte."""
    monkeypatch.setattr(processes, "_workers_that_fit", lambda: 1)


def negated(numbers, dies_on=(), once=None, parent=None):
    time.sleep(0.01)
    if os.getpid() != parent and set(numbers) & set(dies_on) and not (once and once.exists()):
        if once:
            once.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return [-number for number in numbers]


def run(work, items=range(60)):
    with WorkerProcesses(work, str) as workers:
        return [output for batch in parallel_stream(workers, batches(items, 3)) for output in batch]


def test_a_large_job_moves_to_a_process_for_each_core_and_keeps_its_order(answers):
    assert run(negated) == negated(range(60))
    assert len(set(answers)) == 2 and len(answers) > 15


@pytest.mark.parametrize("limit", ["SECONDS_BEFORE_STARTING", "MAX_CORES_FOR_THREADS"])
def test_a_small_job_or_a_small_machine_starts_no_process(answers, monkeypatch, limit):
    monkeypatch.setattr(processes, limit, 10)
    assert run(negated) == negated(range(60)) and not answers


def test_no_process_is_started_without_the_memory_for_it(answers, monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("1000\n")
    monkeypatch.setattr(processes, "_CONTAINER_LIMITS", [tmp_path / "memory.max"])
    assert run(negated) == negated(range(60)) and not answers


def test_an_item_that_kills_its_worker_costs_only_itself(answers):
    outputs = run(partial(negated, dies_on=(40, 50)))
    assert outputs == [str(number) if number in (40, 50) else -number for number in range(60)]


def test_an_item_that_killed_a_worker_is_not_tried_here_when_workers_are_few(answers, one_worker):
    with WorkerProcesses(partial(negated, dies_on=[7], parent=os.getpid()), str) as workers:
        workers([1])
        busy = workers._borrow()
        threading.Timer(0.5, workers._idle.append, [busy]).start()
        assert (workers([7]), workers([7], is_a_retry=True)) == ([-7], ["7"])


def test_a_worker_that_is_killed_once_costs_nothing(answers, tmp_path):
    assert run(partial(negated, dies_on=[40], once=tmp_path / "died")) == negated(range(60))
    assert (tmp_path / "died").exists()


@pytest.mark.parametrize(
    "work", [partial(negated, dies_on=range(60), parent=os.getpid()), lambda numbers: negated(numbers)]
)
def test_workers_that_can_do_nothing_blame_no_item(answers, capfd, work):
    assert run(work) == negated(range(60))
    assert capfd.readouterr().err.count("Threads do the work") == 1


def test_an_error_in_a_worker_is_raised_as_itself(answers):
    with pytest.raises(TypeError, match="unary -"):
        run(negated, [*range(40), "text"])
    assert answers


def test_rows_and_results_are_the_same_from_processes(scorer, answers, one_worker):
    slides = animated([meme("good morning"), meme("good night")])
    files = [*example_paths(), *(encoded(meme(word)) for word in WORDS), b"junk", slides, Path("gone.png")]
    rows = list(scorer.score_many(files, post="lovely weather"))
    assert len(answers) > len(set(answers)) > 0
    assert rows == [next(scorer.score_many([file], post="lovely weather")) for file in files]
    answers.clear()
    results = list(scorer.results(map(ScoreRequest, files[:-3])))
    assert answers and [one.row for one in results] == list(map(scorer.score, files[:-3]))


def test_an_open_animation_keeps_its_frames(keywords, answers, tmp_path):
    (tmp_path / "slides.gif").write_bytes(animated([meme("good morning"), meme("good night")]))
    files = [*(encoded(meme(word)) for word in WORDS * 2), Image.open(tmp_path / "slides.gif")]
    *_, last = meme_models.load(keywords).score_many(files, remembered=0)
    assert answers and "night" in last["text"].lower()


def test_training_features_from_processes_fill_the_cache_on_disk(scorer, answers, one_worker, monkeypatch):
    examples = [Example(word, partial(encoded, meme(f"{word} again")), 0) for word in WORDS * 2]
    encode = partial(features, scorer.model.config.architecture, examples, scorer.model.tuned)
    first = encode()
    assert answers
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr("meme_models.scoring.pipeline.read_pictures", None)
    assert torch.equal(first.columns, encode().columns)


def test_an_import_uses_processes(keywords, answers, tmp_path):
    files = [FoundFile(word, partial(encoded, meme(word, seed=at))) for at, word in enumerate(WORDS + WORDS)]
    with (
        Pool(Settings(tmp_path, None, False)) as pool,
        Importer(pool, partial(meme_models.load, keywords), True) as importer,
    ):
        importer.add(files)
    assert answers and importer.outcome.added == len(files)


SCRIPT = """
import itertools, os, sys
import meme_models
from meme_models.common.examples import example_paths
from meme_models.runtime import processes

print("once", flush=True)
os.environ["OMP_NUM_THREADS"] = "2"
processes.SECONDS_BEFORE_STARTING, processes.MAX_CORES_FOR_THREADS, processes.WORKER_BYTES = 0, 1, 1
try:
    for row in meme_models.load(sys.argv[1]).score_many(itertools.cycle(example_paths()), remembered=0):
        print(row["verdict"], flush=True)
except KeyboardInterrupt:
    sys.exit(130)
"""


@pytest.mark.parametrize("stop", [os.kill, os.killpg], ids=["killed", "Ctrl-C"])
def test_a_script_with_no_main_guard_runs_once_and_leaves_no_worker(keywords, tmp_path, stop):
    (tmp_path / "script.py").write_text(SCRIPT)
    command, pipes = [sys.executable, tmp_path / "script.py", keywords], subprocess.PIPE
    with subprocess.Popen(command, stdout=pipes, stderr=pipes, text=True, start_new_session=True) as script:
        lines = [script.stdout.readline() for _ in range(30)]
        children = psutil.Process(script.pid).children()
        stop(script.pid, signal.SIGKILL if stop is os.kill else signal.SIGINT)
        # The workers hold its pipes, so this also waits for them.
        rest, errors = script.communicate(timeout=PATIENCE_SECONDS)
    assert len(children) >= 2 and ("".join(lines) + rest).count("once") == 1 and "Traceback" not in errors
    assert script.returncode == (-signal.SIGKILL if stop is os.kill else 130)
