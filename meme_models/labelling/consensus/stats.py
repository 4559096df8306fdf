"""The statistics that `status` and the Manage tab show.

On a large pool they take seconds of pure Python, which would starve the threads that take votes. So they are
then computed by another process, which runs this module.
"""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.consensus.agreement import Agreement
from meme_models.labelling.consensus.results import (
    Result,
    add_verdicts,
    agreements,
    annotator_quality,
    read_results,
)
from meme_models.labelling.pool import Pool
from meme_models.labelling.store import meme_state
from meme_models.labelling.store.events import Admit, Consent, Join, Preferences, Rules, rules_before
from meme_models.labelling.store.meme_state import topic_mask
from meme_models.labelling.store.store import Store
from meme_models.labelling.vocabulary import SKIP
from meme_models.policies import Policy

# Below this many memes with answers, the work is over before a process could start.
LARGE_POOL = 1000
_CACHE_SECONDS = 30
# An open Manage tab keeps asking, and may have a core for no more than a fifth of the time.
_CACHE_DURATIONS = 5


def memes_without_voters(store: Store, among: Sequence[str] | None = None) -> list[str]:
    """Find the memes that want votes, and that each admitted person has answered or avoids."""
    log = store.log
    with store.snapshot():
        rules, is_open = log.of_kind(Rules), log.rules().open
        # One who came in while the pool was open may now be out.
        consents = (one for one in log.of_kind(Consent) if is_open or not rules_before(one.at, rules).open)
        admitted = log.annotators_with(Admit) & log.annotators_with(Join)
        voters = ({one.annotator for one in consents} | admitted) - log.blocked()
        preferences = {event.annotator: event.avoid for event in log.of_kind(Preferences)}
        avoided = {person: topic_mask(preferences.get(person, ())) for person in voters}
        return store.memes.unavailable_to_all(avoided, among)


def open_disputes(store: Store, results: list[Result]) -> list[str]:
    """List the memes that need a ruling: those with no label, close splits, then those with no voters."""

    def urgency(result: Result) -> tuple[bool, float]:
        majority = max(result.counts[label] for label in result.policy.classes)
        return not result.is_stuck, majority / max(len(result.decided_votes), 1)

    disputed = sorted((result for result in results if result.awaits_ruling), key=urgency)
    return list(dict.fromkeys([*(result.meme for result in disputed), *memes_without_voters(store)]))


def status(pool: Pool, results: list[Result]) -> dict[str, Any]:
    """Gather the figures that `meme-models status` prints."""
    store, agreed = pool.store, agreements(results, pool.store.policy())
    return figures(store, results, open_disputes(store, results), agreed[0]) | pool.sync_status()


def figures(store: Store, results: list[Result], disputes: list[str], agreed: Agreement) -> dict[str, Any]:
    """Count the memes by state, and the votes, annotators and disputes. `agreed` is on the main question."""
    tallies = store.memes.count_by_state()
    labels = Counter(vote.label for result in results for vote in result.votes)
    return {
        "memes": sum(tallies.values()),
        "votes": labels.total() - labels[SKIP],
        "skips": labels[SKIP],
        "annotators": len({vote.annotator for result in results for vote in result.votes}),
        **{state: tallies[state] for state in meme_state.STATES if state != meme_state.FRESH},
        "disputes": len(disputes),
        "alpha": agreed["alpha"],
    }


def label_counts(results: list[Result], policy: Policy) -> dict[str, Any]:
    """Count the settled memes' labels and choices, and how often noisy labels were right."""
    settled, classes = [result for result in results if result.is_settled], policy.classes
    pairs = Counter((result.noisy_label, result.label) for result in settled)
    return {
        "labels": {label: sum(result.label == label for result in settled) for label in classes},
        "details": {
            detail.id: {
                **dict.fromkeys(detail.choices, 0),
                **Counter(name for result in settled for name in result.agreed_choices(detail)),
            }
            for detail in policy.choice_details
        },
        "noisy": {
            noisy: {"right": pairs[noisy, noisy], "of": sum(pairs[noisy, label] for label in classes)}
            for noisy in classes
        },
    }


class StatsCache:
    """Computes a pool's statistics, and caches those of a large pool."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._last: dict[str, Any] | None = None
        self._began = self._invalidated = self._duration = 0.0

    def fresh(self) -> dict[str, Any]:
        """Return statistics that include every change made before this call."""
        return self._computed_after(time.monotonic())

    def recent(self) -> dict[str, Any]:
        """Return statistics that may lack the last few votes, but nothing from before `invalidate`."""
        max_age = max(_CACHE_SECONDS, _CACHE_DURATIONS * self._duration)
        return self._computed_after(max(self._invalidated, time.monotonic() - max_age))

    def invalidate(self) -> None:
        self._invalidated = time.monotonic()

    def _computed_after(self, moment: float) -> dict[str, Any]:
        """Return statistics whose computation began after `moment`, from the cache if it has them."""
        with self._store.snapshot():
            if not self._store.memes.more_answered_or_decided_than(LARGE_POOL):
                return _compute(self._store)
        with self._lock:
            if self._last is None or self._began <= moment:
                began = time.monotonic()
                self._last, self._began = _compute_in_subprocess(self._store.path), began
                self._duration = time.monotonic() - began
            return self._last


def _compute(store: Store) -> dict[str, Any]:
    """Compute all of the Manage tab's statistics from every vote."""
    last_row, results = store.log.last_row(), add_verdicts(read_results(store))
    disputes, policy = open_disputes(store, results), store.policy()
    agreed = agreements(results, policy)
    return {
        "figures": figures(store, results, disputes, agreed[0]),
        "agreement": agreed,
        "counts": label_counts(results, policy),
        "quality": annotator_quality(results),
        "disputes": disputes,
        "last_row": last_row,
    }


def _compute_in_subprocess(path: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", __name__, str(path.resolve())]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise MemeModelsError(f"The pool's figures could not be worked out: {cause}")
    return json.loads(done.stdout)


if __name__ == "__main__":
    with closing(Store(Path(sys.argv[1]))) as opened:
        json.dump(_compute(opened), sys.stdout)
