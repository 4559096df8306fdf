"""Measure and compare models on labelled memes, by the scores and verdicts that `score` would give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from meme_models.common.terminal import progress
from meme_models.datasets.examples import Example
from meme_models.evaluation import metrics
from meme_models.evaluation.metrics import MIN_PER_CLASS
from meme_models.models.contract import Classifier
from meme_models.policies import HATE, Policy
from meme_models.policies.policy import capitalised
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
    "hateful_flagged": ("{positive}, flagged", True),
    "hateful_cleared": ("{positive}, cleared", True),
    "harmless_flagged": ("{others}, flagged", True),
    "harmless_cleared": ("{others}, cleared", True),
}

Outcome = Literal["better", "worse", "same scores", "too few memes to tell"]


@dataclass(frozen=True)
class Predictions:
    """A row for each meme. `verdicts` are in the words of `policy`, or empty if only scores are known."""

    labels: np.ndarray
    scores: np.ndarray
    verdicts: np.ndarray
    details: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    texts: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    policy: Policy = HATE

    def __getitem__(self, rows: np.ndarray) -> "Predictions":
        columns = {name: one for name, one in vars(self).items() if isinstance(one, np.ndarray) and len(one)}
        return replace(self, **{name: column[rows] for name, column in columns.items()})

    def flagged(self, among: int) -> metrics.Estimate | None:
        return self._rate(self.policy.positive, among)

    def cleared(self, among: int) -> metrics.Estimate | None:
        return self._rate(self.policy.negative, among)

    def _rate(self, verdict: str, among: int) -> metrics.Estimate | None:
        return metrics.share(self.verdicts[self.labels == among] == verdict) if len(self.verdicts) else None


def predict(
    model: Classifier, examples: Sequence[Example], ocr: str = DEFAULT_ENGINE, given_captions: bool = False
) -> Predictions:
    """Score labelled memes by the scoring pipeline, through the cache on disk."""
    with disk_cache():
        results = Scorer(model, ocr).results(example.request(given_captions) for example in examples)
        checked = progress(map(or_raise, results), "Scoring", len(examples))
        scored = [(result.row, result.findings) for result in checked]
    return Predictions(
        np.array([example.label for example in examples]),
        np.array([found.score for _, found in scored]),
        np.array([row["verdict"] for row, _ in scored]),
        np.array([found.details for _, found in scored], object),
        np.array([found.reading.text for _, found in scored], object),
        model.config.policy,
    )


def measure(predictions: Predictions) -> dict[str, Any]:
    """Compute every reported metric. F1 and accuracy take a flag as the positive answer."""
    labels, scores = predictions.labels, predictions.scores
    flags = (
        (predictions.verdicts == predictions.policy.positive).astype(int)
        if len(predictions.verdicts)
        else None
    )
    is_enough = len(labels) >= MIN_PER_CLASS and scores.min() >= 0 and scores.max() <= 1
    return {
        "memes": len(labels),
        "hateful": int(labels.sum()),
        "auroc": metrics.ranking(metrics.auroc, labels, scores),
        "average_precision": metrics.ranking(metrics.average_precision, labels, scores),
        "f1": None if flags is None else metrics.ranking(metrics.f1, labels, flags),
        "accuracy": None if flags is None else metrics.share(labels == flags),
        "calibration_error": metrics.calibration_error(labels, scores) if is_enough else None,
        "majority_baseline": metrics.share(labels == np.bincount(labels).argmax()),
        "hateful_flagged": predictions.flagged(among=1),
        "hateful_cleared": predictions.cleared(among=1),
        "harmless_flagged": predictions.flagged(among=0),
        "harmless_cleared": predictions.cleared(among=0),
    }


def too_few_notes(result: Mapping[str, Any]) -> list[str]:
    """Return a note if a result of `measure` has both classes, but too few memes for AUROC."""
    if result["auroc"] or result["hateful"] in (0, result["memes"]):
        return []
    return [f"AUROC, average precision and F1 need {MIN_PER_CLASS} memes of each class."]


def in_words(heading: str, policy: Policy) -> str:
    """Put a policy's words in a heading, for `{positive}` and `{others}`."""
    return capitalised(heading.format(positive=policy.positive, others=policy.others))


