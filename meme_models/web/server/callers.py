"""Who sent a meme: whose allowance it spends, and whether they may learn what the pool has settled."""

import asyncio
from dataclasses import dataclass

from starlette.requests import Request

from meme_models.common.rates import Limiter
from meme_models.web.server.api_keys import ApiKeys
from meme_models.web.server.sign_in import Access
from meme_models.web.server.visitors import visitor_of


@dataclass(frozen=True)
class Caller:
    """`visitor` is None for an owner or the local user, who have no rate. The last two are an API key's."""

    visitor: str | None
    known: bool = False
    allowance: Limiter | None = None
    flags_review: bool = True


class Callers:
    """`access` is the labelling sign-in. While the pool is not open there is none, and nobody is an owner."""

    def __init__(self, keys: ApiKeys) -> None:
        self._keys = keys
        self.access: Access | None = None

    async def of_page(self, request: Request) -> Caller:
        """A key is not looked for, since a proxy in front of the page may add a bearer token of its own."""
        if self.access is not None and await asyncio.to_thread(self.access.is_owner, request):
            return Caller(None, known=True)
        return Caller(visitor_of(request))

    async def of_api(self, request: Request) -> Caller:
        if key := self._keys.find(request.headers):
            return Caller(f"key {key.name}", known=True, allowance=key.limiter, flags_review=key.flags_review)
        return await self.of_page(request)
