"""Measures that several parts share."""

import math

import numpy as np

from meme_models.evaluation import metrics
from meme_models.evaluation.metrics import Estimate

HATEFUL_SHARE = 0.37
F1_OF_FLAGGING_ALL = 2 * HATEFUL_SHARE / (1 + HATEFUL_SHARE)


def f1_at_share(labels: np.ndarray, flags: np.ndarray) -> float:
    """F1 on a sample with `HATEFUL_SHARE` hateful. Class weights stand for drawing every such sample."""
    caught = HATEFUL_SHARE * flags[labels == 1].mean()
    wrongly = (1 - HATEFUL_SHARE) * flags[labels == 0].mean()
    return float(2 * caught / (HATEFUL_SHARE + caught + wrongly))


def best_threshold(logits: np.ndarray, labels: np.ndarray) -> float:
    candidates = np.quantile(logits, np.linspace(0, 1, 101))
    return float(max(candidates, key=lambda threshold: f1_at_share(labels, logits >= threshold)))


def auroc_and_f1(labels: np.ndarray, logits: np.ndarray, threshold: float) -> dict[str, Estimate | None]:
    return {
        "auroc": metrics.ranking(metrics.auroc, labels, logits),
        "f1": metrics.ranking(f1_at_share, labels, logits >= threshold),
    }


def difference(one: Estimate, other: Estimate) -> Estimate:
    """Of two independent figures, from their own intervals: Newcombe's square-and-add.

    For figures that rise and fall together, as on the same memes, the interval is wider than it need be.
    """
    gap = one["value"] - other["value"]
    below = math.hypot(one["value"] - one["low"], other["high"] - other["value"])
    above = math.hypot(one["high"] - one["value"], other["value"] - other["low"])
    return metrics.estimate(gap, gap - below, gap + above)