def with_neutral_keys(figures: Any, policy: Policy) -> Any:
    """Rename the keys of figures for a question other than hate: `hateful_flagged` is `positive_flagged`."""
    if policy.is_hate or not isinstance(figures, dict | list | tuple):
        return figures
    if not isinstance(figures, dict):
        return [with_neutral_keys(one, policy) for one in figures]
    return {
        key.replace("hateful", "positive").replace("harmless", "negative"): with_neutral_keys(value, policy)
        for key, value in figures.items()
    }


def measure_rows(
    results: Sequence[Mapping[str, Any]], policy: Policy = HATE, keys: Iterable[str] = _MEASURES
) -> list[list[str]]:
    """Format results of `measure` as table rows: a row for each metric, and a column for each result."""
    rows = [
        [f"Memes ({policy.positive})", *("{memes:,} ({hateful:,})".format_map(result) for result in results)]
    ]
    for key in keys:
        name, as_percent = _MEASURES[key]
        rows.append(
            [
                in_words(name, policy),
                *(metrics.format_estimate(result[key], as_percent) for result in results),
            ]
        )
    return rows


@dataclass(frozen=True)
class Comparison:
    """The result of comparing two models. `difference` is the first one's AUROC less the second's.

    `measures` are on the memes that neither model has seen, if there are any; `left_out` counts the rest.
    """

    names: tuple[str, str]
    measures: tuple[dict[str, Any], ...]
    left_out: int
    difference: metrics.Estimate | None
    outcome: Outcome

    @property
    def conclusion(self) -> str:
        """Say in one sentence which model is better, or why that cannot be told."""
        one, other = self.names
        memes = f"these {self.measures[0]['memes']:,} memes" if self.measures else ""
        if self.outcome == "same scores":
            return f"{one} and {other} give {memes} the same scores."
        if self.outcome in ("better", "worse"):
            return f"{one} is {self.outcome} than {other} at ranking {memes}."
        too_few = f"There are too few memes to tell whether {one} is better or worse than {other}"
        if self.difference:
            return f"{too_few}."
        return f"{too_few}: it takes {MIN_PER_CLASS} of each class that neither has seen."

    def lines(self) -> list[str]:
        """Return the sentences that go under the comparison's table, with the conclusion last."""
        lines = []
        if self.left_out:
            lines.append(
                f"The comparison leaves out {self.left_out:,} memes that either model was trained on, "
                "or that have a copy in an earlier split."
            )
        if self.difference:
            gap = "{value:+.3f} (95% interval {low:+.3f} to {high:+.3f})".format_map(self.difference)
            lines.append(f"Paired difference in AUROC: {gap}.")
        return [*lines, self.conclusion]


def compare(names: tuple[str, str], ours: Predictions, theirs: Predictions, fair: np.ndarray) -> Comparison:
    """Compare two models' predictions by a paired bootstrap, on the rows that the mask `fair` selects."""
    ours, theirs = ours[fair], theirs[fair]
    difference = None
    if metrics.minority_count(ours.labels) >= MIN_PER_CLASS:
        difference = metrics.auroc_gap(ours.labels, ours.scores, theirs.scores)
    outcome: Outcome = "too few memes to tell"
    if fair.any() and np.array_equal(ours.scores, theirs.scores):
        outcome = "same scores"
    elif difference and difference["low"] > 0:
        outcome = "better"
    elif difference and difference["high"] < 0:
        outcome = "worse"
    measures = (measure(ours), measure(theirs)) if fair.any() else ()
    return Comparison(names, measures, int((~fair).sum()), difference, outcome)
