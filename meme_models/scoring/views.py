"""What a picture encoder is shown for a passage."""

from collections.abc import Sequence

from PIL import Image

from meme_models.reading.meme import Meme
from meme_models.reading.paint import paint_out
from meme_models.reading.words import Passage, Word
from meme_models.scoring.encoders.contract import PICTURE_SIDE

BLANK = Image.new("RGB", (PICTURE_SIDE, PICTURE_SIDE), "grey")


def encoder_view(image: Image.Image, painted_out: Sequence[Word] = ()) -> Image.Image:
    """The whole picture, squeezed square: a centre crop would cut off captions at the top and bottom."""
    size = (PICTURE_SIDE, PICTURE_SIDE)
    return (
        paint_out(image, painted_out, size) if painted_out else image.resize(size, Image.Resampling.BICUBIC)
    )


def passage_view(meme: Meme, passage: Passage, painted_out: bool) -> Image.Image:
    if passage.frame is None:
        return BLANK
    image = meme.frames[passage.frame]
    lettering = [word for word in meme.reading.lettering if painted_out and word.frame == passage.frame]
    if passage.region:
        left, top, right, bottom = map(round, passage.region)
        image = image.crop((left, top, min(right, image.width), min(bottom, image.height)))
        lettering = [word.moved(-left, -top) for word in lettering]
    return encoder_view(image, lettering)
