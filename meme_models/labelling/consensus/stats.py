"""The figures that `status` and the Manage tab show."""

import json
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypedDict

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.consensus.results import (
    Result,
    add_verdicts,
    agreement,
    annotator_quality,
    read_results,
)
from meme_models.labelling.pool import Pool
from meme_models.labelling.store import meme_state
from meme_models.labelling.store.events import Admit, Consent, Join, Preferences, Rules, rules_before
from meme_models.labelling.store.store import Store
from meme_models.labelling.vocabulary import CLASSES, SKIP, mask_of_topics
from meme_models.models.config import ATTACKS, TARGETS

# Below this many memes with answers, the work is over before a process could start.
LARGE_POOL = 1000
_REUSED_FOR_SECONDS = 30
# An open Manage tab keeps asking, and may have a core for no more than a fifth of the time.
_REUSED_FOR_DURATIONS = 5


def memes_without_voters(store: Store, among: Sequence[str] | None = None) -> list[str]:
    """Find the memes that want votes, and that each admitted person has answered or avoids."""
    with store.snapshot():
        preferences = {event.annotator: event.avoid for event in store.log.of_kind(Preferences)}
        avoided = {person: mask_of_topics(preferences.get(person, ())) for person in _voters(store)}
        return store.open_memes.closed_to_all(avoided, among)


def _voters(store: Store) -> set[str]:
    """Only someone who is let in can consent, but one who came in while the pool was open may now be out."""
    log = store.log
    rules, is_open = log.of_kind(Rules), log.rules().open
    consenting = {
        event.annotator for event in log.of_kind(Consent) if is_open or not rules_before(event.at, rules).open
    }
    return (consenting | (log.people_with(Admit) & log.people_with(Join))) - log.blocked()


def open_disputes(store: Store, results: list[Result]) -> list[str]:
    """List the memes that need a ruling.

    Those that ended with no label come first, then the closest splits, then those with nobody left to vote.
    """

    def urgency(result: Result) -> tuple[bool, float]:
        majority = max(result.counts[label] for label in CLASSES)
        return not result.is_stuck, majority / max(len(result.decided_votes), 1)

    disputed = sorted((result for result in results if result.awaits_ruling), key=urgency)
    return list(dict.fromkeys([*(result.meme for result in disputed), *memes_without_voters(store)]))


def status(pool: Pool, results: list[Result]) -> dict[str, Any]:
    return figures(pool.store, results, open_disputes(pool.store, results)) | whereabouts(pool)


def whereabouts(pool: Pool) -> dict[str, Any]:
    return {"dataset": pool.config.dataset, "unsynced": pool.count_unsynced()}


def figures(store: Store, results: list[Result], disputes: list[str]) -> dict[str, Any]:
    tallies = store.memes.count_by_state()
    labels = Counter(vote.label for result in results for vote in result.votes)
    return {
        "memes": sum(tallies.values()),
        "votes": labels.total() - labels[SKIP],
        "skips": labels[SKIP],
        "annotators": len({vote.annotator for result in results for vote in result.votes}),
        **{state: tallies[state] for state in meme_state.STATES if state != meme_state.FRESH},
        "disputes": len(disputes),
        "alpha": agreement(results),
    }


def label_counts(results: list[Result]) -> dict[str, Any]:
    """Over the settled memes. `results` must have their verdicts."""
    settled = [result for result in results if result.is_settled]
    targets = Counter(name for result in settled for name in result.agreed_choices("targets"))
    attacks = Counter(name for result in settled for name in result.agreed_choices("attacks"))
    pairs = Counter((result.noisy_label, result.label) for result in settled)
    return {
        "labels": {label: sum(result.label == label for result in settled) for label in CLASSES},
        "targets": {name: targets[name] for name in TARGETS},
        "attacks": {name: attacks[name] for name in ATTACKS},
        "noisy": {
            noisy: {"right": pairs[noisy, noisy], "of": sum(pairs[noisy, label] for label in CLASSES)}
            for noisy in CLASSES
        },
    }


class Survey(TypedDict):
    figures: dict[str, Any]
    counts: dict[str, Any]
    quality: dict[str, Any]
    disputes: list[str]
    last_row: int


class StatsCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._one_at_a_time = threading.Lock()
        self._last: Survey | None = None
        self._began = self._outdated = self._took = 0.0

    def fresh(self) -> Survey:
        return self._begun_after(time.monotonic())

    def recent(self) -> Survey:
        """On a large pool it may lack the last few votes, but nothing from before `invalidate` was called."""
        reused_for = max(_REUSED_FOR_SECONDS, _REUSED_FOR_DURATIONS * self._took)
        return self._begun_after(max(self._outdated, time.monotonic() - reused_for))

    def invalidate(self) -> None:
        self._outdated = time.monotonic()

    def _begun_after(self, moment: float) -> Survey:
        with self._store.snapshot():
            if not self._store.memes.more_answered_or_decided_than(LARGE_POOL):
                return _survey(self._store)
        with self._one_at_a_time:
            if self._last is None or self._began <= moment:
                began = time.monotonic()
                self._last, self._began = _survey_apart(self._store.path), began
                self._took = time.monotonic() - began
            return self._last


def _survey(store: Store) -> Survey:
    last_row, results = store.log.last_row(), add_verdicts(read_results(store))
    disputes = open_disputes(store, results)
    return Survey(
        figures=figures(store, results, disputes),
        counts=label_counts(results),
        quality=annotator_quality(results),
        disputes=disputes,
        last_row=last_row,
    )


def _survey_apart(path: Path) -> Survey:
    done = subprocess.run(
        [sys.executable, "-m", __name__, path.resolve()],
        cwd=Path(__file__).parents[3],
        capture_output=True,
        text=True,
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}"
        raise MemeModelsError(f"The pool's figures could not be worked out: {cause}")
    return json.loads(done.stdout)


if __name__ == "__main__":
    with closing(Store(Path(sys.argv[1]))) as opened:
        json.dump(_survey(opened), sys.stdout)
