"""Score memes: the one path behind the page, the command and the Python call."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from PIL import Image

from meme_models.device import gpu
from meme_models.parallel import BATCH_SIZE, batches, cores, pipeline, side_by_side
from meme_models.reading.decode import Source, UnreadableFile
from meme_models.reading.engines import DEFAULT_ENGINE, load_engine
from meme_models.reading.meme import Meme, read_meme
from meme_models.reading.words import Reading
from meme_models.scoring.caption import check_caption
from meme_models.scoring.config import Thresholds
from meme_models.scoring.cpu import CpuEncoders
from meme_models.scoring.features import Encoders
from meme_models.scoring.gpu import GpuEncoders
from meme_models.scoring.model import Model
from meme_models.scoring.reposts import REMEMBERED, Job, Reposts
from meme_models.scoring.rows import Row
from meme_models.scoring.threads import use_one_core
from meme_models.scoring.verdict import check_threshold, doubt_about, judge
from meme_models.scoring.zerogpu import BorrowedGpu, borrowed_gpu

# A core multiplies matrices at its full rate from about four pictures up.
_CPU_BATCH_SIZE = 8


@dataclass(frozen=True)
class _Prepared:
    """A meme with only what the encoders need, so that a batch of large pictures stays small."""

    name: str | None
    reading: Reading
    view: Image.Image


class Scorer:
    """`threshold` replaces the model's own flagging threshold."""

    def __init__(self, model: Model, ocr: str = DEFAULT_ENGINE, threshold: float | None = None) -> None:
        self.thresholds = model.config.thresholds
        check_threshold(threshold)
        if threshold is not None:
            self.thresholds = Thresholds(review=min(self.thresholds.review, threshold), hateful=threshold)
        load_engine(ocr)
        self.name = model.config.name
        self.ocr = ocr
        self.model = model
        self.encoders = model.encoders
        self.backend = _backend(self.encoders)
        self.batch_size = _CPU_BATCH_SIZE if isinstance(self.backend, CpuEncoders) else BATCH_SIZE
        torch.set_num_threads(min(torch.get_num_threads(), cores()))

    def score(self, image: Source, text: str | None = None) -> Row:
        """Score a path, bytes or PIL image; `text` replaces the caption. Raises `UnreadableFile`."""
        check_caption(text)
        return self.score_read([read_meme(image, self.ocr)], [text])[0]

    def score_many(
        self, images: Iterable[Source | UnreadableFile], text: str | None = None, remembered: int = REMEMBERED
    ) -> Iterator[Row]:
        """A row for each, in order, made a batch at a time. A file that fails gets a row with `error`.

        A copy of one of the last `remembered` files gets that file's result without being scored again.
        """
        check_caption(text)
        jobs = map(Reposts(remembered).job, images)
        groups = batches(jobs, self.batch_size)
        for done in pipeline(self._prepare_job, partial(self._finish_jobs, text), groups, use_one_core):
            yield from (job.outcome.row_for(job.name, self.name) for job in done)

    def score_read(self, memes: Sequence[Meme], texts: Sequence[str | None]) -> list[Row]:
        """Score memes that are already read, each with a typed caption, or None for the one read."""
        for text in texts:
            check_caption(text)
        return self._score(side_by_side(self._prepare, memes), texts)

    def row(self, meme: Meme | _Prepared, text: str | None, score: float) -> Row:
        score = round(score, 4)
        caption = meme.reading.text if text is None else text
        verdict, reason = judge(score, self.thresholds, doubt_about(meme.reading, text), caption)
        return Row(
            path=meme.name,
            score=score,
            verdict=verdict,
            reason=reason,
            text=caption,
            model=self.name,
            error=None,
        )

    def _prepare(self, meme: Meme) -> _Prepared:
        return _Prepared(meme.name, meme.reading, self.encoders.view(meme.image, meme.reading.lettering))

    def _prepare_job(self, job: Job) -> tuple[Job, _Prepared | None]:
        try:
            return job, None if job.source is None else self._prepare(read_meme(job.source, self.ocr))
        except UnreadableFile as error:
            job.outcome.cause = error.cause
            return job, None

    def _finish_jobs(self, text: str | None, prepared: list[tuple[Job, _Prepared | None]]) -> list[Job]:
        new = [(job.outcome, meme) for job, meme in prepared if meme]
        rows = self._score([meme for _, meme in new], [text] * len(new))
        for (outcome, _), row in zip(new, rows, strict=True):
            outcome.row = row
        return [job for job, _ in prepared]

    def _score(self, memes: Sequence[_Prepared], texts: Sequence[str | None]) -> list[Row]:
        if not memes:
            return []
        captions = [
            meme.reading.text if text is None else text for meme, text in zip(memes, texts, strict=True)
        ]
        logits = self.model.logit(*self.backend.features([meme.view for meme in memes], captions))
        return [self.row(*scored) for scored in zip(memes, texts, logits.sigmoid().tolist(), strict=True)]


def _backend(encoders: Encoders) -> CpuEncoders | GpuEncoders | BorrowedGpu:
    """What works out the features."""
    if device := gpu():
        return GpuEncoders(encoders, device)
    return borrowed_gpu(encoders) or CpuEncoders(encoders)
