"""Measures of scores against labels, each with a 95% interval."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypedDict

import numpy as np
from scipy.stats import binomtest, mannwhitneyu, rankdata

# With fewer memes of a class, a bootstrap's interval is far too narrow, and a percentage misleads.
MIN_PER_CLASS = 10
# One-sided, so it agrees with a 95% interval.
_SIGNIFICANCE = 0.025
_RESAMPLES = 1000
_CALIBRATION_BINS = 10

Measure = Callable[[np.ndarray, np.ndarray], float]


class _Counts(TypedDict, total=False):
    hits: int
    memes: int


class Estimate(_Counts):
    """A share of too few memes for a percentage also has its counts, and is written as those."""

    value: float
    low: float
    high: float


def estimate(value: float, low: float, high: float) -> Estimate:
    return Estimate(value=round(float(value), 4), low=round(float(low), 4), high=round(float(high), 4))


# These three equal scikit-learn's, whose input checks would be most of a bootstrap's time.
def auroc(labels: np.ndarray, scores: np.ndarray) -> float:
    hateful = int(labels.sum())
    above = rankdata(scores)[labels == 1].sum() - hateful * (hateful + 1) / 2
    return float(above / (hateful * (len(labels) - hateful)))


def average_precision(labels: np.ndarray, scores: np.ndarray) -> float:
    hateful = labels == 1
    return float(np.mean(rankdata(-scores[hateful], "max") / rankdata(-scores, "max")[hateful]))


def f1(labels: np.ndarray, flags: np.ndarray) -> float:
    return float(2 * (labels * flags).sum() / max(labels.sum() + flags.sum(), 1))


def accuracy(labels: np.ndarray, flags: np.ndarray) -> float:
    return float(np.mean(labels == flags))


def majority_accuracy(labels: np.ndarray) -> float:
    return float(max(labels.mean(), 1 - labels.mean()))


def calibration_error(labels: np.ndarray, scores: np.ndarray) -> Estimate:
    """The mean gap between score and share of hateful memes, over ten equal bins of score.

    Resampling tends to add to a small gap, so a percentile interval would lie above the value. The
    error is a sum of absolute gaps, so it is off by at most the sum of how far each gap is off.
    """
    gaps = _calibration_gaps(labels, scores)
    strays = [
        abs(_calibration_gaps(labels[rows], scores[rows]) - gaps).sum()
        for rows in _resamples([np.arange(len(labels))])
    ]
    error, margin = abs(gaps).sum(), np.percentile(strays, 95)
    return estimate(error, max(error - margin, 0), min(error + margin, 1))


def _calibration_gaps(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return np.bincount(bins, scores - labels, _CALIBRATION_BINS) / len(labels)


def _resamples(strata: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    return (np.concatenate([rng.choice(rows, len(rows)) for rows in strata]) for _ in range(_RESAMPLES))


def bootstrap(
    measure: Measure, labels: np.ndarray, values: np.ndarray, keep_classes: bool = True
) -> Estimate:
    """Percentile bootstrap. With `keep_classes`, each class is resampled apart, so none goes missing."""
    strata = (
        [np.flatnonzero(labels == label) for label in (0, 1)] if keep_classes else [np.arange(len(labels))]
    )
    drawn = [measure(labels[rows], values[rows]) for rows in _resamples(strata)]
    return estimate(measure(labels, values), *np.percentile(drawn, [2.5, 97.5]))


def minority_count(labels: np.ndarray) -> int:
    """The number of memes in the smaller class."""
    return int(min((labels == 0).sum(), (labels == 1).sum()))


def ranking(measure: Measure, labels: np.ndarray, scores: np.ndarray) -> Estimate | None:
    """Estimate a measure that needs both classes, or return None with too few memes of either.

    Every resample of a perfect result is perfect too. Its interval is then Wilson's for the smaller class.
    """
    if (memes := minority_count(labels)) < MIN_PER_CLASS:
        return None
    got = bootstrap(measure, labels, scores)
    if got["low"] < got["high"]:
        return got
    return estimate(got["value"], *_wilson(round(got["value"] * memes), memes))


def beats_chance(labels: np.ndarray, scores: np.ndarray) -> bool:
    """Whether AUROC is significantly above 0.5, by the Mann-Whitney test, which holds for few memes too."""
    test = mannwhitneyu(scores[labels == 1], scores[labels == 0], alternative="greater")
    return bool(test.pvalue < _SIGNIFICANCE)


def has_risen(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether significantly more of the same memes are hits `after`, by McNemar's exact test."""
    gained, changed = int((after & ~before).sum()), int((after != before).sum())
    return bool(changed and binomtest(gained, changed, alternative="greater").pvalue < _SIGNIFICANCE)


def auroc_gap(labels: np.ndarray, scores: np.ndarray, others: np.ndarray) -> Estimate:
    """How far `scores` are ahead of `others`, with both resampled on the same memes."""
    pairs = np.column_stack([scores, others])
    return bootstrap(lambda truth, both: auroc(truth, both[:, 0]) - auroc(truth, both[:, 1]), labels, pairs)


def mean(values: Sequence[float]) -> Estimate:
    return bootstrap(
        lambda _, drawn: drawn.mean(), np.zeros(len(values)), np.array(values), keep_classes=False
    )


def share(hits: np.ndarray) -> Estimate | None:
    """Wilson's interval, which unlike the bootstrap is not empty at 0% or 100%."""
    if not len(hits):
        return None
    count, memes = int(hits.sum()), len(hits)
    got = estimate(count / memes, *_wilson(count, memes))
    if memes < MIN_PER_CLASS:
        got.update({"hits": count, "memes": memes})
    return got


def _wilson(hits: int, trials: int) -> tuple[float, float]:
    interval = binomtest(hits, trials).proportion_ci(method="wilson")
    return interval.low, interval.high


def format_estimate(got: Estimate | None, as_percent: bool = False) -> str:
    if got is None:
        return "-"
    if "memes" in got:
        return f"{got['hits']} of {got['memes']}"
    if as_percent:
        return f"{got['value']:.1%} ({100 * got['low']:.0f} to {100 * got['high']:.0f})"
    return f"{got['value']:.3f} ({got['low']:.2f} to {got['high']:.2f})"
