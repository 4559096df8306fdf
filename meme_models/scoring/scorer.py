"""Score memes: the one path behind the page, the command and the Python call."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from meme_models.models.config import Thresholds
from meme_models.models.model import Model
from meme_models.models.views import encoder_view
from meme_models.reading.media.decode import decode
from meme_models.reading.media.inputs import Source, as_many, name_of, sources_in
from meme_models.reading.media.picture import Picture
from meme_models.reading.meme import Meme, read_meme
from meme_models.reading.ocr import DEFAULT_ENGINE, load_engine
from meme_models.reading.reader import read
from meme_models.reading.words import Reading
from meme_models.runtime.gpu import gpu
from meme_models.runtime.threads import BATCH_SIZE, batches, cores, parallel_map, pipeline
from meme_models.runtime.torch_threads import use_one_core
from meme_models.scoring.borrowing import BorrowingEncoders
from meme_models.scoring.caption import check_caption, check_post
from meme_models.scoring.cpu import CpuEncoders
from meme_models.scoring.edits import edited
from meme_models.scoring.gpu import GpuEncoders
from meme_models.scoring.judging import Backend, Beside, Judge, Judged, Prepared
from meme_models.scoring.memory import KnownMatch, Memory
from meme_models.scoring.options import ScoreOptions, Texts, with_texts
from meme_models.scoring.posts import as_caption, as_card
from meme_models.scoring.result_cache import REMEMBERED, Job, Reposts
from meme_models.scoring.rows import Row
from meme_models.scoring.verdict import check_threshold
from meme_models.sources.files import UnreadableFile

# A core multiplies matrices at its full rate from about four pictures up.
_CPU_BATCH_SIZE = 4

Sources = Source | Iterable[Source | UnreadableFile]


class Scorer:
    """`threshold` replaces the model's own flagging threshold. `memory` knows settled memes."""

    def __init__(
        self,
        model: Model,
        ocr: str = DEFAULT_ENGINE,
        threshold: float | None = None,
        memory: Memory | None = None,
    ) -> None:
        self.thresholds = model.config.thresholds
        check_threshold(threshold)
        if threshold is not None:
            self.thresholds = Thresholds(review=min(self.thresholds.review, threshold), hateful=threshold)
        load_engine(ocr)
        self.name = model.config.name
        self.ocr = ocr
        self.model = model
        self.memory = memory
        self.backend = _backend(model)
        self.batch_size = _CPU_BATCH_SIZE if isinstance(self.backend, CpuEncoders) else BATCH_SIZE
        torch.set_num_threads(min(torch.get_num_threads(), cores()))

    @property
    def judge(self) -> Judge:
        return Judge(self.model, self.thresholds, self.backend)

    def score(self, image: Source, text: str | None = None, post: str | None = None) -> Row:
        """Score a path, bytes, a binary file, a PIL image, an array or a `datasets` image.

        `text` replaces the caption, unless it is blank. `post` is the text that came with the meme, and hate
        in either counts. Raises `UnreadableFile`.
        """
        return self.read_and_score(image, ScoreOptions.of(text, post), self.memory)[1].row

    def score_post(self, post: str) -> Row:
        """Score text that came with no picture."""
        return self.judge_post(post).row

    def judge_post(self, post: str) -> Judged:
        (judged,) = self.judge([self._text(check_post(post) or "")])
        return judged

    def score_many(
        self, images: Sources, text: Texts = None, remembered: int = REMEMBERED, post: Texts = None
    ) -> Iterator[Row]:
        """A row for each, in order, a batch at a time. Folders are searched. A failed file's row has `error`.

        `text` and `post` are each one for all of the memes, or a list with one for each. A copy of one of the
        last `remembered` files gets that file's result without being scored again.
        """
        reposts = Reposts(remembered)
        asked = with_texts(as_many(images), text, post)
        jobs = (reposts.job(source, its) for given, its in asked for source in sources_in([given]))
        prepare = partial(
            self._prepare_job, self.judge_post(post) if post and isinstance(post, str) else None
        )
        for done in pipeline(prepare, self._finish_jobs, batches(jobs, self.batch_size), use_one_core):
            yield from (job.outcome.row_for(job.name, self.name) for job in done)

    def judge_many(self, images: Sources) -> Iterator[Judged | UnreadableFile]:
        """Like `score_many`, with what is behind each row."""

        def prepare(source: Source | UnreadableFile) -> Prepared | UnreadableFile:
            try:
                return (
                    source
                    if isinstance(source, UnreadableFile)
                    else self.prepare(read_meme(source, self.ocr))
                )
            except UnreadableFile as error:
                return error

        def finish(memes: list[Prepared | UnreadableFile]) -> list[Judged | UnreadableFile]:
            judged = iter(self.judge([meme for meme in memes if isinstance(meme, Prepared)]))
            return [next(judged) if isinstance(meme, Prepared) else meme for meme in memes]

        for done in pipeline(prepare, finish, batches(sources_in(images), self.batch_size), use_one_core):
            yield from done

    def embed(self, images: Sources) -> np.ndarray:
        """A row for each meme: the features of picture and words that its score comes from.

        Raises `UnreadableFile`, since a missing row would shift the rest.
        """
        rows = [torch.empty(0, sum(self.model.config.blocks.sizes))]
        for judged in self.judge_many(images):
            if isinstance(judged, UnreadableFile):
                raise judged
            rows.append(torch.cat([judged.picture, judged.text], dim=1))
        return torch.cat(rows).numpy()

    def read_and_score(
        self,
        source: Source,
        asked: ScoreOptions,
        memory: Memory | None = None,
        reading: Reading | None = None,
        has_spare_core: bool = True,
        post: Judged | None = None,
    ) -> tuple[Meme, Judged]:
        """Give the meme as it was read, and its result.

        `reading` is this file's own, and `post` is the result for `asked.post`, each from an earlier call.
        """
        picture, as_it_is = decode(source), not (reading or asked.changes_the_meme)
        with self.looking_ahead(picture, as_it_is and has_spare_core), ThreadPoolExecutor(1) as beside:
            meme = Meme.of(picture, reading or self.read(picture), name_of(source))
            prepared = self.prepare(self.changed(meme, asked.text, asked.struck))
            recalled = beside.submit(_recalled, memory, picture, meme, prepared, asked)
            (alone,) = self.judge([prepared])
        return meme, self.judge.completed(
            alone, self._in_context(prepared, meme, asked, recalled.result(), post)
        )

    def looking_ahead(self, picture: Picture, wanted: bool = True) -> AbstractContextManager[None]:
        """Nearly every meme is judged beside its whole picture, which need not wait for the OCR."""
        architecture = self.model.config.architecture
        is_seen = wanted and not architecture.words_painted_out
        if is_seen and cores() > 1 and isinstance(self.backend, CpuEncoders):
            return self.backend.encoding_ahead(encoder_view(picture.image, architecture.picture_encoder.side))
        return nullcontext()

    def changed(self, meme: Meme, text: str | None = None, struck: Collection[int] = ()) -> Meme:
        """With a typed caption, less the words at these places, in the pixels too if those are seen."""
        return edited(meme, self.model.config.architecture, check_caption(text), struck)

    def score_read(self, memes: Sequence[Meme]) -> list[Row]:
        return [judged.row for judged in self.judge(parallel_map(self.prepare, memes))]

    def read(self, picture: Picture) -> Reading:
        return read(picture, self.ocr)

    def score_on_one_core(self, memes: Sequence[Meme]) -> list[Row]:
        """For a worker among others. It keeps the calling thread to one core from then on."""
        use_one_core()
        judge = self.judge
        if len(memes) > 1 and isinstance(self.backend, CpuEncoders):
            judge = replace(judge, backend=BorrowingEncoders(self.model))
        return [judged.row for judged in judge([self.prepare(meme) for meme in memes])]

    def prepare(self, meme: Meme) -> Prepared:
        views = [self.model.view(meme, passage) for passage in meme.reading.judged]
        return Prepared(meme.name, meme.caption, meme.reading, views)

    def _text(self, text: str) -> Prepared:
        return replace(self.prepare(as_card(text)), is_text=True)

    def _in_context(
        self,
        prepared: Prepared,
        meme: Meme,
        asked: ScoreOptions,
        match: KnownMatch | None,
        post: Judged | None,
    ) -> Prepared:
        beside = []
        if asked.post:
            beside.append(Beside("In the post", post or self._text(asked.post)))
            if not prepared.reading.words and self.model.config.architecture.lettering == "redrawn":
                captioned = self.prepare(self.changed(meme, as_caption(asked.post)))
                beside.append(Beside("With the post as the picture's caption", captioned))
        watermark = self._text(match.watermark) if match and match.watermark else None
        return replace(prepared, match=match, watermark=watermark, beside=tuple(beside))

    def _prepare_job(self, post: Judged | None, job: Job) -> tuple[Job, Prepared | None]:
        if job.source is None:
            return job, None
        try:
            picture = decode(job.source)
            meme = Meme.of(picture, self.read(picture), job.name)
            prepared = self.prepare(self.changed(meme, job.asked.text))
            match = _recalled(self.memory, picture, meme, prepared, job.asked)
            return job, self._in_context(prepared, meme, job.asked, match, post)
        except UnreadableFile as error:
            job.outcome.cause = error.cause
            return job, None

    def _finish_jobs(self, prepared: list[tuple[Job, Prepared | None]]) -> list[Job]:
        new = [(job.outcome, meme) for job, meme in prepared if meme]
        for (outcome, _), judged in zip(new, self.judge([meme for _, meme in new]), strict=True):
            outcome.row = judged.row
        return [job for job, _ in prepared]


def _recalled(
    memory: Memory | None, picture: Picture, meme: Meme, prepared: Prepared, asked: ScoreOptions
) -> KnownMatch | None:
    edited = prepared.caption if asked.changes_the_meme else None
    return memory.recall(picture, meme.reading, edited) if memory else None


def _backend(model: Model) -> Backend:
    """What works out the features."""
    if device := gpu():
        return GpuEncoders(model.encoders, device)
    return CpuEncoders(model)
