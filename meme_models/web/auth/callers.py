"""Identify the caller of a scoring route: a bot with an API key, an owner, or a visitor."""

import asyncio
import hashlib
import hmac
import re
from collections.abc import Mapping
from dataclasses import dataclass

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
class Caller:
    """Who sent a request, and what they may do."""

    # An address or a key's name. It is None for an owner or the local user, who have no rate limit.
    visitor: str | None
    # Whether they get a row's `known`, which tells what the pool has settled.
    known: bool = False
    # An API key's own rate limit, and whether `/v1/moderations` flags `review` for it.
    limiter: Limiter | None = None
    flags_review: bool = True


class ApiKeys:
    """The keys in MEME_MODELS_API_KEYS. No error quotes an entry, since any part of it may be a secret."""

    def __init__(self, listed: str | None) -> None:
        entries = re.findall(r"[^,\s]+", listed or "")
        self._keys = dict(_parse_entry(entry, number) for number, entry in enumerate(entries, 1))
        if len({caller.visitor for caller in self._keys.values()}) < len(entries):
            raise UsageError("MEME_MODELS_API_KEYS has the same name or the same key twice.")

    def find(self, headers: Mapping[str, str]) -> Caller | None:
        """Give the caller whose key is in these headers, or None if there is no key. A wrong one is refused.

        A server with no keys ignores the header, since OpenAI's clients always send one.
        `X-API-Key` comes first, because a private Space takes `Authorization` for the Hub's own token.
        """
        scheme, _, bearer = headers.get("authorization", "").strip().partition(" ")
        secret = headers.get("x-api-key", bearer if scheme.lower() == "bearer" else None)
        if not self._keys or secret is None:
            return None
        # Digests are all of one length and every one is compared, so the time tells nothing of any key.
        digest = _digest(secret.strip())
        matches = [caller for key, caller in self._keys.items() if hmac.compare_digest(key, digest)]
        if not matches:
            raise SignedOut("That API key is not one of this server's.")
        return matches[0]


def _parse_entry(entry: str, number: int) -> tuple[bytes, Caller]:
    """Parse one `name:key[:rate][:hateful]` entry into the key's digest and its caller."""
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
    per_minute = int(found["rate"] or MEMES_A_MINUTE)
    limiter = Limiter(Rate(per_minute, per_minute))
    caller = Caller(f"key {found['name']}", known=True, limiter=limiter, flags_review=not found["hateful"])
    return _digest(found["secret"]), caller


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()


class Callers:
    """Identifies callers. `access` is None while the pool is not open, and then nobody is an owner."""

    def __init__(self, keys: ApiKeys) -> None:
        self._keys = keys
        self.access: Access | None = None

    async def from_page(self, request: Request) -> Caller:
        """Identify the caller of one of the page's routes, as an owner or as a visitor.

        API keys are ignored, since a proxy in front of the page may add a bearer token of its own.
        """
        if self.access is not None and await asyncio.to_thread(self.access.is_owner, request):
            return Caller(None, known=True)
        return Caller(visitor_id(request))

    async def from_api(self, request: Request) -> Caller:
        """Identify the caller of an API route: by their API key, or else as on the page."""
        return self._keys.find(request.headers) or await self.from_page(request)
