"""A labelled meme."""

import hashlib
import io
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from PIL import Image

from meme_models.reading.draw import Style, draw_caption
from meme_models.reading.media.decode import decode
from meme_models.reading.media.picture import Picture


@dataclass(frozen=True, eq=False)
class Example:
    """`content` fetches the file's bytes when they are needed. `text` is the given caption, if any.

    `file_name` is the picture's name as its set lists it. `about` has its targets in the set's own words,
    where `targets` has only those that a model can learn, and only for a hateful meme. It is
    `disputed` if its label is that of a majority of its annotators, and not of all.
    """

    name: str
    content: Callable[[], bytes]
    label: int
    text: str | None = None
    targets: tuple[str, ...] = ()
    attacks: tuple[str, ...] = ()
    file_name: str | None = None
    about: tuple[str, ...] = ()
    disputed: bool = False

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content()).hexdigest()

    def picture(self) -> Picture:
        return decode(self.content(), self.name)


_STYLES: tuple[Style, ...] = ("macro", "banner")


def draw_sentences(
    sentences: Sequence[tuple[str, int]], templates: Sequence[Path], seed: int = 0
) -> list[Example]:
    """Each sentence on a template and in a style drawn by lot."""
    rng = random.Random(seed)
    return [
        Example(
            f"sentence {at}",
            partial(draw_jpeg, rng.choice(templates), text, rng.choice(_STYLES)),
            label,
            text,
        )
        for at, (text, label) in enumerate(sentences, 1)
    ]


def draw_jpeg(template: Path | Image.Image, text: str, style: Style) -> bytes:
    file = io.BytesIO()
    draw_caption(decode(template).image, text, style).save(file, "JPEG", quality=85)
    return file.getvalue()
