"""Score memes for the page and the APIs, within the limits on each caller."""

from __future__ import annotations

import asyncio
import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from meme_models.common.rates import Rate
from meme_models.common.refusals import Failed
from meme_models.reading.media.clip import declared_seconds
from meme_models.reading.words import Reading
from meme_models.runtime.threads import cores
from meme_models.scoring.opinion.second_opinion import SecondOpinion
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.sources.files import NamedBytes
from meme_models.sources.kinds import is_clip
from meme_models.web.auth.callers import ApiKeys, Caller, Callers
from meme_models.web.inference.metrics import Metrics
from meme_models.web.inference.models import ServedModels, load_failure
from meme_models.web.inference.opinions import Opinions
from meme_models.web.inference.options import Options, text_cost
from meme_models.web.server.limits import Admission
from meme_models.web.server.uploads import HeldUploads
from meme_models.web.server.workers import Canceller, Workers

if TYPE_CHECKING:
    from meme_models.explaining.explanation import Explanation
    from meme_models.labelling.actions.service import LabellingService
    from meme_models.scoring.judging import Result
    from meme_models.scoring.known_memes import Memory
    from meme_models.scoring.rows import Row
    from meme_models.scoring.scorer import Scorer

_READING_SECONDS = 300
_MAX_READINGS = 200
_CLIP_SECONDS_A_MEME = 10


@dataclass(frozen=True)
class Scored:
    """A meme's result, the scorer that gave it, and the features that were computed on the way."""

    scorer: Scorer
    result: Result
    features: dict[bytes, bytes]

    @property
    def row(self) -> Row:
        return self.result.row

    def explained(self, options: Options) -> Explanation:
        """Explain the meme's picture and caption, with the typed caption and struck words of `options`."""
        from meme_models.explaining.explanation import Explanation

        return Explanation(self.scorer, self.result.meme, options.text, options.struck, self.features)


class ScoringService:
    """What the scoring routes share: the models, their worker threads, the limits and the uploads."""

    def __init__(
        self, upload_folder: str, models: ServedModels, keys: ApiKeys, second: SecondOpinion | None = None
    ) -> None:
        self.scoring = Admission(slots=24, slots_each=6, rate=Rate(burst=120, per_minute=60))
        self.inspecting = Admission(slots=6, slots_each=3, rate=Rate(burst=30, per_minute=10))
        self.uploading = Admission(slots=32, slots_each=16, rate=Rate(burst=240, per_minute=120), key_cost=0)
        self.opinions = Opinions(second, self.scoring) if second else None
        self.uploads = HeldUploads(upload_folder)
        self.models = models
        self.callers = Callers(keys)
        self.canceller = Canceller()
        self.metrics = Metrics(models.policy)
        self.pool: LabellingService | None = None
        self.memory: Memory | None = None
        # Recent OCR results, by visitor and file. If they were shared, a quick answer would give away
        # another visitor's meme. Only the event loop uses them.
        self._readings: dict[tuple[str | None, bytes], Reading] = {}
        self._scorers = Workers(cores())
        self._inspectors = Workers(1)
        self.run = self._scorers.run
        # Slow work, such as an explanation, has threads of its own, so that no verdict waits for it.
        self.inspect = self._inspectors.run

    async def scorer(self, model: str | None, visitor: str | None) -> Scorer:
        """Wait for a model to load, and give its scorer."""
        try:
            return await asyncio.wrap_future(self.models.scorer(model))
        except Failed as error:
            raise load_failure(visitor, error) from None

    async def charge(
        self, admission: Admission, caller: Caller, options: Sequence[Options], memes: int = 1
    ) -> None:
        """Charge a request's memes and its text to the caller's rate limit. Call it before scoring."""
        admission.charge(caller, memes + await asyncio.to_thread(sum, map(text_cost, options)))

    async def charge_file(
        self, admission: Admission, caller: Caller, options: Options, file: NamedBytes
    ) -> None:
        """Charge a request of one file. A clip counts as more memes, by its length."""
        seconds = await asyncio.to_thread(declared_seconds, file.content) if is_clip(file.content) else 0
        await self.charge(admission, caller, [options], 1 + int(seconds // _CLIP_SECONDS_A_MEME))

    async def post_result(self, options: Options, visitor: str | None) -> Result:
        """Score the post's text alone, on a worker thread."""
        scorer = await self.scorer(options.model, visitor)
        return await self.run(partial(scorer.post_result, options.post or ""), visitor)

    async def score(
        self, file: NamedBytes, options: Options, caller: Caller, post: Result | None = None
    ) -> Scored:
        """Score one meme on a worker thread, and reuse its OCR if this caller has just sent it.

        It is looked up in the pool if `caller.known`. `post` is from `post_result`, if already scored.
        """
        scorer = await self.scorer(options.model, caller.visitor)
        context = await asyncio.to_thread(ScoreOptions.of, options.text, options.post, options.struck)
        key = caller.visitor, (await asyncio.to_thread(hashlib.sha256, file.content)).digest()
        request = ScoreRequest(file, context, self._readings.get(key), post)
        memory = self.memory if caller.known else None
        features: dict[bytes, bytes] = {}
        result = await self.run(partial(scorer.result, request, memory, features), caller.visitor)
        if key not in self._readings:
            if len(self._readings) >= _MAX_READINGS:
                del self._readings[next(iter(self._readings))]
            self._readings[key] = result.meme.reading
            asyncio.get_running_loop().call_later(_READING_SECONDS, self._readings.pop, key, None)
        return Scored(scorer, result, features)

    async def with_opinions(self, scored: Sequence[Scored], caller: Caller) -> list[Scored]:
        """Wait for any second opinions on the memes of one request, which holds a slot of `scoring`."""
        if not self.opinions or not scored:
            return list(scored)
        config = scored[0].scorer.model.config
        results = await self.opinions.added_to([one.result for one in scored], config, caller)
        return [replace(one, result=result) for one, result in zip(scored, results, strict=True)]

    async def score_with_opinion(self, file: NamedBytes, options: Options, caller: Caller) -> Scored:
        """Score one meme, and wait for any second opinion on it."""
        return (await self.with_opinions([await self.score(file, options, caller)], caller))[0]

    @property
    def idle(self) -> bool:
        """Whether no request or job is in progress."""
        return self.canceller.idle and self._scorers.idle and self._inspectors.idle

    def wait_until_idle(self, seconds: float) -> None:
        """Block until all work has stopped, or for `seconds` at most."""
        deadline = time.monotonic() + seconds
        while not self.idle and time.monotonic() < deadline:
            time.sleep(0.02)
