"""A meme that has been decoded and read: what every model starts from."""

from dataclasses import dataclass

from PIL import Image

from meme_models.reading.decode import Source, decode, name_of
from meme_models.reading.engines import DEFAULT_ENGINE
from meme_models.reading.reader import read
from meme_models.reading.words import Reading


@dataclass(frozen=True)
class Meme:
    """Boxes are in the pixels of `image`, which may be smaller than `size`, the file's own upright size."""

    name: str | None
    image: Image.Image
    size: tuple[int, int]
    reading: Reading


def read_meme(source: Source, engine: str = DEFAULT_ENGINE, name: str | None = None) -> Meme:
    picture = decode(source, name)
    reading = read(picture, engine)
    return Meme(name or name_of(source), picture.frames[reading.frame], picture.size, reading)
