"""Rate limits by token bucket: a burst is allowed, and after it a steady rate."""

import math
import threading
import time
from collections import OrderedDict
from typing import NamedTuple

_MAX_KEYS = 50_000


class Rate(NamedTuple):
    burst: float
    per_minute: float


class Limiter:
    """A token bucket for each key, such as a visitor. Threads may share it."""

    def __init__(self, rate: Rate) -> None:
        self.rate = rate
        self._buckets: OrderedDict[str, tuple[float, float]] = OrderedDict()
        self._lock = threading.Lock()

    def allow(self, key: str = "", cost: int = 1) -> bool:
        """Take `cost` tokens from the key's bucket if it has them, and return whether it had."""
        with self._lock:
            now = time.monotonic()
            tokens = self._tokens(key, now)
            allowed = tokens >= cost
            self._buckets[key] = (tokens - cost * allowed, now)
            self._buckets.move_to_end(key)
            if len(self._buckets) > _MAX_KEYS:
                self._buckets.popitem(last=False)
            return allowed

    def seconds_until(self, key: str = "", cost: int = 1) -> int:
        """Return the seconds until the key's bucket has `cost` tokens, rounded up and at least 1."""
        with self._lock:
            missing = cost - self._tokens(key, time.monotonic())
        return max(1, math.ceil(missing * 60 / self.rate.per_minute))

    def _tokens(self, key: str, now: float) -> float:
        """Count the tokens in the key's bucket, refilled up to `now`."""
        tokens, then = self._buckets.get(key, (self.rate.burst, now))
        return min(self.rate.burst, tokens + (now - then) * self.rate.per_minute / 60)
