"""`bench`: warm up and time each way of scoring in turn, on the same memes with the same threads."""

import os
import random
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

import numpy as np
import torch

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.examples import example_paths
from meme_models.common.terminal import progress, say
from meme_models.datasets.layouts import read_layout
from meme_models.evaluation.metrics import auroc
from meme_models.models.model import load_model
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.reading.media.decode import skip_unreadable
from meme_models.runtime.gpu import gpu
from meme_models.runtime.int8_cache import wait_for_int8
from meme_models.runtime.threads import cores
from meme_models.scoring.scorer import Scorer
from meme_models.sources.folders import find_pictures
from meme_models.study.speed.baselines import ScoreFiles, load_baselines
from meme_models.study.speed.stages import Stage, time_stages

FORMAT_VERSION = 1


class Timing(TypedDict):
    memes_per_second: float
    seconds_per_meme: float
    cpu_seconds_per_meme: float


class Report(TypedDict):
    """The results of `bench`. `speedup` is `ours` over `easyocr_stack`. `auroc` is None without labels."""

    format_version: int
    memes: int
    threads: int
    device: str
    speedup: float
    paths: dict[str, Timing]
    stages: dict[str, Stage]
    auroc: dict[str, float] | None


def bench(folder: Path, limit: int | None = None) -> Report:
    """Time our scorer and the papers' stacks on a folder of memes, and report speeds, stages and AUROC."""
    files = sample(folder, limit)
    labels = labels_of(folder, files)
    torch.set_num_threads(cores())
    os.environ["OMP_THREAD_LIMIT"] = str(cores())  # Tesseract reads only this.
    warnings.filterwarnings("ignore", ".*pin_memory.*")
    wait_for_int8()
    model = load_model(DEFAULT_MODEL)
    scorer = Scorer(model)
    paths: dict[str, ScoreFiles] = {
        "ours": lambda files: (row["score"] for row in scorer.score_many(files, remembered=0)),
        **load_baselines(model),
    }
    # We load the second text encoder and the word lists only when a meme needs them.
    list(progress(paths["ours"](files), "warming up", len(files)))
    timings, scores = {}, {}
    for name, score in paths.items():
        list(score(example_paths()[:1]))
        timings[name], scores[name] = _timed(name, score, files)
    return Report(
        format_version=FORMAT_VERSION,
        memes=len(files),
        threads=cores(),
        device=gpu() or "cpu",
        speedup=round(timings["ours"]["memes_per_second"] / timings["easyocr_stack"]["memes_per_second"], 2),
        paths=timings,
        stages=time_stages(model, files),
        auroc={name: round(auroc(np.array(labels), scores[name]), 4) for name in ("ours", "untuned")}
        if labels
        else None,
    )


def _timed(name: str, score: ScoreFiles, files: Sequence[Path]) -> tuple[Timing, np.ndarray]:
    """Score the files one way, and return the time that it took and the scores."""
    start, cpu_start = time.perf_counter(), _cpu_seconds()
    scores = list(progress(score(files), name, len(files)))
    seconds, cpu_seconds = time.perf_counter() - start, _cpu_seconds() - cpu_start
    timing = Timing(
        memes_per_second=round(len(files) / seconds, 4),
        seconds_per_meme=round(seconds / len(files), 4),
        cpu_seconds_per_meme=round(cpu_seconds / len(files), 4),
    )
    return timing, np.array(scores)


def _cpu_seconds() -> float:
    """Return the CPU time used so far, with that of child processes, where Tesseract runs."""
    spent = os.times()
    return spent.user + spent.system + spent.children_user + spent.children_system


def sample(folder: Path, limit: int | None) -> list[Path]:
    """Pick up to `limit` readable pictures from a folder at random. Reading them warms the disk cache."""
    if not folder.is_dir():
        raise UsageError(f"There is no folder {folder}.")
    files = list(find_pictures([folder]))
    if limit and limit < len(files):
        files = sorted(random.Random(0).sample(files, limit))
    if readable := list(skip_unreadable(files)):
        return readable
    raise UsageError(f"Found no pictures in {folder}.")


def labels_of(folder: Path, files: list[Path]) -> list[int] | None:
    """Look up the files' labels. Return None unless every file has one, and both classes occur."""
    try:
        known = {one.name: one.label for split in read_layout(folder).values() for one in split}
    except MemeModelsError as error:
        say(f"AUROC is left out. {error}")
        return None
    labels = [known[str(file)] for file in files if str(file) in known]
    if len(labels) < len(files) or len(set(labels)) < 2:
        say("AUROC is left out. It needs a label for every meme, and memes of both classes.")
        return None
    return labels
