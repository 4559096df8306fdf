"""What the OCR stages share, so that each can run on the inputs of many memes at once.

A stage is a function from a list of inputs to a list of results. Work that takes several steps is written
for one input, as a coroutine that awaits `batched` at each step, and `map_batched` runs many in lockstep.
There is no event loop. Every input carries its own meme's budget, which is spent in a fixed order on the
calling thread, so a meme's reading depends on no other meme.
"""

import types
from collections import defaultdict, deque
from collections.abc import Callable, Coroutine, Generator, Iterable
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import islice
from typing import Any, TypeVar

import cv2
import numpy as np
from PIL import Image

from meme_models.reading.pixels import rgbx_pixels
from meme_models.reading.words import Corners, Line
from meme_models.runtime.threads import parallel_map, raise_if_cancelled

Item = TypeVar("Item")
Result = TypeVar("Result")
# The corners, crop and words of each line that was read on an earlier frame, the latest first.
LineCache = deque[tuple[Corners, np.ndarray, Line]]

# In pixels through the detector: about twelve seconds of one core, or a hundred ordinary memes.
BUDGET = 24_000_000
_MAX_WHOLE_FRAMES = 24
LINE_CACHE_SIZE = 32


class OcrBudget:
    """The work that reading this many memes may take. It is counted, so every machine reads the same."""

    def __init__(self, memes: int = 1) -> None:
        self.left = memes * BUDGET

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
    line_cache: LineCache = field(default_factory=partial(deque, maxlen=0))

    @cached_property
    def bgr(self) -> np.ndarray:
        """The pixels in OpenCV's channel order."""
        return cv2.cvtColor(rgbx_pixels(self.image), cv2.COLOR_RGBA2BGR)


@types.coroutine
def batched(stage: Callable[[list[Item]], list[Result]], *items: Item) -> Generator[Any, Any, list[Result]]:
    """Wait for a stage's results for these items. It runs once for all the coroutines that wait for it."""
    return (yield stage, items)


def _call_all(calls: Iterable[Callable[[], Any]]) -> list[Any]:
    """Call each function, on as many cores as are idle."""
    return parallel_map(lambda call: call(), calls)


async def in_parallel(work: Callable[..., Result], *arguments: object) -> Result:
    """Call a function on any core, together with the other coroutines' calls. It must spend no budget."""
    [result] = await batched(_call_all, partial(work, *arguments))
    return result


def map_batched(work: Callable[..., Coroutine[Any, Any, Result]], *arguments: Iterable[Any]) -> list[Result]:
    """Run a coroutine on each input, as `map` would, and join the coroutines' `batched` calls in rounds."""
    results: dict[Coroutine[Any, Any, Result], Any] = {}
    replies: Iterable[tuple[Any, Any]] = ((task, None) for task in map(work, *arguments))
    while replies:
        waiting = defaultdict(list)
        for task, reply in replies:
            results[task] = None  # This keeps the results in the order of the inputs.
            try:
                stage, items = task.send(reply)
                waiting[stage].append((task, items))
            except StopIteration as finished:
                results[task] = finished.value
        replies = []
        for stage, requests in waiting.items():
            batch = [item for _, items in requests for item in items]
            outputs = iter(stage(batch) if batch else ())
            replies += [(task, list(islice(outputs, len(items)))) for task, items in requests]
    return list(results.values())
