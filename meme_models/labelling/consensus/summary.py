"""The figures that `status` and the Manage tab show."""

from collections import Counter
from typing import Any

from meme_models.labelling.consensus.results import Result, agreement
from meme_models.labelling.pool import Pool
from meme_models.labelling.store import meme_state
from meme_models.labelling.store.store import Store
from meme_models.labelling.store.voters import memes_without_voters
from meme_models.labelling.vocabulary import CLASSES, SKIP
from meme_models.models.labels import ATTACKS, TARGETS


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
    return {"dataset": pool.config.dataset, "unsynced": pool.unsynced()}


def figures(store: Store, results: list[Result], disputes: list[str]) -> dict[str, Any]:
    tallies = store.tallies()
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
    targets = Counter(name for result in settled for name in result.agreed("targets"))
    attacks = Counter(name for result in settled for name in result.agreed("attacks"))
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
