"""A meme that has been decoded and read: what every model starts from."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from PIL import Image

from meme_models.reading.media.decode import decode
from meme_models.reading.media.inputs import Source, name_of
from meme_models.reading.media.picture import Picture
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.reading.reader import read
from meme_models.reading.words import Passage, Reading, Word

NO_PICTURE = Image.new("RGB", (600, 600), "grey")


@dataclass(frozen=True)
class Meme:
    """A picture and its reading, with any caption that was `typed` in place of the one read.

    `frames` holds, by index and set upright, only those that a passage is judged beside.
    """

    name: str | None
    frames: Mapping[int, Image.Image]
    reading: Reading
    typed: str | None = None
    # The picture is only some text that we drew.
    is_text: bool = False
    # The same meme, from before an edit of its words was drawn into its frames.
    undrawn: "Meme | None" = None

    @classmethod
    def of(cls, picture: Picture, reading: Reading, name: str | None = None) -> "Meme":
        """Join a picture and its reading, keeping only the frames that a passage is judged beside."""
        wanted = {passage.frame for passage in reading.passages if passage.frame is not None}
        frames = enumerate(islice(picture.stream(reading.turn), max(wanted, default=0) + 1))
        return cls(name, {index: frame.image for index, frame in frames if index in wanted}, reading)

    @property
    def image(self) -> Image.Image:
        """The frame that stands for the meme: the one with most words."""
        return self.frames[self.reading.frame]

    def shown(self, passage: Passage) -> tuple[Image.Image, list[Word]]:
        """Give the picture that a passage is judged beside, and the words on it, in its coordinates."""
        if passage.frame is None:
            return NO_PICTURE, []
        image = self.frames[passage.frame]
        lettering = [word for word in self.reading.lettering if word.frame == passage.frame]
        if not passage.region:
            return image, lettering
        left, top, right, bottom = map(round, passage.region)
        image = image.crop((left, top, min(right, image.width), min(bottom, image.height)))
        return image, [word.moved(-left, -top) for word in lettering]

    def before_redrawing(self, passage: Passage) -> tuple["Meme", Passage]:
        """Give the meme with its frames as they were read, and its passage that matches this one."""
        meme = self.undrawn or self
        return meme, meme.reading.passages[self.reading.passages.index(passage)]

    @property
    def caption(self) -> str:
        """The typed caption if there is one, or else the text that was read."""
        return self.reading.text if self.typed is None else self.typed

    @property
    def all_words(self) -> str:
        """The caption, and after it a clip's speech."""
        return " ".join(filter(None, (self.caption, self.reading.transcript)))


def read_meme(source: Source, engine: str = DEFAULT_ENGINE) -> Meme:
    """Decode and read one meme. Raises `UnreadableFile`."""
    picture = decode(source)
    return Meme.of(picture, read(picture, engine), name_of(source))
