"""Time scoring and explaining through Python, the command, the page and the API. Needs a quiet machine.

python -m benchmarks.ways_in ../shared/data/religious-hate/validation
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest.mock import patch

import httpx
import psutil
from huggingface_hub import constants
from PIL import Image

import meme_models
from meme_models.cli.options import print_table
from meme_models.runtime.threads import cores, parallel_stream
from meme_models.sources.folders import find_pictures
from tests.support.pictures import animated, encoded
from tests.support.screenshots import LAYOUTS
from tests.support.server import PATIENCE_SECONDS, running_server

ROUNDS = 3


def seconds(work, *arguments, clock=time.perf_counter):
    start = clock()
    work(*arguments)
    return clock() - start


def mean_seconds(work, files):
    return statistics.mean(seconds(work, file) for file in files)


def process(*arguments, **variables):
    """Its seconds, and its peak memory in GB."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | variables,
    )
    _, child.returncode, usage = os.wait4(child.pid, 0)
    assert child.returncode == 0
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def cold(files):
    runs, ratios = [], []
    for file in files:
        torch = process("-c", "import torch")[0]
        runs.append(process("-m", "meme_models", "score", file))
        ratios.append(runs[-1][0] / torch)
    took, memory = map(statistics.median, zip(*runs, strict=True))
    print(
        f"Cold command: {took:.1f} s, {statistics.median(ratios):.2f} times `import torch`, {memory:.2f} GB"
    )
    print("The slowest: {:.1f} s, {:.2f} GB".format(*max(runs)), flush=True)


def first_verdict(files):
    """Time a cold command that has the downloads and nothing converted. Its conversions are stopped."""
    runs = []
    for file in files:
        with tempfile.TemporaryDirectory() as assets:
            Path(assets, "meme-models").mkdir()
            for tower in Path(constants.HF_ASSETS_CACHE, "meme-models").glob("*--*"):
                Path(assets, "meme-models", tower.name).symlink_to(tower)
            torch = process("-c", "import torch")[0]
            took, memory = process("-m", "meme_models", "score", file, HF_ASSETS_CACHE=assets)
            runs.append((took, took / torch, memory))
            for other in psutil.process_iter(["cmdline"]):
                if any(assets in word for word in other.info["cmdline"] or ()):
                    other.kill()
    medians = map(statistics.median, zip(*runs, strict=True))
    print("First verdict: {:.1f} s, {:.2f} times `import torch`, {:.2f} GB".format(*medians), flush=True)


def commands(folder):
    """Time each command on a labelled folder, with an empty cache and pool."""
    rows, count = [], len(list(find_pictures([folder])))
    for name, output in (("score", "rows.jsonl"), ("import", None), ("evaluate", None), ("train", "model")):
        with tempfile.TemporaryDirectory() as home:
            options = ["--output", Path(home, output)] if output else []
            options += ["--save-anyway"] * (name == "train")
            took, memory = process("-m", "meme_models", name, folder, *options, MEME_MODELS_HOME=home)
        rows.append([name, f"{took:.1f}", f"{count / took:.1f}", f"{memory:.2f}"])
    print_table([f"{count} memes", "Seconds", "Memes a second", "GB"], rows)


def warm(scorer, files):
    """Medians of several rounds, since a shared machine's speed drifts."""

    def explain(file):
        meme_models.explain(file, scorer=scorer).report()

    rounds = []
    for _ in range(ROUNDS):
        batch = seconds(lambda: list(scorer.score_many(files))) / len(files)
        alone = mean_seconds(scorer.score, files)
        explained = statistics.median(seconds(explain, file) for file in files[:7])
        rounds.append((alone, alone / batch, batch, explained, explained / alone))
    medians = list(map(statistics.median, zip(*rounds, strict=True)))
    print("Warm: {:.3f} s, {:.2f} times a batch's {:.3f} s a meme".format(*medians[:3]))
    print("A full explanation: {:.2f} s, {:.1f} warm scores".format(*medians[3:]), flush=True)


def posted(http, route, field, file, **data):
    http.post(route, files={field: file.read_bytes()}, data=data).raise_for_status()


def explained_on_the_page(http, files):
    """Time each part of an explanation against a warm score of the same meme, which the server must read."""
    rounds = []
    for file in files:
        score = seconds(posted, http, "/page/score", "files", file)
        start, arrived = time.perf_counter(), {}
        with http.stream("POST", "/page/explain", files={"files": file.read_bytes() + b"\0"}) as reply:
            for line in reply.iter_lines():
                arrived |= dict.fromkeys(json.loads(line), time.perf_counter() - start)
        rounds.append((score, arrived["explanation"], arrived["regions"]))
    score, first, regions = map(statistics.median, zip(*rounds, strict=True))
    print(f"The page's explanation: {first:.2f} s, {first / score:.1f} warm scores of {score:.3f} s")
    print(f"Its map of regions: {regions:.2f} s, {regions / score:.1f} warm scores", flush=True)


def served(scorer, server, http, files):
    page, ours = partial(posted, http, "/page/score", "files"), psutil.Process(server.process.pid)
    first = mean_seconds(page, files[:6])
    again = mean_seconds(partial(page, options='{"struck": [0]}'), files[:6])
    print(f"The page: {first:.3f} s, and {again:.3f} s again with a changed caption")
    rest = files[6:]
    with patch.dict(os.environ, OMP_NUM_THREADS="1"):
        plain = seconds(lambda: list(parallel_stream(scorer.score, rest)), clock=time.process_time)
    with ExitStack() as others:
        for _ in range(cores()):
            others.callback(
                others.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"])).kill
            )
        busy = seconds(lambda: list(map(page, rest)), clock=lambda: sum(ours.cpu_times()[:2]))
    print(f"The server on a busy machine: {busy / plain:.2f} times the CPU that one thread takes", flush=True)


def large_inputs(scorer, http, files, folder):
    first, *others = (Image.open(file).convert("RGB") for file in files)
    contents = {
        "A meme": encoded(first, "JPEG"),
        "A phone's screenshot": encoded(LAYOUTS[0](first, random.Random(0))),
        "Four slides": animated([image.resize((500, 500)) for image in (first, *others)]),
        "12 megapixels": encoded(first.resize((4000, 3000)), "JPEG", quality=90),
    }
    ways = {
        "Python": scorer.score,
        "The page": partial(posted, http, "/page/score", "files"),
        "/v1/score": partial(posted, http, "/v1/score", "file"),
        "Cold command": partial(process, "-m", "meme_models", "score"),
    }
    rows = []
    for name, content in contents.items():
        rows.append([name])
        for at, way in enumerate(ways.values()):
            # The server would remember the words of a file that it has just read.
            (file := folder / "input").write_bytes(content + bytes(at))
            rows[-1].append(f"{seconds(way, file):.2f}")
    print_table(["Seconds", *ways], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    source = parser.parse_args().folder
    warm_up, *memes = random.Random(1).sample(list(find_pictures([source])), 37)
    cold(memes[:5])
    first_verdict(memes[:3])
    commands(source)
    loaded = meme_models.load()
    meme_models.explain(warm_up, scorer=loaded).report()
    warm(loaded, memes[:32])
    with (
        tempfile.TemporaryDirectory() as scratch,
        running_server(Path(scratch), real_model=True) as running,
        httpx.Client(base_url=running.url, timeout=PATIENCE_SECONDS) as client,
    ):
        posted(client, "/page/explain", "files", warm_up)
        explained_on_the_page(client, memes[18:32])
        served(loaded, running, client, memes[:18])
        large_inputs(loaded, client, memes[32:], Path(scratch))
