"""Who sees which meme next. Leases live in memory: they end with the instance, and votes do not."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator

from meme_models.labelling.splits import HELD_OUT_SHARE
from meme_models.labelling.store.meme_index import Lane
from meme_models.labelling.store.store import Store

LEASE_SECONDS = 10 * 60
HAND = 2  # The meme on the page, and the one that is preloaded.
GOLD_SHARE = 0.1


class Queue:
    """Call it inside the store's transaction, so that leases and votes are counted together."""

    def __init__(self, store: Store, clock: Callable[[], float] = time.monotonic) -> None:
        self._store = store
        self._clock = clock
        self._random = random.Random()
        self._hands: dict[str, dict[str, float]] = {}
        self._leased: Counter[str] = Counter()

    def deal(self, annotator: str, avoided: int, may_take: Callable[[], bool] = lambda: True) -> bool:
        """Renew and top up a hand. `avoided` is a mask of topics. False means that `may_take` said no."""
        self._expire()
        for meme in self.hand(annotator):
            if self._store.open_memes.includes(meme, annotator, avoided):
                self.hold(annotator, meme)
            else:
                self.release(annotator, meme)
        while len(self.hand(annotator)) < HAND:
            chosen = next(self._candidates(annotator, avoided), None)
            if chosen is None:
                break
            if not may_take():
                return False
            self.hold(annotator, chosen)
        return True

    def hand(self, annotator: str) -> list[str]:
        return list(self._hands.get(annotator, ()))

    def hold(self, annotator: str, meme: str) -> None:
        hand = self._hands.setdefault(annotator, {})
        self._leased[meme] += meme not in hand
        hand[meme] = self._clock() + LEASE_SECONDS

    def release(self, annotator: str, meme: str) -> None:
        if self._hands.get(annotator, {}).pop(meme, None) is None:
            return
        self._leased[meme] -= 1
        if not self._leased[meme]:
            del self._leased[meme]
        if not self._hands[annotator]:
            del self._hands[annotator]

    def _expire(self) -> None:
        now = self._clock()
        lapsed = [
            (who, meme) for who, hand in self._hands.items() for meme, end in hand.items() if end <= now
        ]
        for annotator, meme in lapsed:
            self.release(annotator, meme)

    def _candidates(self, annotator: str, avoided: int) -> Iterator[str]:
        held_out_first = self._random.random() < HELD_OUT_SHARE
        lanes = [
            Lane.STARTED,
            *([Lane.HELD_OUT, Lane.FRESH] if held_out_first else [Lane.FRESH, Lane.HELD_OUT]),
        ]
        hand = self.hand(annotator)
        for lane in [Lane.GOLD, *lanes] if self._random.random() < GOLD_SHARE else [*lanes, Lane.GOLD]:
            # Only a leased meme can be full, so one row more than there are leases is enough.
            for limit in (2 * HAND, len(self._leased) + 1):
                found = self._store.open_memes.first_in(lane, annotator, avoided, limit)
                for meme, wanted in found.items():
                    if meme not in hand and (lane is Lane.GOLD or self._leased[meme] < wanted):
                        yield meme
                if len(found) < limit:
                    break
