"""Reasons not to save a trained model unless the user insists."""

import numpy as np

from meme_models.training import metrics
from meme_models.training.comparison import Comparison
from meme_models.training.evaluation import Predictions


def chance_objections(held_out: Predictions) -> list[str]:
    """Object unless the held-out memes show that the model ranks better than chance."""
    if metrics.beats_chance(held_out.labels, held_out.scores):
        return []
    hateful = int(held_out.labels.sum())
    memes = f"{hateful:,} hateful and {len(held_out.labels) - hateful:,} other held-out memes"
    auroc = metrics.ranking(metrics.auroc, held_out.labels, held_out.scores)
    evidence = f"its AUROC is {auroc['value']:.2f} on {memes}" if auroc else f"it was tried on only {memes}"
    return [f"It is not shown to be better than chance: {evidence}. Check the labels, or label more memes."]


def comparison_objections(comparison: Comparison | None) -> list[str]:
    """Object if the test split, where a comparison has measured it, puts the model at chance or below."""
    auroc = comparison.measures[0]["auroc"] if comparison and comparison.measures else None
    if not auroc or auroc["value"] > 0.5:
        return []
    return [f"It is no better than chance on the test split: its AUROC is {metrics.written(auroc)}."]


def drift_objections(before: Predictions, after: Predictions) -> list[str]:
    """Object if the same thresholds now make significantly more mistakes of any kind."""
    if not any(map(metrics.has_risen, _mistakes(before), _mistakes(after))):
        return []
    return [
        f"Your thresholds no longer mean what they did. {mistakes_note(before, after)} "
        "It needs `meme-models calibrate` again before it is used."
    ]


def mistakes_note(before: Predictions, after: Predictions) -> str:
    """Count the mistakes on the held-out memes, before training and after."""
    was = [mistaken.sum() for mistaken in _mistakes(before)]
    stopped, flagged, cleared = _mistakes(after)
    return (
        f"Of {len(stopped):,} held-out harmless memes it stops {stopped.sum():,} and flags "
        f"{flagged.sum():,}, and of {len(cleared):,} hateful ones it clears {cleared.sum():,}; "
        "before training that was {:,}, {:,} and {:,}.".format(*was)
    )


def _mistakes(got: Predictions) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mark the harmless memes that are stopped, those that are flagged, and the hateful ones cleared."""
    harmless, hateful = (got.verdicts[got.labels == label] for label in (0, 1))
    return harmless != "not hateful", harmless == "hateful", hateful == "not hateful"
