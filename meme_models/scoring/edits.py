"""Give a meme the caption that a caller typed, less the words that they struck."""

from dataclasses import replace

from meme_models.models.config import Lettering
from meme_models.reading.editing.correction import is_correction, with_typed_caption, without_words
from meme_models.reading.editing.relettering import with_new_lettering, with_words_replaced
from meme_models.reading.meme import Meme
from meme_models.scoring.options import ScoreOptions


def apply_edits(meme: Meme, options: ScoreOptions, lettering: Lettering) -> Meme:
    """Give the meme its typed caption, less its struck words, in the pixels too if the model sees those."""
    typed = with_typed_caption(meme, options.text)
    edited = without_words(typed, options.struck, in_pixels=lettering == "seen")
    if edited is meme:
        return meme
    if lettering == "redrawn":
        is_new = options.text is not None and not is_correction(meme.reading, options.text)
        edited = (with_new_lettering if is_new else with_words_replaced)(meme, edited)
    return replace(edited, undrawn=typed)
