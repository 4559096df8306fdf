"""What a picture encoder is shown for a passage."""

from collections.abc import Sequence

from PIL import Image

from meme_models.models.config import Architecture
from meme_models.reading.draw import paint_out
from meme_models.reading.meme import NO_PICTURE, Meme
from meme_models.reading.words import Passage, Word

_BLANK_EXTREMES = NO_PICTURE.getextrema()


def encoder_view(image: Image.Image, side: int, painted_out: Sequence[Word] = ()) -> Image.Image:
    """The whole picture, squeezed square: a centre crop would cut off captions at the top and bottom."""
    size = (side, side)
    return (
        paint_out(image, painted_out, size) if painted_out else image.resize(size, Image.Resampling.BICUBIC)
    )


def passage_view(meme: Meme, passage: Passage, architecture: Architecture) -> Image.Image:
    image, lettering = meme.shown(passage)
    painted = lettering if architecture.words_painted_out else ()
    return encoder_view(image, architecture.picture_encoder.side, painted)


def is_blank(view: Image.Image) -> bool:
    """Whether this is the view of a passage that has no picture."""
    return view.getextrema() == _BLANK_EXTREMES
