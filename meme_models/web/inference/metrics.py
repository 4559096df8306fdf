"""What `/metrics` tells Prometheus: verdicts, doubts, times, errors and the shared queue."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram

from meme_models.policies import Policy
from meme_models.scoring.verdict import DOUBT_NAMES
from meme_models.web.auth.callers import Caller
from meme_models.web.server.http import EXPECTED_ERRORS, message_and_status

if TYPE_CHECKING:
    from meme_models.labelling.actions.service import LabellingService
    from meme_models.labelling.actions.upkeep import Upkeep
    from meme_models.scoring.judging import Result

_SECONDS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 180)


class Metrics:
    """One server's counters, which start again at each restart. No label holds a user's text or name."""

    def __init__(self, policy: Policy) -> None:
        self.registry = registry = CollectorRegistry()
        self._policy = policy
        self._upkeep: Upkeep | None = None
        self._verdicts = Counter(
            "meme_models_verdicts", "Verdicts given.", ["route", "verdict"], registry=registry
        )
        self._doubts = Counter(
            "meme_models_doubts",
            "Verdicts on something that could not all be judged.",
            ["doubt"],
            registry=registry,
        )
        self._errors = Counter(
            "meme_models_errors", "Requests that failed.", ["route", "status"], registry=registry
        )
        self._seconds = Histogram(
            "meme_models_request_seconds",
            "The time of each answered request.",
            ["route"],
            buckets=_SECONDS,
            registry=registry,
        )

    def watch(self, pool: LabellingService) -> None:
        """Report a pool's shared queue, and keep the stream's daily counts in that pool."""
        self._upkeep, queue = pool.upkeep, pool.store.queue
        for name, about, measure in (
            ("waiting", "Memes that wait in the shared queue.", queue.count_waiting),
            ("oldest_seconds", "How long the oldest of them has waited.", queue.seconds_waited),
        ):
            Gauge(f"meme_models_queue_{name}", about, registry=self.registry).set_function(measure)

    def count(self, route: str, result: Result, caller: Caller) -> None:
        """Count a verdict. The stream is the memes that keys and owners send to the API."""
        self._verdicts.labels(route, result.row["verdict"]).inc()
        for doubt in {found.doubt for found in (result.findings, *result.post_findings) if found.doubt}:
            self._doubts.labels(DOUBT_NAMES.get(doubt, "other")).inc()
        if self._upkeep and caller.known and not route.startswith("/page/") and not result.meme.is_text:
            self._upkeep.count(result.row["verdict"] != self._policy.negative)

    @contextmanager
    def timing(self, route: str) -> Iterator[None]:
        """Time a request, or count it as an error if it raises one."""
        began = time.perf_counter()
        try:
            yield
        except Exception as error:
            status = message_and_status(error)[1] if isinstance(error, EXPECTED_ERRORS) else 500
            self._errors.labels(route, status).inc()
            raise
        self._seconds.labels(route).observe(time.perf_counter() - began)
