"""Read a batch of pictures: detect their text, recognise it and lay it out, and hear any sound."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PIL.Image import Transpose

from meme_models.reading.layout.builder import ReadingBuilder
from meme_models.reading.media.picture import Clip, Picture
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
from meme_models.runtime.threads import parallel_map

_BUDGETS_FOR_A_CLIP = 4


def read(picture: Picture, engine: str = DEFAULT_ENGINE) -> Reading:
    """Read one picture."""
    return read_pictures([picture], engine)[0]


def read_pictures(pictures: Sequence[Picture], engine: str = DEFAULT_ENGINE) -> list[Reading]:
    """Read a batch of pictures, in rounds of one frame from each. Each reads the same as it would alone."""
    ocr = load_engine(engine)
    readings = map_batched(partial(_read_picture, ocr), pictures)
    clips = {at: picture.clip for at, picture in enumerate(pictures) if picture.clip}
    for at, heard in zip(
        clips, parallel_map(lambda at: _with_speech(readings[at], clips[at]), clips), strict=True
    ):
        readings[at] = heard
    return readings


def _with_speech(reading: Reading, clip: Clip) -> Reading:
    if not clip.sound.any():
        return replace(reading, unheard=not clip.has_all_sound)
    from meme_models.reading.sound.speech import transcribe

    speech, is_whole = transcribe(clip.sound)
    return replace(reading, speech=tuple(speech), unheard=not (is_whole and clip.has_all_sound))


async def _read_picture(ocr: Engine, picture: Picture, turn: Transpose | None = None) -> Reading:
    """Read a picture's frames after `turn`, and start again if its text proves to be rotated or mirrored."""
    builder = ReadingBuilder(picture, turn, ocr.min_confidence)
    budget = OcrBudget(_BUDGETS_FOR_A_CLIP if picture.clip else 1)
    line_cache: LineCache = deque(maxlen=LINE_CACHE_SIZE if picture.is_animated else 0)
    for frame in picture.stream(turn):
        [lines] = await batched(ocr.read, OcrFrame(frame.image, budget, line_cache))
        await in_parallel(builder.add_frame, frame.image, lines)
        if budget.ran_out:
            break
    if turn is None and not budget.ran_out and (needed := builder.upright_turn()) is not None:
        return await _read_picture(ocr, picture, needed)
    return await in_parallel(builder.build, budget.ran_out)
