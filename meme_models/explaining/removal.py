"""Weigh words by taking them out, within a fixed number of passes through the model."""

from collections.abc import Callable, Sequence
from heapq import nlargest
from itertools import pairwise

# For each run of word places, how far the logit falls without it.
Falls = Callable[[Sequence[range]], list[float]]

PASSES = 9
_FIRST_RUNS = 5
# Two captions in one batch cost little more than one.
_HALVED_AT_ONCE = 2


def weigh(words: int, falls: Falls) -> list[float]:
    """Each word goes alone where the passes allow it.

    Otherwise runs of neighbours go, and the passes that are left halve the heaviest runs: the first half
    goes alone, and the second gets the rest of the run's weight. The words of a run share it equally.
    """
    if not words:
        return []
    runs = cut(range(words), words if words <= PASSES else _FIRST_RUNS)
    weights = dict(zip(runs, falls(runs), strict=True))
    while len(weights) < min(words, PASSES):
        heaviest = nlargest(
            _HALVED_AT_ONCE, (run for run in weights if len(run) > 1), key=lambda run: abs(weights[run])
        )
        firsts = [run[: len(run) // 2] for run in heaviest]
        for run, first, fall in zip(heaviest, firsts, falls(firsts), strict=True):
            weights[first], weights[run[len(first) :]] = fall, weights.pop(run) - fall
    return [weights[run] / len(run) for run in sorted(weights, key=lambda run: run.start) for _ in run]


def cut(places: range, count: int) -> list[range]:
    """Runs of nearly equal length."""
    edges = [places.start + len(places) * at // count for at in range(count + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]
