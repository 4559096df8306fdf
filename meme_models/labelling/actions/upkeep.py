"""What a server does for its stream by itself: count what is stopped, and erase what nobody decided."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.queue.decisions import DAY, erase_undecided
from meme_models.labelling.store.events import Tally
from meme_models.labelling.store.queue_state import KEEP, SETTLING
from meme_models.labelling.store.store import Store

log = logging.getLogger(__name__)

DAYS_SHOWN = 14
_SECONDS_BETWEEN_ROUNDS, _SECONDS_WHILE_CLOSED = 15 * 60, 2
# An erasure rewrites the dataset's history, which takes three of the commits that the Hub allows.
_SECONDS_BETWEEN_ERASURES = 3600


class Upkeep:
    """Counts in memory, and stores the counts every quarter of an hour. Any thread may use it."""

    def __init__(self, store: Store, queue_days: int) -> None:
        self._store, self._queue_days = store, queue_days
        # By day, and by whether the meme was stopped.
        self._counts: Counter[tuple[str, bool]] = Counter()
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def count(self, is_stopped: bool) -> None:
        """Count one meme of the stream."""
        with self._lock:
            self._counts[datetime.now(timezone.utc).date().isoformat(), is_stopped] += 1

    def figures(self) -> dict[str, Any]:
        """Give the last days' counts, the queue's length and age, and what people have kept."""
        with self._lock:
            counts = self._counts.copy()
        now, queue = time.time_ns() // 1000, self._store.queue
        for tally in self._store.log.after(Tally, now - DAYS_SHOWN * DAY):
            counts.update(
                {(tally.day, True): tally.stopped, (tally.day, False): tally.scored - tally.stopped}
            )
        decided = {name: {"decided": 0, "kept": 0} for name in ("flagged", "review")}
        for outcome, is_flagged, memes in queue.outcomes():
            tallied = decided["flagged" if is_flagged else "review"]
            tallied["decided"] += memes * (outcome in SETTLING)
            tallied["kept"] += memes * (outcome == KEEP)
        return {
            "days": [
                {"day": day, "scored": counts[day, True] + counts[day, False], "stopped": counts[day, True]}
                for day in sorted({day for day, _ in counts}, reverse=True)[:DAYS_SHOWN]
            ],
            "waiting": queue.count_waiting(),
            "oldest_seconds": queue.seconds_waited(),
            "queue_days": self._queue_days,
            **decided,
        }

    def run(self, is_open: Callable[[], bool]) -> None:
        """Do the rounds until `stop`, and nothing while the pool is closed."""
        erasure_due, wait = 0.0, 0
        while not self._stopping.wait(wait):
            wait = _SECONDS_WHILE_CLOSED
            if is_open():
                wait = _SECONDS_BETWEEN_ROUNDS
                try:
                    self.store_counts()
                    if time.monotonic() >= erasure_due and erase_undecided(self._store, self._queue_days):
                        erasure_due = time.monotonic() + _SECONDS_BETWEEN_ERASURES
                except Exception as error:  # Whatever went wrong, the next round must come.
                    log.warning("The shared queue's upkeep failed: %s", error)

    def stop(self) -> None:
        """End the rounds, and store the last counts if the disk takes them."""
        self._stopping.set()
        with suppress(MemeModelsError):
            self.store_counts()

    def store_counts(self) -> None:
        with self._lock:
            counts, self._counts = self._counts, Counter()
        for day in sorted({day for day, _ in counts}):
            scored = counts[day, True] + counts[day, False]
            self._store.record(Tally(day=day, scored=scored, stopped=counts[day, True]))
