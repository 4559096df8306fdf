"""The background thread that restores the pool, then saves it on time and within the Hub's limits."""

import logging
import random
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from meme_models.common.errors import MemeModelsError
from meme_models.common.rates import Limiter, Rate
from meme_models.common.terminal import say
from meme_models.labelling.sync.mirror import Mirror
from meme_models.labelling.sync.repository import HubError

log = logging.getLogger(__name__)


class SaveSchedule(NamedTuple):
    """When to save, in seconds. 60 regular commits an hour and 35 early ones stay under the Hub's 128.

    That is its lowest reported limit. An erasure takes three commits. The two more count as early ones, or
    else take the place of regular ones.
    """

    interval: float = 60
    first_retry: float = 2
    last_retry: float = 60
    flush: float = 8
    early: Rate = Rate(burst=15, per_minute=20 / 60)


def sync_fully(mirror: Mirror, waits: Sequence[float] = (1, 4, 15)) -> None:
    """Sync until nothing is left to send. A temporary failure is retried after each of `waits`.

    A wait that the Hub asks for is kept, and for the first hour of them uses up no retry.
    """
    failures, hub_waits = 0, 0.0
    while True:
        try:
            if not mirror.sync():
                return
            failures, hub_waits = 0, 0.0
        except HubError as error:
            if error.is_permanent or failures == len(waits):
                raise
            wait = max(error.retry_after, waits[failures])
            say(f"{error}. Trying again in {wait:.0f} s.")
            time.sleep(wait)
            hub_waits += error.retry_after
            failures += not error.retry_after or hub_waits > 3600


class Saver:
    def __init__(self, mirror: Mirror, schedule: SaveSchedule) -> None:
        self.problem: str | None = None
        self._mirror = mirror
        self._schedule = schedule
        self._early = Limiter(schedule.early)
        self._due = 0.0
        self._may_have_more = False
        self._writes = mirror.repository.writes
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="saver", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def save_soon(self) -> None:
        """Ask for a save ahead of the regular one, if the limit on early saves allows it."""
        self._wake.set()

    def flush(self) -> None:
        """Save what is pending and stop, in the few seconds that a Space gives."""
        self._stopping.set()
        self._wake.set()
        if self._thread.is_alive():
            self._thread.join(self._schedule.flush)

    def _run(self) -> None:
        """Save on schedule, backing off after failures, and once more when asked to stop."""
        retry, quick = self._schedule.first_retry, False
        while not self._stopping.is_set():
            self._wake.clear()
            wait = self._try_sync(quick)
            if wait is None:
                if not quick:
                    self._due = time.monotonic() + self._schedule.interval
                self._charge_extra_commits()
                retry, quick = self._schedule.first_retry, self._wait_for_next_save()
            else:
                self._stopping.wait(max(wait, retry * random.uniform(0.75, 1)))
                retry = min(retry * 2, self._schedule.last_retry)
        deadline = time.monotonic() + self._schedule.flush
        for quick in (True, False):
            while time.monotonic() < deadline:
                if self._try_sync(quick) is not None:
                    time.sleep(min(self._schedule.first_retry, 0.5))
                elif quick or not self._may_have_more:
                    break

    def _charge_extra_commits(self) -> None:
        """Count an erasure's extra commits as early saves or, with none left, delay the next save."""
        writes = self._mirror.repository.writes
        extra, self._writes = writes - self._writes - 1, writes
        if extra > 0 and not self._early.allow(cost=extra):
            self._due += extra * self._schedule.interval

    def _wait_for_next_save(self) -> bool:
        """Wait until a save is due or asked for. Return True if it is an early one."""
        left = self._due - time.monotonic()
        if self._stopping.is_set() or left <= 0 or not self._wake.wait(left):
            return False
        if self._early.allow():
            return True
        self._stopping.wait(self._due - time.monotonic())
        return False

    def _try_sync(self, quick: bool) -> float | None:
        """Sync once. Return None on success, or else the seconds that the Hub asked us to wait."""
        try:
            self._may_have_more = self._mirror.sync(quick)
        except Exception as error:  # Whatever went wrong, saving must go on.
            if str(error) != self.problem:
                log.warning("Not saved yet: %s", error, exc_info=not isinstance(error, MemeModelsError))
            self.problem = str(error)
            return getattr(error, "retry_after", 0)
        self.problem = None
        return None
