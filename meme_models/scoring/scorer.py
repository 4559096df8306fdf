"""The scorer that `meme_models.load()` returns: the pipeline, for one meme or a stream of them."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from meme_models.common.errors import UsageError
from meme_models.models.config import Thresholds
from meme_models.models.contract import Classifier, PassageInput
from meme_models.models.untrained import UNTRAINED, Untrained
from meme_models.reading.media.inputs import Source, as_iterable, expand_sources
from meme_models.reading.meme import Meme
from meme_models.reading.ocr import DEFAULT_ENGINE, load_engine
from meme_models.runtime.cache import use_cache
from meme_models.runtime.processes import WorkerProcesses
from meme_models.runtime.threads import batches, parallel_stream
from meme_models.scoring import pipeline
from meme_models.scoring.judging import Result, judge
from meme_models.scoring.known_memes import Memory
from meme_models.scoring.opinion.cascade import Referral, referral_of
from meme_models.scoring.opinion.second_opinion import SecondOpinion
from meme_models.scoring.options import ScoreOptions, Texts, check_post, check_threshold, with_options
from meme_models.scoring.pipeline import ReadMeme, ScoreRequest
from meme_models.scoring.posts import text_as_meme
from meme_models.scoring.result_cache import CACHED_RESULTS, Job, ResultCache
from meme_models.scoring.rows import Row
from meme_models.scoring.speech import judge_with_speech
from meme_models.sources.files import UnreadableFile

Sources = Source | Iterable[Source | UnreadableFile]


class Scorer:
    """Scores memes with a classifier. `threshold` replaces its own, and `memory` knows settled memes.

    With a `second_opinion`, the rows of `score` and `score_many` may have one.
    """

    def __init__(
        self,
        model: Classifier,
        ocr: str = DEFAULT_ENGINE,
        threshold: float | None = None,
        memory: Memory | None = None,
        second_opinion: SecondOpinion | None = None,
    ) -> None:
        check_threshold(threshold)
        if threshold is not None:
            if isinstance(model, Untrained):
                raise UsageError(f"{UNTRAINED} So there is no score to set a threshold on.")
            review = min(model.config.thresholds.review, threshold)
            model = model.with_config(thresholds=Thresholds(review=review, hateful=threshold))
        self.model, self.ocr, self.memory, self.second_opinion = model, ocr, memory, second_opinion
        self.name, self.thresholds, self.policy = (
            model.config.name,
            model.config.thresholds,
            model.config.policy,
        )
        self.batch_size = model.batch_size
        # Whatever cannot be loaded then fails now, and not at the first meme.
        if ocr != DEFAULT_ENGINE:  # It may be missing, which must be said before any download.
            load_engine(ocr)
        with ThreadPoolExecutor(1) as beside:
            engine = beside.submit(load_engine, ocr)
            model.classify([PassageInput("")])
            engine.result()

    def score(self, image: Source, text: str | None = None, post: str | None = None) -> Row:
        """Score a path, bytes, a binary file, a PIL image, an array or a `datasets` image.

        `text` replaces the caption, unless it is blank. `post` is the text that came with the meme, and the
        worse of the two counts. Raises `UnreadableFile`.
        """
        result = self.result(ScoreRequest(image, ScoreOptions.of(text, post)), self.memory)
        if not (second := self.second_opinion) or not (referral := referral_of(result, self.model.config)):
            return result.row
        return second.apply(result.row, referral, second.ask(referral.question).result())

    def score_post(self, post: str) -> Row:
        """Score text that came with no picture."""
        return self.post_result(post).row

    def score_many(
        self, images: Sources, text: Texts = None, remembered: int = CACHED_RESULTS, post: Texts = None
    ) -> Iterator[Row]:
        """Yield a row for each meme, in order. Folders are searched. A failed file's row has `error`.

        `text` and `post` are each one for all of the memes, or a list with one for each. A copy of one of the
        last `remembered` files gets that file's result without being scored again.
        """
        shared_post = self.post_result(post) if isinstance(post, str) and check_post(post) else None
        cache, given = ResultCache(remembered), with_options(as_iterable(images), text, post)
        jobs = (cache.job(source, options) for one, options in given for source in expand_sources([one]))

        # The pool that `memory` searches is open in this process alone.
        work = partial(_rows, self.model, self.ocr, self.memory, bool(self.second_opinion))
        workers = WorkerProcesses(work, ScoreRequest.crashed, allowed=self.memory is None)

        def run(batch: list[Job]) -> list[tuple[Job, Referral | None]]:
            referrals = {}
            new = [
                (job, ScoreRequest(job.source, job.options, post=shared_post))
                for job in batch
                if job.source is not None
            ]
            for (job, _), one in zip(new, workers([request for _, request in new]), strict=True):
                if isinstance(one, UnreadableFile):
                    job.outcome.cause = one.cause
                else:
                    job.outcome.row, referrals[id(job)] = one
            return [(replace(job, source=None), referrals.get(id(job))) for job in batch]

        with workers:
            scored = chain.from_iterable(parallel_stream(run, batches(jobs, self.batch_size)))
            yield from (job.row(self.name, self.policy) for job in self._with_opinions(scored))

    def embed(self, images: Sources) -> np.ndarray:
        """Give a row for each meme: the features of picture and words that its score comes from.

        Raises `UnreadableFile`, since a missing row would shift the rest.
        """
        rows = [self.model.classify([PassageInput("")])[0].features]
        if rows[0] is None:
            raise UsageError(f"{self.name} gives no features.")
        rows += (
            pipeline.or_raise(one).prediction.features
            for one in self.results(map(ScoreRequest, expand_sources(images)))
        )
        return np.array(rows)[1:]

    def result(
        self, request: ScoreRequest, memory: Memory | None = None, features: dict[bytes, bytes] | None = None
    ) -> Result:
        """Score one meme, and give all that is behind its row. Raises `UnreadableFile`.

        `features` is a cache to fill, so that an explanation need not compute them again.
        """
        with use_cache({} if features is None else features):
            return pipeline.or_raise(pipeline.run(self.model, [request], self.ocr, memory)[0])

    def post_result(self, post: str) -> Result:
        """Score text that came with no picture, and give all that is behind its row."""
        return judge(self.model, [text_as_meme(check_post(post) or "")])[0]

    def read_batch(self, requests: Sequence[ScoreRequest]) -> list[ReadMeme | UnreadableFile]:
        """Run the first half of the pipeline on a batch: decode and read."""
        return pipeline.read_batch(requests, self.ocr)

    def score_read(self, memes: Sequence[Meme]) -> list[Row]:
        """Run the second half of the pipeline on a batch that has been read: classify and decide."""
        return [result.row for result in judge_with_speech(self.model, memes)]

    def results(self, requests: Iterable[ScoreRequest]) -> Iterator[Result | UnreadableFile]:
        """Lazily score many memes by the model alone, and yield each one's result or error, in order."""
        with WorkerProcesses(
            partial(pipeline.run, self.model, ocr=self.ocr), ScoreRequest.crashed
        ) as workers:
            for batch in parallel_stream(workers, batches(requests, self.batch_size)):
                yield from batch

    def _with_opinions(self, scored: Iterable[tuple[Job, Referral | None]]) -> Iterator[Job]:
        """Put each opinion in its job's outcome, which later copies of the file share."""
        if not (second := self.second_opinion):
            yield from (job for job, _ in scored)
            return
        for job, referral, answer in second.answers(scored):
            if job.outcome.row and referral and answer:
                job.outcome.row = second.apply(job.outcome.row, referral, answer)
            yield job


def _rows(
    model: Classifier, ocr: str, memory: Memory | None, refers: bool, requests: list[ScoreRequest]
) -> list[tuple[Row, Referral | None] | UnreadableFile]:
    """Give each request's row and, if it `refers`, what to ask about it. A worker process never asks."""
    return [
        one
        if isinstance(one, UnreadableFile)
        else (one.row, referral_of(one, model.config) if refers else None)
        for one in pipeline.run(model, requests, ocr, memory)
    ]
