"""Read a batch of pictures: detect their text, recognise it, and lay it out."""

from collections import deque
from collections.abc import Sequence
from functools import partial

from PIL.Image import Transpose

from meme_models.reading.layout.builder import ReadingBuilder
from meme_models.reading.media.picture import Picture
from meme_models.reading.ocr import DEFAULT_ENGINE, Engine, load_engine
from meme_models.reading.ocr.batching import (
    LINE_CACHE_SIZE,
    LineCache,
    OcrBudget,
    OcrFrame,
    batched,
    in_parallel,
    map_batched,
)
from meme_models.reading.words import Reading


def read(picture: Picture, engine: str = DEFAULT_ENGINE) -> Reading:
    """Read one picture."""
    return read_pictures([picture], engine)[0]


def read_pictures(pictures: Sequence[Picture], engine: str = DEFAULT_ENGINE) -> list[Reading]:
    """Read a batch of pictures, in rounds of one frame from each. Each reads the same as it would alone."""
    ocr = load_engine(engine)
    return map_batched(partial(_read_picture, ocr), pictures)


async def _read_picture(ocr: Engine, picture: Picture, turn: Transpose | None = None) -> Reading:
    """Read a picture's frames after `turn`, and start again if its text proves to be rotated or mirrored."""
    builder, budget = ReadingBuilder(picture, turn, ocr.min_confidence), OcrBudget()
    line_cache: LineCache = deque(maxlen=LINE_CACHE_SIZE if picture.is_animated else 0)
    for frame in picture.stream(turn):
        [lines] = await batched(ocr.read, OcrFrame(frame.image, budget, line_cache))
        await in_parallel(builder.add_frame, frame.image, lines)
        if budget.ran_out:
            break
    if turn is None and not budget.ran_out and (needed := builder.upright_turn()) is not None:
        return await _read_picture(ocr, picture, needed)
    return await in_parallel(builder.build, budget.ran_out)
