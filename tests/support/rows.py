import pytest
from scipy.special import expit, logit

_ROUNDING = 1.01e-4


def nearly(row):
    """Equal to a row that differs only by rounding in the score's last place."""
    return row | {"score": pytest.approx(row["score"], abs=_ROUNDING)}


def near(score, within, logits=0.25):
    """Equal to a score that is close in probability and in logits. The first alone lets 0 pass for 0.002."""
    low = max(score - within, expit(logit(score) - logits) - _ROUNDING)
    high = min(score + within, expit(logit(score) + logits) + _ROUNDING)
    return pytest.approx((low + high) / 2, abs=(high - low) / 2)


# What the manual promises for hate.
COLUMNS = (
    "path",
    "score",
    "verdict",
    "reason",
    "text",
    "model",
    "error",
    "targets",
    "attacks",
    "known",
    "language",
    "opinion",
)
