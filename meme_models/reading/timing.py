"""Measure the time that each stage takes. Retries interleave the stages of reading, so a caller cannot."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds: ContextVar[dict[str, float] | None] = ContextVar("stage_seconds", default=None)


@contextmanager
def stage_seconds() -> Iterator[dict[str, float]]:
    """Yield a dict that collects the seconds of every `timed` stage in the block. Use it on one core."""
    seconds: dict[str, float] = defaultdict(float)
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def timed(stage: str) -> Iterator[None]:
    """Count a block's time towards a stage, less that of any stages within it, if `stage_seconds` is on."""
    if (seconds := _seconds.get()) is None:
        yield
        return
    start, counted = time.perf_counter(), sum(seconds.values())
    yield
    nested = sum(seconds.values()) - counted
    seconds[stage] += time.perf_counter() - start - nested
