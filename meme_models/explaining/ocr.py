"""What an engine reads behind a filter, alone or beside the others."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypedDict

from PIL import Image
from rapidfuzz.distance import Levenshtein

from meme_models.reading.layout.turning import undo_turn
from meme_models.reading.media.decode import decode
from meme_models.reading.media.inputs import Source, name_of
from meme_models.reading.media.picture import Picture
from meme_models.reading.ocr import DEFAULT_ENGINE, load_engine
from meme_models.reading.ocr.filters import apply_filter
from meme_models.reading.reader import read
from meme_models.reading.words import Reading
from meme_models.runtime.threads import batches, parallel_map
from meme_models.sources.files import UnreadableFile

# EasyOCR's time and memory follow the picture's area.
_COMPARED_PIXELS = 1_000_000


class OcrWord(TypedDict):
    """`box` is left, top, right, bottom, in the pixels of the upright file."""

    word: str
    box: list[int]
    confidence: float


class OcrRow(TypedDict):
    path: str | None
    text: str | None
    words: list[OcrWord] | None
    error: str | None


@dataclass(frozen=True)
class Trial:
    """One engine behind one filter. The two measures need the true caption."""

    text: str
    seconds: float
    cosine: float | None = None
    error_rate: float | None = None


def ocr_row(image: Source, engine: str = DEFAULT_ENGINE, filter_name: str = "none") -> OcrRow:
    """Read one meme, and give its words in reading order, with boxes. Raises `UnreadableFile`."""
    picture = decode(image)
    reading = _read_filtered(picture, engine, filter_name)
    across, down = (own / working for own, working in zip(picture.size, picture.image.size, strict=True))
    words = [
        OcrWord(
            word=word.text,
            box=[
                round(edge * scale)
                for edge, scale in zip(
                    undo_turn(word, reading.turn, picture.image.size).box, (across, down) * 2, strict=True
                )
            ],
            confidence=round(word.confidence, 3),
        )
        for word in reading.words
    ]
    return OcrRow(path=name_of(image), text=reading.text, words=words, error=None)


def ocr_rows(
    images: Iterable[Source], engine: str = DEFAULT_ENGINE, filter_name: str = "none"
) -> Iterator[OcrRow]:
    """Read many memes, and yield a row for each, in order. A file that fails gets a row with `error`."""

    def attempt(image: Source) -> OcrRow:
        try:
            return ocr_row(image, engine, filter_name)
        except UnreadableFile as error:
            return OcrRow(path=error.name, text=None, words=None, error=str(error))

    for batch in batches(images):
        yield from parallel_map(attempt, batch)


def shrink_for_comparison(image: Image.Image) -> Image.Image:
    scale = math.sqrt(_COMPARED_PIXELS / (image.width * image.height))
    return (
        image
        if scale >= 1
        else image.resize((math.ceil(image.width * scale), math.ceil(image.height * scale)))
    )


def try_engine(image: Image.Image, engine: str, filter_name: str, truth: str | None = None) -> Trial:
    """Read a picture with one engine and filter, and measure its time and errors. Raises `EngineMissing`."""
    from meme_models.reading.ocr.filters import caption_cosine

    load_engine(engine)
    started = time.perf_counter()
    text = _read_filtered(Picture((image,), image.size, digest=""), engine, filter_name).text
    seconds = time.perf_counter() - started
    if not truth or truth.isspace():
        return Trial(text, seconds)
    return Trial(text, seconds, caption_cosine(text, truth), character_error_rate(text, truth))


def character_error_rate(text: str, truth: str) -> float:
    """Count the edits per character of the true caption, ignoring case and layout. It can pass 1."""
    text, truth = (" ".join(caption.casefold().split()) for caption in (text, truth))
    return Levenshtein.distance(text, truth) / max(len(truth), 1)


def _read_filtered(picture: Picture, engine: str, filter_name: str) -> Reading:
    """Apply an image filter to every frame, and read the result."""
    frames = tuple(apply_filter(frame, filter_name) for frame in picture.frames)
    return read(replace(picture, frames=frames, clip=None), engine)
