"""A meme that has been decoded and read, with all that the pool will store of it."""

import io
from dataclasses import dataclass

from meme_models.labelling.importing.finds import NOTHING_GIVEN, Given, clean_text
from meme_models.labelling.store.events import Sighting
from meme_models.matching.fingerprint import Fingerprint
from meme_models.reading.media.picture import Picture
from meme_models.reading.words import Reading

MAX_CAPTION = 5000
_LONGEST_SIDE = 16_000
_FRAME_MILLISECONDS, _LOOP_MILLISECONDS = 1500, 24_000


@dataclass(frozen=True)
class Arrival:
    """`caption` is what OCR read. `stored` is the file that the pool would keep."""

    picture: Picture
    reading: Reading
    fingerprint: Fingerprint
    caption: str
    stored: bytes
    sighting: Sighting
    given: Given
    score: float | None = None
    model: str | None = None

    @classmethod
    def of(
        cls, picture: Picture, reading: Reading, sighting: Sighting, given: Given = NOTHING_GIVEN
    ) -> "Arrival":
        caption = clean_text(reading.text, MAX_CAPTION) or ""
        return cls(
            picture,
            reading,
            Fingerprint.of(picture, reading),
            caption,
            _without_metadata(picture),
            sighting,
            given,
        )


def sighting_of(sha256: str, given: Given, **details: str | None) -> Sighting:
    """`details` are other fields of a `Sighting`."""
    caption = clean_text(given.caption, MAX_CAPTION)
    return Sighting(sha256=sha256, given_label=given.label, given_caption=caption, **details)


def _without_metadata(picture: Picture) -> bytes:
    """Only pixels are written. An animation keeps the frames that were read, shown slowly."""
    size = tuple(min(side, _LONGEST_SIDE) for side in picture.image.size)
    first, *rest = (frame.resize((size[0], size[1])) for frame in picture.frames)
    file = io.BytesIO()
    if rest:
        duration = min(_FRAME_MILLISECONDS, _LOOP_MILLISECONDS // len(picture.frames))
        first.save(file, "WEBP", save_all=True, append_images=rest, duration=duration, quality=90)
    else:
        first.save(file, "JPEG", quality=90)
    return file.getvalue()
