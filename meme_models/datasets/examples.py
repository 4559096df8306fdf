"""A labelled meme, and labelled memes that are drawn in memory from sentences."""

import hashlib
import io
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from PIL import Image

from meme_models.policies import Answers
from meme_models.reading.draw import Style, draw_caption
from meme_models.reading.editing.correction import retype_reading
from meme_models.reading.media.decode import decode
from meme_models.reading.media.picture import Picture
from meme_models.reading.words import Reading
from meme_models.scoring.options import ScoreOptions
from meme_models.scoring.pipeline import ScoreRequest
from meme_models.sources.files import NamedBytes

_STYLES: tuple[Style, ...] = ("macro", "banner")


@dataclass(frozen=True, eq=False)
class Example:
    """A labelled meme. `content` fetches its file's bytes on demand, and `text` is its given caption.

    `file_name` is the picture's name as its set lists it. Only a positive meme has `details`. `about`
    has the groups that `evaluate` lists it under, in the set's own words. It is `disputed` if its label is
    that of a majority of its annotators, and not of all.
    """

    name: str
    content: Callable[[], bytes]
    label: int
    text: str | None = None
    details: Answers = field(default_factory=dict)
    file_name: str | None = None
    about: tuple[str, ...] = ()
    disputed: bool = False
    # For a picture that we drew: `text` is taken as its reading, and nothing is read or redrawn.
    skips_ocr: bool = False
    # The model whose suggestion its label is. Such a meme is learnt from, and never measured on.
    suggested_by: str | None = None

    @cached_property
    def digest(self) -> str:
        """The SHA-256 of the file, in hexadecimal."""
        return hashlib.sha256(self.content()).hexdigest()

    def picture(self) -> Picture:
        """Read and decode the file."""
        return decode(self.content(), self.name)

    def request(self, given_caption: bool = False) -> ScoreRequest:
        """Make the pipeline's request for this meme. With `given_caption`, `text` corrects what is read."""
        reading = retype_reading(Reading(()), self.text or "") if self.skips_ocr else None
        options = ScoreOptions.of(self.text if given_caption else None)
        return ScoreRequest(NamedBytes(self.name, self.content()), options, reading)


def draw_sentences(
    sentences: Sequence[tuple[str, int]], templates: Sequence[Path], seed: int = 0
) -> list[Example]:
    """Make an in-memory meme of each (sentence, label), on a random template and in a random style."""
    rng = random.Random(seed)
    examples = []
    for number, (text, label) in enumerate(sentences, 1):
        content = partial(draw_jpeg, rng.choice(templates), text, rng.choice(_STYLES))
        examples.append(Example(f"sentence {number}", content, label, text))
    return examples


def draw_jpeg(template: Path | Image.Image, text: str, style: Style) -> bytes:
    """Draw a caption on a template, and return the result as JPEG bytes."""
    file = io.BytesIO()
    draw_caption(decode(template).image, text, style).save(file, "JPEG", quality=85)
    return file.getvalue()
