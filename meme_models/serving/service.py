"""The models behind the page and its API, and the limits on asking them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TYPE_CHECKING, TypeVar

from meme_models.reading.decode import NamedBytes
from meme_models.serving.admission import Admission
from meme_models.serving.batcher import Batcher, Scored
from meme_models.serving.options import Options
from meme_models.serving.shelf import Shelf
from meme_models.serving.uploads import HeldUploads
from meme_models.web.rates import Rate

if TYPE_CHECKING:
    from meme_models.scoring.scorer import Scorer

Result = TypeVar("Result")


class Service:
    """Model work has two threads of its own, so the server's other requests never wait behind it."""

    def __init__(self, upload_folder: str) -> None:
        self.scoring = Admission(places=24, places_each=6, rate=Rate(burst=60, per_minute=30))
        self.inspecting = Admission(places=6, places_each=3, rate=Rate(burst=30, per_minute=10))
        self.uploading = Admission(places=32, places_each=16, rate=Rate(burst=240, per_minute=120))
        self.uploads = HeldUploads(upload_folder)
        self.shelf = Shelf()
        self._batcher = Batcher()
        self._inspector = ThreadPoolExecutor(1, "inspecting")

    async def scorer(self, model: str) -> Scorer:
        return await asyncio.wrap_future(self.shelf.scorer(model))

    async def score(self, file: NamedBytes, options: Options) -> Scored:
        scorer = await self.scorer(options.model)
        return await asyncio.wrap_future(self._batcher.submit(scorer, file, options))

    async def inspect(self, work: Callable[[], Result]) -> Result:
        """Run slow work, one piece at a time, without holding up verdicts."""
        return await asyncio.wrap_future(self._inspector.submit(copy_context().run, work))
