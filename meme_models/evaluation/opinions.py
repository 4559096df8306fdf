"""Measure a second opinion beside our model: alone, and in the cascade that `score` runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from meme_models.common.terminal import progress
from meme_models.datasets.examples import Example
from meme_models.evaluation import metrics
from meme_models.evaluation.predictions import Predictions, measure
from meme_models.runtime.cache import disk_cache
from meme_models.scoring.opinion.cascade import needs_opinion, refer, verdict_at
from meme_models.scoring.opinion.question import Answer
from meme_models.scoring.opinion.second_opinion import SecondOpinion
from meme_models.scoring.pipeline import or_raise
from meme_models.scoring.scorer import Scorer


@dataclass(frozen=True)
class Opinions:
    """For each file: the `chance`, or NaN; whether the cascade has it `sent`; and the `cascade`'s verdict."""

    chance: np.ndarray
    sent: np.ndarray
    cascade: np.ndarray

    def columns(self) -> dict[str, np.ndarray]:
        """Give them as columns of a table, with None for no chance, since JSON has no NaN."""
        return vars(self) | {"chance": np.array([None if np.isnan(one) else int(one) for one in self.chance])}


def ask_about_all(
    scorer: Scorer, second: SecondOpinion, examples: Sequence[Example], given_captions: bool
) -> Opinions:
    """Ask about every meme, since the opinion alone cannot be measured on those that the cascade chooses."""
    rows = []
    with disk_cache():
        results = map(or_raise, scorer.results(example.request(given_captions) for example in examples))
        referred = (
            ((one.row, needs_opinion(one, scorer.model.config)), refer(one, scorer.policy)) for one in results
        )
        for (row, is_sent), referral, answer in progress(second.answers(referred), "Asking", len(examples)):
            if is_sent and referral and answer:
                row = second.apply(row, referral, answer)
            rows.append(
                (answer.opinion["chance"] if isinstance(answer, Answer) else np.nan, is_sent, row["verdict"])
            )
    return Opinions(*map(np.array, zip(*rows, strict=True)))


def measure_opinions(
    ours: Predictions, opinions: Opinions, counted: np.ndarray, second: SecondOpinion
) -> dict[str, Any]:
    """Measure the opinion on the `counted` files that it answered, and the cascade on all of those.

    The cascade changes verdicts and no score, so it has no measure of ranking.
    """
    answered = counted & ~np.isnan(opinions.chance)
    chances = opinions.chance[answered]
    verdicts = np.array([verdict_at(int(chance), ours.policy) for chance in chances])
    alone = Predictions(ours.labels[answered], chances / 100, verdicts, policy=ours.policy)
    of_scores = dict.fromkeys(("auroc", "average_precision", "calibration_error"))
    return {
        "model": second.settings.model,
        "calls": second.calls,
        "unanswered": int((counted & ~answered).sum()),
        "sent": metrics.share(opinions.sent[counted]),
        "alone": measure(alone) if answered.any() else None,
        "cascade": measure(replace(ours, verdicts=opinions.cascade)[counted]) | of_scores,
    }
