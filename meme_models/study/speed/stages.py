"""Where our time goes. In a real run the stages overlap, so here they take turns on one core."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict

from meme_models.common.examples import example_paths
from meme_models.common.terminal import progress
from meme_models.reading.media.decode import decode
from meme_models.reading.meme import Meme
from meme_models.reading.reader import read
from meme_models.runtime.threads import batches
from meme_models.runtime.torch_threads import use_one_core
from meme_models.scoring.cpu import CpuEncoders
from meme_models.scoring.gpu import GpuEncoders
from meme_models.scoring.scorer import Scorer


class Stage(TypedDict):
    seconds_per_meme: float
    share: float


def time_stages(scorer: Scorer, files: Sequence[Path]) -> dict[str, Stage]:
    with ThreadPoolExecutor(1, initializer=use_one_core) as one_core:
        one_core.submit(_add_batch, defaultdict(float), scorer, example_paths()[:1]).result()  # To warm up.
        seconds: dict[str, float] = defaultdict(float)
        for batch in batches(progress(files, "stages", len(files)), scorer.batch_size):
            one_core.submit(_add_batch, seconds, scorer, batch).result()
    total = sum(seconds.values())
    return {
        name: Stage(seconds_per_meme=round(spent / len(files), 5), share=round(spent / total, 4))
        for name, spent in seconds.items()
    }


def _add_batch(seconds: dict[str, float], scorer: Scorer, files: Sequence[Path]) -> None:
    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds[name] += time.perf_counter() - start

    backend = scorer.backend
    encoders = backend.on_gpu if isinstance(backend, GpuEncoders) else backend
    with stage("decode"):
        pictures = [decode(file) for file in files]
    with stage("ocr"):
        readings = [read(picture, scorer.ocr) for picture in pictures]
    with stage("paint_out"):
        memes = list(map(scorer.prepare, map(Meme.of, pictures, readings)))
    with stage("picture_encoder"):
        views = [view for meme in memes for view in meme.views]
        picture_features = encoders.picture_features(views)
    with stage("text_encoders"):
        captions = [one.caption(part) for one in readings for part in one.judged]
        text_features = encoders.text_features(captions, picture_features)
    with stage("close_calls"):
        if isinstance(encoders, CpuEncoders):
            encoders.settle_close_calls(views, captions, picture_features, text_features)
    with stage("head_and_verdict"):
        scorer.judge.of_features(memes, picture_features, text_features)
