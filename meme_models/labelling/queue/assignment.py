"""Who sees which meme next. Leases live in memory: they end with the instance, and votes do not."""

import random
from collections import Counter
from collections.abc import Callable
from time import monotonic

from meme_models.labelling.splits import HELD_OUT_SHARE
from meme_models.labelling.store.meme_index import Lane
from meme_models.labelling.store.store import Store

LEASE_SECONDS = 10 * 60
LEASES_PER_ANNOTATOR = 2  # The meme on the page, and the one that is preloaded.
GOLD_SHARE = 0.1


class Queue:
    """Leases memes to annotators. Use it inside a transaction, so that leases and votes count together."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._random = random.Random()
        self._expiries: dict[tuple[str, str], float] = {}  # By annotator and meme.

    def top_up(self, annotator: str, avoided: int, may_take: Callable[[], bool]) -> bool:
        """Renew an annotator's leases and add more up to the limit. Return False if `may_take` refuses."""
        now = monotonic()
        self._expiries = {lease: expiry for lease, expiry in self._expiries.items() if expiry > now}
        for meme in self.leased_to(annotator):
            if self._store.memes.is_available_to(meme, annotator, avoided):
                self.lease(annotator, meme)
            else:
                self.release(annotator, meme)
        while len(self.leased_to(annotator)) < LEASES_PER_ANNOTATOR:
            chosen = self._next_meme(annotator, avoided)
            if chosen is None:
                break
            if not may_take():
                return False
            self.lease(annotator, chosen)
        return True

    def leased_to(self, annotator: str) -> list[str]:
        return [meme for holder, meme in self._expiries if holder == annotator]

    def lease(self, annotator: str, meme: str) -> None:
        """Reserve a meme for an annotator, or renew the reservation."""
        self._expiries[annotator, meme] = monotonic() + LEASE_SECONDS

    def release(self, annotator: str, meme: str) -> None:
        """End an annotator's lease on a meme, if there is one."""
        self._expiries.pop((annotator, meme), None)

    def _next_meme(self, annotator: str, avoided: int) -> str | None:
        """Choose an annotator's next meme: started ones first, with held-out and gold ones mixed in."""
        held_out_first = self._random.random() < HELD_OUT_SHARE
        unanswered = [Lane.HELD_OUT, Lane.FRESH] if held_out_first else [Lane.FRESH, Lane.HELD_OUT]
        lanes = [Lane.STARTED, *unanswered]
        own, leases = self.leased_to(annotator), Counter(meme for _, meme in self._expiries)
        for lane in [Lane.GOLD, *lanes] if self._random.random() < GOLD_SHARE else [*lanes, Lane.GOLD]:
            # Only a leased meme can be full, so one row more than there are leases is enough.
            for limit in (2 * LEASES_PER_ANNOTATOR, len(leases) + 1):
                found = self._store.memes.first_available(lane, annotator, avoided, limit)
                for meme, wanted in found.items():
                    if meme not in own and (lane is Lane.GOLD or leases[meme] < wanted):
                        return meme
                if len(found) < limit:
                    break
        return None
