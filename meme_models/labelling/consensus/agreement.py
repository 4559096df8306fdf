"""Agreement between annotators on each question, as Krippendorff's alpha with a 95% interval.

An answer is a set of choices, and two differ by the number of choices that only one of them has. For one
choice that is the usual nominal alpha. The interval comes from resampling the memes. Both are worked out from
counts, since a library's alpha would take minutes for a thousand samples of a large pool.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import TypedDict

import numpy as np

from meme_models.policies import Answers, Policy
from meme_models.policies.policy import names_in

_RESAMPLES = 1000
_SAMPLES_AT_ONCE = 50

Answer = Collection[Hashable]


class Agreement(TypedDict):
    """`memes` counts those with two answers or more. The figures are None until some answers differ."""

    question: str
    memes: int
    alpha: float | None
    low: float | None
    high: float | None


def agreement_on(question: str, memes: Iterable[Sequence[Answer]]) -> Agreement:
    """Measure agreement on a question, from each meme's answers."""
    patterns = Counter(frozenset(Counter(map(frozenset, one)).items()) for one in memes if len(one) > 1)
    count = patterns.total()
    answers: Counter[frozenset[Hashable]] = Counter()
    for pattern, times in patterns.items():
        answers.update({answer: times * given for answer, given in pattern})
    if len(answers) < 2:
        return Agreement(question=question, memes=count, alpha=None, low=None, high=None)
    choices = sorted(frozenset().union(*answers), key=str)
    # Memes with the same answers are one row, and the rows are sorted so that the order of votes is nothing.
    rows = sorted((_sums(pattern, choices), times) for pattern, times in patterns.items())
    sums, weights = np.array([row for row, _ in rows]), np.array([times for _, times in rows])
    rng, alpha = np.random.default_rng(0), _alphas(weights[None] @ sums)[0]
    draws = (
        rng.multinomial(count, weights / count, _SAMPLES_AT_ONCE)
        for _ in range(_RESAMPLES // _SAMPLES_AT_ONCE)
    )
    low, high = np.nanpercentile(
        [alpha, *np.concatenate([_alphas(draw @ sums) for draw in draws])], [2.5, 97.5]
    )
    if np.isclose(low, high):
        # Every sample of memes that are all alike is the same. By the rule of three, 3 in `count` may differ.
        differ_by_chance = 1 - sum((times / answers.total()) ** 2 for times in answers.values())
        margin = 3 / count / differ_by_chance
        low, high = max(alpha - margin, -1), min(alpha + margin, 1)
    alpha, low, high = (round(float(one), 4) + 0.0 for one in (alpha, low, high))
    return Agreement(question=question, memes=count, alpha=alpha, low=low, high=high)


def agreement_on_details(policy: Policy, memes: Sequence[Sequence[Answers]]) -> list[Agreement]:
    """Measure agreement on each detail that has choices, among the votes that answer it."""
    return [
        agreement_on(
            detail.ask,
            ([names for vote in votes if (names := names_in(vote.get(detail.id)))] for votes in memes),
        )
        for detail in policy.choice_details
    ]


def in_words(agreement: Agreement) -> str:
    """Write an agreement's figures for a table's cell."""
    if agreement["alpha"] is None:
        return "all answers are the same" if agreement["memes"] else "too few votes to say"
    return "{alpha:.2f} ({low:.2f} to {high:.2f})".format_map(agreement)


def _sums(pattern: Collection[tuple[frozenset[Hashable], int]], choices: Sequence[Hashable]) -> list[float]:
    """Give one meme's disagreement, its number of answers, and how often each choice was taken."""
    size = sum(given for _, given in pattern)
    taken = [sum(given for answer, given in pattern if choice in answer) for choice in choices]
    return [sum(times * (size - times) for times in taken) / (size - 1), size, *taken]


def _alphas(totals: np.ndarray) -> np.ndarray:
    """Compute alpha for each row of `_sums` added up. It is NaN where every answer is the same."""
    observed, size, taken = totals[:, 0], totals[:, 1:2], totals[:, 2:]
    expected = (taken * (size - taken) / (size - 1)).sum(axis=1)
    return 1 - observed / np.where(expected > 0, expected, np.nan)
