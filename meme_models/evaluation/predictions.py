"""Measure a model on labelled memes, with the scores and verdicts that `score` would give."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from meme_models.common.terminal import progress
from meme_models.datasets.examples import Example
from meme_models.evaluation import metrics
from meme_models.models.contract import Classifier
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.runtime.cache import disk_cache
from meme_models.scoring.pipeline import or_raise
from meme_models.scoring.scorer import Scorer

# key: (name, whether it is shown as a percentage)
_MEASURES = {
    "auroc": ("AUROC", False),
    "average_precision": ("Average precision", False),
    "f1": ("F1", False),
    "accuracy": ("Accuracy", True),
    "majority_baseline": ("Majority baseline", True),
    "calibration_error": ("Calibration error", False),
    "hateful_flagged": ("Hateful, flagged", True),
    "hateful_cleared": ("Hateful, cleared", True),
    "harmless_flagged": ("Harmless, flagged", True),
    "harmless_cleared": ("Harmless, cleared", True),
}


@dataclass(frozen=True)
class Predictions:
    labels: np.ndarray
    scores: np.ndarray
    verdicts: np.ndarray
    first_targets: np.ndarray | None = None
    texts: np.ndarray = field(default_factory=lambda: np.empty(0, object))

    def __getitem__(self, rows: np.ndarray) -> "Predictions":
        targets = None if self.first_targets is None else self.first_targets[rows]
        texts = self.texts[rows] if len(self.texts) else self.texts
        return Predictions(self.labels[rows], self.scores[rows], self.verdicts[rows], targets, texts)

    def rate(self, verdict: str, among: int) -> metrics.Estimate | None:
        return metrics.share(self.verdicts[self.labels == among] == verdict)


def predict(
    model: Classifier, examples: Sequence[Example], ocr: str = DEFAULT_ENGINE, given_captions: bool = False
) -> Predictions:
    """Score labelled memes by the scoring pipeline, through the cache on disk."""
    with disk_cache():
        results = Scorer(model, ocr).results(example.request(given_captions) for example in examples)
        scored = [
            (one.row, one.findings) for one in progress(map(or_raise, results), "Scoring", len(examples))
        ]
    return Predictions(
        np.array([example.label for example in examples]),
        np.array([found.score for _, found in scored]),
        np.array([row["verdict"] for row, _ in scored]),
        np.array([next(iter(found.targets), "") for _, found in scored]),
        np.array([found.reading.text for _, found in scored], object),
    )


def measure(predictions: Predictions) -> dict[str, Any]:
    """Compute every reported metric. F1 and accuracy take the verdict `hateful` as the positive answer."""
    flags = (predictions.verdicts == "hateful").astype(int)
    is_enough = len(predictions.labels) >= metrics.MIN_PER_CLASS
    return {
        "memes": len(predictions.labels),
        "hateful": int(predictions.labels.sum()),
        "auroc": metrics.ranking(metrics.auroc, predictions.labels, predictions.scores),
        "average_precision": metrics.ranking(
            metrics.average_precision, predictions.labels, predictions.scores
        ),
        "f1": metrics.ranking(metrics.f1, predictions.labels, flags),
        "accuracy": metrics.share(predictions.labels == flags),
        "calibration_error": metrics.calibration_error(predictions.labels, predictions.scores)
        if is_enough
        else None,
        "majority_baseline": metrics.share(predictions.labels == np.bincount(predictions.labels).argmax()),
        "hateful_flagged": predictions.rate("hateful", among=1),
        "hateful_cleared": predictions.rate("not hateful", among=1),
        "harmless_flagged": predictions.rate("hateful", among=0),
        "harmless_cleared": predictions.rate("not hateful", among=0),
    }


def too_few_notes(result: Mapping[str, Any]) -> list[str]:
    """Return a note if a result of `measure` has both classes, but too few memes for AUROC."""
    if result["auroc"] or result["hateful"] in (0, result["memes"]):
        return []
    return [f"AUROC, average precision and F1 need {metrics.MIN_PER_CLASS} memes of each class."]


def measure_rows(results: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Format results of `measure` as table rows: a row for each metric, and a column for each result."""
    return [
        ["Memes (hateful)", *("{memes:,} ({hateful:,})".format_map(result) for result in results)],
        *(
            [name, *(metrics.format_estimate(result[key], as_percent) for result in results)]
            for key, (name, as_percent) in _MEASURES.items()
        ),
    ]
