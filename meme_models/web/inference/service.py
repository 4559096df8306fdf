"""The models behind the page and its API, and the limits on asking them."""

from __future__ import annotations

import asyncio
import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from meme_models.common.rates import Rate
from meme_models.common.refusals import Failed
from meme_models.reading.words import Reading
from meme_models.runtime.threads import cores
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.sources.files import NamedBytes
from meme_models.web.auth.callers import ApiKeys, Caller, Callers
from meme_models.web.inference.models import LoadedModels, ServedModels, load_failure
from meme_models.web.inference.options import Options, text_cost
from meme_models.web.server.limits import Admission
from meme_models.web.server.uploads import HeldUploads
from meme_models.web.server.workers import Canceller, Workers

if TYPE_CHECKING:
    from meme_models.scoring.judging import Result
    from meme_models.scoring.known_memes import Memory
    from meme_models.scoring.rows import Row
    from meme_models.scoring.scorer import Scorer

Output = TypeVar("Output")


@dataclass(frozen=True)
class Scored:
    """A meme's result, and the scorer that gave it."""

    scorer: Scorer
    result: Result

    @property
    def row(self) -> Row:
        return self.result.row


class ScoringService:
    """Model work has threads of its own, so the server's other requests never wait behind it."""

    def __init__(self, upload_folder: str, served: ServedModels, keys: ApiKeys) -> None:
        self.scoring = Admission(slots=24, slots_each=6, rate=Rate(burst=120, per_minute=60))
        self.inspecting = Admission(slots=6, slots_each=3, rate=Rate(burst=30, per_minute=10))
        self.uploading = Admission(slots=32, slots_each=16, rate=Rate(burst=240, per_minute=120), key_cost=0)
        self.uploads = HeldUploads(upload_folder)
        self.models = LoadedModels(served)
        self.callers = Callers(keys)
        self.canceller = Canceller()
        self.memory: Memory | None = None
        self._readings = RecentReadings()
        self._scorers = Workers(cores())
        self._inspectors = Workers(1)

    async def scorer(self, model: str | None, visitor: str | None) -> Scorer:
        try:
            return await asyncio.wrap_future(self.models.scorer(model))
        except Failed as error:
            raise load_failure(visitor, error) from None

    async def charge(
        self, admission: Admission, caller: Caller, options: Sequence[Options], memes: int = 1
    ) -> None:
        """Count a request's memes and all of its text against the caller's rate. Call it before scoring."""
        admission.charge(caller, memes + await asyncio.to_thread(sum, map(text_cost, options)))

    async def post_result(self, options: Options, visitor: str | None) -> Result:
        scorer = await self.scorer(options.model, visitor)
        return await self._scorers.run(partial(scorer.post_result, options.post or ""), visitor)

    async def score(
        self,
        file: NamedBytes,
        options: Options,
        visitor: str | None,
        known: bool = False,
        post: Result | None = None,
    ) -> Scored:
        """Score one meme by itself: in a batch it would wait for the costliest.

        `known` is for those who may learn what the pool has settled. `post` is from `post_result`.
        """
        scorer = await self.scorer(options.model, visitor)
        asked = await asyncio.to_thread(ScoreOptions.of, options.text, options.post, options.struck)
        key = await asyncio.to_thread(self._readings.key, file, visitor)
        memory, reading = self.memory if known else None, self._readings.get(key)
        result = await self._scorers.run(
            partial(scorer.result, ScoreRequest(file, asked, reading, post), memory), visitor
        )
        self._readings.keep(key, result.meme.reading)
        return Scored(scorer, result)

    async def inspect(self, work: Callable[[], Output], visitor: str | None) -> Output:
        """Run slow work without holding up verdicts."""
        return await self._inspectors.run(work, visitor)

    @property
    def idle(self) -> bool:
        return self.canceller.idle and self._scorers.idle and self._inspectors.idle

    def wait_until_idle(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not self.idle and time.monotonic() < deadline:
            time.sleep(0.02)


_READING_SECONDS = 300
_MAX_READINGS = 200

Key = tuple[str | None, bytes]


class RecentReadings:
    """Used from the event loop alone. None is shared, or a quick answer would tell of another's meme."""

    def __init__(self) -> None:
        self._held: dict[Key, Reading] = {}

    @staticmethod
    def key(file: NamedBytes, visitor: str | None) -> Key:
        return visitor, hashlib.sha256(file.content).digest()

    def get(self, key: Key) -> Reading | None:
        return self._held.get(key)

    def keep(self, key: Key, reading: Reading) -> None:
        if key in self._held:
            return
        if len(self._held) >= _MAX_READINGS:
            del self._held[next(iter(self._held))]
        self._held[key] = reading
        asyncio.get_running_loop().call_later(_READING_SECONDS, self._held.pop, key, None)
