"""Apply a typed caption, or struck words, to a meme in the way that a model's architecture sees them."""

from collections.abc import Collection

from meme_models.models.config import Architecture
from meme_models.reading.editing.correction import corrected, is_correction, without
from meme_models.reading.editing.relettering import with_new_lettering, with_words_replaced
from meme_models.reading.meme import Meme


def edited(meme: Meme, architecture: Architecture, text: str | None, struck: Collection[int] = ()) -> Meme:
    """Give the meme `text` as its caption, less the words at the indices `struck`."""
    changed = without(corrected(meme, text), struck, in_pixels=architecture.lettering == "seen")
    if architecture.lettering != "redrawn" or changed is meme:
        return changed
    if text is None or is_correction(meme.reading, text):
        return with_words_replaced(meme, changed)
    return with_new_lettering(meme, changed)
