"""From a head's logits on memes that it was not fitted to, to probabilities and two thresholds."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from meme_models.models.config import Calibration, Thresholds

# Each sits inside what we promise (10% and 15%), since a threshold is itself an estimate.
HARMLESS_FLAGGED = 0.08
HATEFUL_CLEARED = 0.11
_LEAST_SLOPE = 0.01


def calibrate(logits: np.ndarray, labels: np.ndarray) -> Calibration:
    """Platt scaling, with his softened labels, which keep a small, separable set from giving certainty."""
    hateful, harmless = labels.sum(), (1 - labels).sum()
    targets = np.where(labels == 1, (hateful + 1) / (hateful + 2), 1 / (harmless + 2))
    centre, spread = logits.mean(), logits.std() or 1.0

    def loss(line: np.ndarray) -> float:
        calibrated = line[0] * (logits - centre) / spread + line[1]
        return float(np.mean(np.logaddexp(0, calibrated) - targets * calibrated))

    # A slope below zero would turn the model's ranking upside down.
    slope, intercept = minimize(loss, [1.0, 0.0], bounds=[(_LEAST_SLOPE, None), (None, None)]).x
    return Calibration(
        slope=slope / spread, intercept=intercept - slope * centre / spread, hateful_share=targets.mean()
    )


def scores_of(logits: np.ndarray, calibration: Calibration) -> np.ndarray:
    return expit(calibration.slope * logits + calibration.intercept)


def choose_thresholds(logits: np.ndarray, labels: np.ndarray, calibration: Calibration) -> Thresholds:
    """Flag few of the harmless memes and clear few of the hateful ones; what lies between is for review."""
    scores = scores_of(logits, calibration)
    above_harmless = np.quantile(scores[labels == 0], 1 - HARMLESS_FLAGGED) + 1e-4
    below_hateful = np.quantile(scores[labels == 1], HATEFUL_CLEARED)
    # Where the classes lie apart the two change places, and the gap between them goes to review.
    review, hateful = sorted(min(round(float(score), 4), 1.0) for score in (below_hateful, above_harmless))
    return Thresholds(review=review, hateful=hateful)
