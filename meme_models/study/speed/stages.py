"""Time each stage of our pipeline. In a real run the stages overlap, so here they take turns on one core."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypedDict

from meme_models.common.terminal import progress
from meme_models.models.model import Model
from meme_models.reading.media.decode import decode
from meme_models.reading.meme import Meme
from meme_models.reading.reader import read_pictures
from meme_models.runtime.cache import use_cache
from meme_models.runtime.threads import batches, parallel_stream
from meme_models.scoring.judging import judge, passage_input


class Stage(TypedDict):
    seconds_per_meme: float
    share: float


def time_stages(model: Model, files: Sequence[Path]) -> dict[str, Stage]:
    """Give each stage's time for a meme, and its share of the whole. This process then keeps to one core."""
    os.environ["OMP_NUM_THREADS"] = "1"
    seconds: dict[str, float] = defaultdict(float)
    groups = batches(progress(files, "stages", len(files)), model.batch_size)
    list(parallel_stream(partial(_time_batch, seconds, model), groups))
    total = sum(seconds.values())
    return {
        name: Stage(seconds_per_meme=round(spent / len(files), 5), share=round(spent / total, 4))
        for name, spent in seconds.items()
    }


def _time_batch(seconds: dict[str, float], model: Model, files: Sequence[Path]) -> None:
    """Score one batch stage by stage, and add each stage's time to `seconds`."""

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name] += time.perf_counter() - start

    with stage("decode"):
        pictures = [decode(file) for file in files]
    with stage("ocr"):
        readings = read_pictures(pictures)
    with stage("paint_out"):
        memes = list(map(Meme.of, pictures, readings))
        passages = [passage_input(meme, passage) for meme in memes for passage in meme.reading.judged]
    with use_cache({}):  # So that the last stage does not encode the passages again.
        with stage("picture_encoder"):
            features = model.encoders.picture_features(passages)
        with stage("text_encoders"):
            model.encoders.text_features(passages, features)
        with stage("head_and_verdict"):
            judge(model, memes)
