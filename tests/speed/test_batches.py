import itertools
import random
import subprocess
import sys
import threading
import time

import pytest

from meme_models.common.examples import example_paths
from meme_models.runtime.threads import available_cores, batches, parallel_map, parallel_stream
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.result_cache import ResultCache
from meme_models.sources.files import NamedBytes
from tests.support.rows import nearly


def test_a_meme_scores_the_same_alone_or_in_a_batch(scorer, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    alone = [nearly(scorer.score(path)) for path in example_paths()]
    assert list(scorer.score_many(example_paths() * 2, remembered=0)) == alone * 2


def test_a_repost_gets_the_first_result_under_its_own_name(scorer):
    meme = example_paths()[0].read_bytes()
    files = [NamedBytes(*file) for file in [("a", meme), ("b", b"junk"), ("c", meme), ("d", b"junk")]]
    first, _, again, junk_again = scorer.score_many(files)
    assert again == first | {"path": "c"}
    assert junk_again["error"].startswith("d: not a picture")


def test_only_the_latest_files_are_remembered():
    reposts = ResultCache(2)
    scored = [reposts.job(bytes([letter]), ScoreOptions()).source for letter in b"abacab"]
    assert scored == [b"a", b"b", None, b"c", None, b"b"]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_stream_keeps_order_and_reads_little_ahead(threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    endless = itertools.count()

    def unevenly(number):
        time.sleep(random.Random(number).random() / 500)
        return number

    results = parallel_stream(lambda batch: parallel_map(unevenly, batch), batches(endless, 4))
    assert list(itertools.islice(results, 10)) == list(batches(range(40), 4))
    assert next(endless) <= 40 + 4 * (2 * threads + 1)
    results.close()


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_work_within_work_shares_the_same_cores(threads, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
    running, counts = set(), []

    def small(number):
        running.add(number)
        time.sleep(0.002)
        counts.append(len(running))
        running.remove(number)
        return 1 / number

    def large(numbers):
        return parallel_map(small, numbers)

    groups = list(batches(range(1, 41), 10))
    assert parallel_map(large, groups) == [[1 / number for number in group] for group in groups]
    assert max(counts) <= threads
    with pytest.raises(ZeroDivisionError):
        parallel_map(large, batches(range(-15, 25), 10))
    assert available_cores() == threads


def test_a_lone_item_is_helped_by_the_idle_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    together = threading.Barrier(3, timeout=60)
    (turns,) = parallel_stream(lambda items: parallel_map(lambda _: together.wait(), items), [range(3)])
    assert sorted(turns) == [0, 1, 2]


def test_a_forked_process_does_not_wait_for_its_parents_threads():
    script = (
        "import os, signal; from meme_models.runtime.threads import parallel_map\n"
        "parallel_map(abs, range(9))\n"
        "if not os.fork(): signal.alarm(60); print(parallel_map(abs, [-1, -2]))\n"
        "else: os.wait()"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[1, 2]\n"
