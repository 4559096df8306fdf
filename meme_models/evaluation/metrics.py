"""Metrics of scores against labels, with 95% intervals."""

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
    """A value and its 95% interval. A share of very few memes also has its counts, and is shown as those."""

    value: float
    low: float
    high: float


def estimate(value: float, low: float, high: float) -> Estimate:
    """Build an `Estimate`, rounded to four places."""
    return Estimate(value=round(float(value), 4), low=round(float(low), 4), high=round(float(high), 4))


# These three equal scikit-learn's, whose input checks would be most of a bootstrap's time.
def auroc(labels: np.ndarray, scores: np.ndarray) -> float:
    """Compute the area under the ROC curve, from ranks."""
    hateful = int(labels.sum())
    above = rankdata(scores)[labels == 1].sum() - hateful * (hateful + 1) / 2
    return float(above / (hateful * (len(labels) - hateful)))


def average_precision(labels: np.ndarray, scores: np.ndarray) -> float:
    hateful = labels == 1
    return float(np.mean(rankdata(-scores[hateful], "max") / rankdata(-scores, "max")[hateful]))


def f1(labels: np.ndarray, flags: np.ndarray) -> float:
    """Compute F1 for binary `flags`, or 0 if neither they nor the labels have a positive."""
    return float(2 * (labels * flags).sum() / max(labels.sum() + flags.sum(), 1))


def accuracy(labels: np.ndarray, flags: np.ndarray) -> float:
    return float(np.mean(labels == flags))


def majority_accuracy(labels: np.ndarray) -> float:
    """Compute the accuracy of always answering with the commoner class."""
    return float(max(labels.mean(), 1 - labels.mean()))


def calibration_error(labels: np.ndarray, scores: np.ndarray) -> Estimate:
    """Estimate the expected calibration error, over ten equal bins of score.

    Resampling tends to add to a small gap, so a percentile interval would lie above the value. The error is a
    sum of absolute gaps, so it is off by at most the sum of how far each gap is off.
    """
    gaps = _calibration_gaps(labels, scores)
    deviations = [
        abs(_calibration_gaps(labels[rows], scores[rows]) - gaps).sum()
        for rows in _resamples([np.arange(len(labels))])
    ]
    error, margin = abs(gaps).sum(), np.percentile(deviations, 95)
    return estimate(error, max(error - margin, 0), min(error + margin, 1))


def _calibration_gaps(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return each bin's mean score less its share of hateful memes, weighted by the bin's size."""
    bins = np.minimum(scores * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return np.bincount(bins, scores - labels, _CALIBRATION_BINS) / len(labels)


def _resamples(strata: Sequence[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the row indices of each bootstrap sample, drawn within each stratum from a fixed seed."""
    rng = np.random.default_rng(0)
    return (np.concatenate([rng.choice(rows, len(rows)) for rows in strata]) for _ in range(_RESAMPLES))


def bootstrap(measure: Measure, labels: np.ndarray, values: np.ndarray) -> Estimate:
    """Estimate a metric by a percentile bootstrap. Each class is resampled apart, so none goes missing."""
    strata = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    resampled = [measure(labels[rows], values[rows]) for rows in _resamples(strata)]
    return estimate(measure(labels, values), *np.percentile(resampled, [2.5, 97.5]))


def minority_count(labels: np.ndarray) -> int:
    """Count the memes in the smaller class."""
    return int(min((labels == 0).sum(), (labels == 1).sum()))


def ranking(measure: Measure, labels: np.ndarray, scores: np.ndarray) -> Estimate | None:
    """Bootstrap a metric that needs both classes, such as AUROC. Return None if either is too small.

    Every resample of a perfect result is perfect too. Its interval is then Wilson's for the smaller class.
    """
    if (memes := minority_count(labels)) < MIN_PER_CLASS:
        return None
    result = bootstrap(measure, labels, scores)
    if result["low"] < result["high"]:
        return result
    return estimate(result["value"], *_wilson(round(result["value"] * memes), memes))


def beats_chance(labels: np.ndarray, scores: np.ndarray) -> bool:
    """Test whether AUROC is significantly above 0.5, by Mann-Whitney, which holds for few memes too."""
    test = mannwhitneyu(scores[labels == 1], scores[labels == 0], alternative="greater")
    return bool(test.pvalue < _SIGNIFICANCE)


def increased_significantly(before: np.ndarray, after: np.ndarray) -> bool:
    """Test whether more of the same memes are true `after` than `before`, by McNemar's exact test."""
    increases, changed = int((after & ~before).sum()), int((after != before).sum())
    return bool(changed and binomtest(increases, changed, alternative="greater").pvalue < _SIGNIFICANCE)


def auroc_gap(labels: np.ndarray, scores: np.ndarray, others: np.ndarray) -> Estimate:
    """Estimate the AUROC of `scores` less that of `others`, by a paired bootstrap."""
    pairs = np.column_stack([scores, others])
    return bootstrap(lambda truth, both: auroc(truth, both[:, 0]) - auroc(truth, both[:, 1]), labels, pairs)


def mean(values: Sequence[float]) -> Estimate:
    """Estimate the mean, with a bootstrap interval."""
    return bootstrap(lambda _, sample: sample.mean(), np.zeros(len(values)), np.array(values))


def share(hits: np.ndarray) -> Estimate | None:
    """Estimate the share of true values, with Wilson's interval, which is not empty at 0% or 100%."""
    if not len(hits):
        return None
    count, memes = int(hits.sum()), len(hits)
    result = estimate(count / memes, *_wilson(count, memes))
    if memes < MIN_PER_CLASS:
        result.update({"hits": count, "memes": memes})
    return result


def _wilson(hits: int, trials: int) -> tuple[float, float]:
    """Compute Wilson's 95% interval for a proportion."""
    return binomtest(hits, trials).proportion_ci(method="wilson")


def format_estimate(result: Estimate | None, as_percent: bool = False) -> str:
    """Format an estimate as "value (low to high)", as "2 of 3" for few memes, or as "-" for None."""
    if result is None:
        return "-"
    if "memes" in result:
        return f"{result['hits']} of {result['memes']}"
    if as_percent:
        return f"{result['value']:.1%} ({100 * result['low']:.0f} to {100 * result['high']:.0f})"
    return f"{result['value']:.3f} ({result['low']:.2f} to {result['high']:.2f})"
