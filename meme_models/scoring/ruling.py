"""From the features of a meme's passages to its score and verdict, for scoring and for measuring alike."""

from dataclasses import dataclass

from torch import Tensor

from meme_models.reading.words import Passage, Reading
from meme_models.scoring.config import Thresholds
from meme_models.scoring.model import Model
from meme_models.scoring.verdict import Verdict, judge

_SHORTEST_REMARK = 4


@dataclass(frozen=True)
class Ruling:
    """`passage` is the place of the one that scored highest."""

    passage: int
    score: float
    verdict: Verdict
    reason: str


def rule(model: Model, thresholds: Thresholds, reading: Reading, pictures: Tensor, texts: Tensor) -> Ruling:
    """The features have a row for each of the reading's judged passages."""
    passages = reading.judged
    scores = [round(score, 4) for score in model.logit(pictures, texts).double().sigmoid().tolist()]
    counted = [
        at for at, score in enumerate(scores) if score >= _counts_from(reading, passages[at], thresholds)
    ]
    worst = max(counted, key=scores.__getitem__)
    return Ruling(
        worst, scores[worst], *judge(scores[worst], thresholds, reading, reading.caption(passages[worst]))
    )


def _counts_from(reading: Reading, passage: Passage, thresholds: Thresholds) -> float:
    """The text around a meme never raises a score that clears it, and a name or a button can only flag it."""
    if passage.frame is not None:
        return 0
    words = [word for word in reading.caption(passage).split() if word[0].isalpha()]
    return thresholds.review if len(words) >= _SHORTEST_REMARK else thresholds.hateful
