"""The most work that reading one meme may take. It is counted, not timed, so every machine reads the same."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import TypeVar

from meme_models.runtime.threads import batches, parallel_map, raise_if_cancelled

Item = TypeVar("Item")
Result = TypeVar("Result")

# In pixels through the detector: about twelve seconds of one core, or a hundred ordinary memes.
BUDGET = 24_000_000
_WHOLE_FRAMES = 24
_AT_ONCE = 8


class OcrBudget:
    def __init__(self) -> None:
        self.ran_out = False
        self.left = BUDGET

    def try_spend(self, cost: int) -> bool:
        """Spends the cost, if that much is left."""
        raise_if_cancelled()
        self.ran_out = self.ran_out or cost > self.left
        self.left -= cost
        return not self.ran_out

    def try_spend_on_frame(self) -> bool:
        """For an engine that reads a frame in one call."""
        return self.try_spend(BUDGET // _WHOLE_FRAMES)

    def each(self, work: Callable[[Item, "OcrBudget"], Result], items: Iterable[Item]) -> list[Result]:
        """A few items at a time are paid for together, so that no race for the budget decides a reading."""
        results: list[Result] = []
        for group in batches(items, _AT_ONCE):
            given = [(item, copy(self)) for item in group]
            results += parallel_map(lambda pair: work(*pair), given)
            self.try_spend(sum(self.left - its_own.left for _, its_own in given))
        return results
