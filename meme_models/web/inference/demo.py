"""Score the first screen's demo, two pictures by two captions, with the served model."""

import asyncio

from meme_models.common.examples import DEMO, DEMO_FOLDER
from meme_models.explaining.wording import figure, verdicts
from meme_models.sources.files import NamedBytes
from meme_models.web.auth.callers import Caller
from meme_models.web.inference.options import Options
from meme_models.web.inference.service import ScoringService


class Demo:
    """Scores each of the demo's memes once, as if it were an upload, and keeps the verdicts."""

    def __init__(self, service: ScoringService) -> None:
        self._service = service
        self._lock = asyncio.Lock()
        self._verdicts: dict[str, dict[str, str | None]] = {}

    async def verdicts(self, visitor: str | None) -> dict[str, dict[str, str | None]]:
        """Give each meme's verdict, headline and score, by file name."""
        async with self._lock:
            for name in DEMO:
                if name not in self._verdicts:
                    self._verdicts[name] = await self._service.canceller.run(self._score(name, visitor))
        return self._verdicts

    async def _score(self, name: str, visitor: str | None) -> dict[str, str | None]:
        file = NamedBytes(name, (DEMO_FOLDER / name).read_bytes())
        scored = await self._service.score(file, Options(), Caller(visitor))
        verdict = scored.row["verdict"] or ""
        return {
            "verdict": verdict,
            "headline": verdicts(scored.scorer.policy)[verdict].headline,
            "figure": figure(scored.row, scored.scorer.thresholds),
        }
