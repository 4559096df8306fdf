"""Real processes, killed."""

import json
import random
import subprocess
import sys
import time

import psutil
import pytest

import meme_models
from meme_models.batch.cluster import plan_workers
from tests.support.confined import confined_environment
from tests.support.rows import nearly

PATIENCE_SECONDS = 600


def start(*arguments):
    return subprocess.Popen([sys.executable, "-m", "meme_models", "score", *map(str, arguments)])


def wait_for_rows(process, output, count):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not output.exists() or output.read_bytes().count(b"\n") < count:
        assert process.poll() is None, "the run ended early"
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_same_rows(output, plain_rows):
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    # A meme's neighbours in a batch can move the last rounded digit.
    assert rows == list(map(nearly, plain_rows))


def test_a_run_killed_at_random_and_resumed_gives_the_same_rows(
    archive, plain_rows, keywords, tmp_path, monkeypatch
):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    output, chance = tmp_path / "rows.jsonl", random.Random(0)
    written = 0
    for _ in range(2):
        with start(archive, "--model", keywords, "--output", output, "--resume") as process:
            try:
                wait_for_rows(process, output, written + chance.randint(1, 8))
                time.sleep(chance.uniform(0, 0.1))
            finally:
                process.kill()
        written = output.read_bytes().count(b"\n")
        assert written < len(plain_rows)
    assert start(archive, "--model", keywords, "--output", output, "--resume").wait(PATIENCE_SECONDS) == 1
    assert_same_rows(output, plain_rows)


@pytest.fixture
def real_rows(archive):
    """The rows of the default model."""
    return list(meme_models.load().score_many(str(archive)))


@pytest.fixture
def confined(real_rows, monkeypatch):
    """The encoders must be on disk already."""
    with confined_environment() as variables:
        for name, value in (variables | {"HF_HUB_OFFLINE": "1"}).items():
            monkeypatch.setenv(name, value)
        yield


@pytest.mark.usefixtures("confined")
def test_ray_with_a_worker_killed_gives_the_same_rows(archive, real_rows, tmp_path, monkeypatch, capfd):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 1}')
    # Ray runs its workers at a low priority, and other tests would starve them.
    monkeypatch.setenv("RAY_worker_niceness", "0")
    output = tmp_path / "rows.jsonl"
    with start(archive, "--output", output, "--engine", "ray") as process:
        try:
            wait_for_rows(process, output, 1)
            cluster = psutil.Process(process.pid).children(recursive=True)
            commands = {member: " ".join(member.cmdline()) for member in cluster}
            sockets = [socket for member in cluster for socket in member.net_connections("tcp")]
            (worker,) = (member for member in cluster if commands[member].startswith("ray::MapWorker"))
            worker.kill()
            assert output.read_bytes().count(b"\n") < len(real_rows)
            assert process.wait(PATIENCE_SECONDS) == 1
        finally:
            process.kill()
    assert_same_rows(output, real_rows)
    assert capfd.readouterr().out == ""
    assert {socket.laddr.ip.removeprefix("::ffff:") for socket in sockets} - {"::1"} == {"127.0.0.1"}
    assert not [command for command in commands.values() if "dashboard.py" in command]


@pytest.mark.parametrize(
    ("nodes", "plan"),
    [
        ([{"CPU": 8, "memory": 64e9}, {"CPU": 4, "memory": 64e9}], (12, 0)),
        ([{"CPU": 64, "memory": 8e9}], (4, 0)),
        ([{"CPU": 2, "memory": 1e9}], (1, 0)),
        ([{"CPU": 2, "memory": 8e9}, {"CPU": 32, "GPU": 4, "memory": 64e9}], (12, 0.3333)),
        ([{"CPU": 64, "GPU": 1, "memory": 512e9}], (16, 0.0625)),
    ],
)
def test_workers_fit_the_cluster(nodes, plan):
    assert plan_workers(nodes) == plan
