"""The most work that reading one meme may take. It is counted, not timed, so every machine reads the same."""

from collections.abc import Callable, Iterable
from copy import copy
from typing import TypeVar

from meme_models.runtime.cancellation import raise_if_cancelled
from meme_models.runtime.threads import batches, parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")

# In pixels through the detector: about twelve seconds of one core, or a hundred ordinary memes.
BUDGET = 24_000_000
_WHOLE_FRAMES = 24
_AT_ONCE = 8


class Effort:
    def __init__(self, on_every_core: bool = False) -> None:
        self.ran_out = False
        self.left = BUDGET
        self._on_every_core = on_every_core

    def affords(self, cost: int) -> bool:
        """Spends the cost, if that much is left."""
        raise_if_cancelled()
        self.ran_out = self.ran_out or cost > self.left
        self.left -= cost
        return not self.ran_out

    def affords_frame(self) -> bool:
        """For an engine that reads a frame in one call."""
        return self.affords(BUDGET // _WHOLE_FRAMES)

    def each(self, work: Callable[[Item, "Effort"], Result], items: Iterable[Item]) -> list[Result]:
        """A few items at a time are paid for together, so that no race for the budget decides a reading."""
        run = parallel_map if self._on_every_core else map
        results: list[Result] = []
        for group in batches(items, _AT_ONCE):
            given = [(item, copy(self)) for item in group]
            results += run(lambda pair: work(*pair), given)
            self.affords(sum(self.left - its_own.left for _, its_own in given))
        return results
