"""API keys for bots. Each has a rate of its own, and may learn what the pool has settled."""

import asyncio
import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from starlette.requests import Request

from meme_models.common.errors import UsageError
from meme_models.common.rates import Limiter, Rate
from meme_models.common.refusals import SignedOut
from meme_models.web.auth.addresses import visitor_id
from meme_models.web.auth.sessions import Access

MIN_KEY_LENGTH = 16
MEMES_A_MINUTE = 600

_ENTRY = re.compile(
    r"(?P<name>[\w.-]+):(?P<secret>[\w.~+/=-]*)(?::(?P<rate>[1-9]\d{0,8}))?(?P<hateful>:hateful)?", re.ASCII
)


@dataclass(frozen=True)
class ApiKey:
    name: str
    digest: bytes = field(repr=False)
    limiter: Limiter
    flags_review: bool


class ApiKeys:
    """`listed` is MEME_MODELS_API_KEYS. No message quotes it: what stands in a name's place may be a key."""

    def __init__(self, listed: str | None) -> None:
        entries = re.findall(r"[^,\s]+", listed or "")
        self._keys = [_parse(entry, number) for number, entry in enumerate(entries, 1)]
        names, digests = {key.name for key in self._keys}, {key.digest for key in self._keys}
        if min(len(names), len(digests)) < len(entries):
            raise UsageError("MEME_MODELS_API_KEYS has the same name or the same key twice.")

    def find(self, headers: Mapping[str, str]) -> ApiKey | None:
        """Find the request's key. A server with no keys ignores it, since OpenAI's clients always send one.

        `X-API-Key` comes first, because a private Space takes `Authorization` for the Hub's own token.
        """
        scheme, _, bearer = headers.get("authorization", "").strip().partition(" ")
        secret = headers.get("x-api-key", bearer if scheme.lower() == "bearer" else None)
        if not self._keys or secret is None:
            return None
        # Digests are all of one length and every one is compared, so the time tells nothing of any key.
        digest = _digest(secret.strip())
        matches = [key for key in self._keys if hmac.compare_digest(key.digest, digest)]
        if not matches:
            raise SignedOut("That API key is not one of this server's.")
        return matches[0]


def _parse(entry: str, number: int) -> ApiKey:
    where = f"Entry {number} of MEME_MODELS_API_KEYS"
    if not (found := _ENTRY.fullmatch(entry)):
        raise UsageError(
            f"{where} must be name:key or name:key:memes-a-minute, and may end in :hateful. "
            "A key is made of letters, digits and . _ ~ + / = -"
        )
    if len(found["secret"]) < MIN_KEY_LENGTH:
        raise UsageError(
            f"{where} has a key of under {MIN_KEY_LENGTH} characters. Make one: openssl rand -hex 24"
        )
    a_minute = int(found["rate"] or MEMES_A_MINUTE)
    limiter = Limiter(Rate(a_minute, a_minute))
    return ApiKey(found["name"], _digest(found["secret"]), limiter, flags_review=not found["hateful"])


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


@dataclass(frozen=True)
class Caller:
    """`visitor` is None for an owner or the local user, who have no rate. The last two are an API key's."""

    visitor: str | None
    known: bool = False
    limiter: Limiter | None = None
    flags_review: bool = True


class Callers:
    """`access` is the labelling sign-in. While the pool is not open there is none, and nobody is an owner."""

    def __init__(self, keys: ApiKeys) -> None:
        self._keys = keys
        self.access: Access | None = None

    async def from_page(self, request: Request) -> Caller:
        """A key is not looked for, since a proxy in front of the page may add a bearer token of its own."""
        if self.access is not None and await asyncio.to_thread(self.access.is_owner, request):
            return Caller(None, known=True)
        return Caller(visitor_id(request))

    async def from_api(self, request: Request) -> Caller:
        if key := self._keys.find(request.headers):
            return Caller(f"key {key.name}", known=True, limiter=key.limiter, flags_review=key.flags_review)
        return await self.from_page(request)
