"""A model's results at other thresholds, and for each target."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from meme_models.models.config import Thresholds
from meme_models.training import metrics
from meme_models.training.evaluation import Predictions

_THRESHOLDS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
MOST_TARGETS = 30


def by_threshold(got: Predictions, own: Thresholds) -> list[dict[str, Any]]:
    """By the score alone. A verdict also heeds hate symbols, and text that cannot be judged."""
    named = dict.fromkeys(_THRESHOLDS, "") | {own.review: "review"} | {own.hateful: "hateful"}
    return [
        {
            "threshold": threshold,
            "starts": verdict or None,
            "recall": metrics.share(got.scores[got.labels == 1] >= threshold),
            "false_positive_rate": metrics.share(got.scores[got.labels == 0] >= threshold),
            "precision": metrics.share(got.labels[got.scores >= threshold] == 1),
        }
        for threshold, verdict in sorted(named.items())
    ]


def by_target(got: Predictions, targets: Sequence[Sequence[str]]) -> list[dict[str, Any]]:
    """The commonest first. AUROC sets a target's hateful memes against all of the harmless ones."""

    def row(target: str) -> dict[str, Any]:
        about = np.array([target in named for named in targets])
        its, ranked = got[about], got[about | (got.labels == 0)]
        return {
            "target": target,
            "memes": len(its.labels),
            "hateful": int(its.labels.sum()),
            "auroc": metrics.ranking(metrics.auroc, ranked.labels, ranked.scores),
            "hateful_flagged": its.rate("hateful", among=1),
            "hateful_cleared": its.rate("not hateful", among=1),
            "harmless_flagged": its.rate("hateful", among=0),
        }

    counts = Counter(target for named in targets for target in named)
    return [row(target) for target, _ in counts.most_common(MOST_TARGETS)]
