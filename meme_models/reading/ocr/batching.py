"""What the OCR stages share, so that each can run on the inputs of many memes at once.

A stage is a function from a list of inputs to a list of results. Every input carries its own meme's budget,
which is spent in the list's order on the calling thread, so a meme's reading depends on no other meme.
"""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import TypeVar

import numpy as np
from PIL import Image

from meme_models.reading.words import Corners, Line
from meme_models.runtime.threads import raise_if_cancelled

Key = TypeVar("Key")
Item = TypeVar("Item")
Result = TypeVar("Result")
# The corners, crop and words of each line that was read on an earlier frame, the latest first.
LineCache = deque[tuple[Corners, np.ndarray, Line]]

# In pixels through the detector: about twelve seconds of one core, or a hundred ordinary memes.
BUDGET = 24_000_000
_MAX_WHOLE_FRAMES = 24


class OcrBudget:
    """The work that reading one meme may take. It is counted, not timed, so every machine reads the same."""

    def __init__(self) -> None:
        self.left = BUDGET

    @property
    def ran_out(self) -> bool:
        return self.left < 0

    def try_spend(self, cost: int) -> bool:
        """Spend `cost`, and say whether that much was left. After one refusal, every call is refused."""
        raise_if_cancelled()
        self.left -= cost
        return not self.ran_out

    def try_spend_on_frame(self) -> bool:
        """Spend the fixed cost of a frame, for an engine that reads one in a single call."""
        return self.try_spend(BUDGET // _MAX_WHOLE_FRAMES)


@dataclass(frozen=True, eq=False)
class OcrFrame:
    """One frame for an engine to read. All the frames of a meme share their `budget` and `line_cache`."""

    image: Image.Image
    budget: OcrBudget = field(default_factory=OcrBudget)
    line_cache: LineCache = field(default_factory=deque)

    @cached_property
    def bgr(self) -> np.ndarray:
        """The pixels in OpenCV's channel order."""
        return np.ascontiguousarray(np.asarray(self.image)[:, :, ::-1])


def map_groups(
    stage: Callable[[list[Item]], list[Result]], groups: Sequence[Sequence[Item]]
) -> list[list[Result]]:
    """Run a stage once on the items of all the groups, and return its results in the same groups."""
    items = [item for group in groups for item in group]
    results = iter(stage(items) if items else ())
    return [list(islice(results, len(group))) for group in groups]


def map_values(stage: Callable[[list[Item]], list[Result]], items: Mapping[Key, Item]) -> dict[Key, Result]:
    """Run a stage once on a mapping's values, and return its results under the same keys."""
    return dict(zip(items, stage(list(items.values())), strict=True)) if items else {}
