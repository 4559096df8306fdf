"""Compare two models' AUROC on the same memes."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from meme_models.evaluation import metrics
from meme_models.evaluation.metrics import MIN_PER_CLASS
from meme_models.evaluation.predictions import Predictions, measure

Outcome = Literal["better", "worse", "same scores", "too few memes to tell"]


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
