"""A meme as it would be with a corrected caption, or with words struck out."""

from collections.abc import Collection
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import count

from meme_models.reading.meme import Meme
from meme_models.reading.paint import paint_out
from meme_models.reading.words import Word
from meme_models.scoring.scorer import Scorer


def caption_words(meme: Meme, text: str | None) -> list[str]:
    return (meme.reading.text if text is None else text).split()


def boxes_of(meme: Meme, text: str | None) -> list[Word | None]:
    """Where each word of the caption is on the picture: None for a new word, or one on another frame."""
    read = meme.reading.words
    boxes: list[Word | None] = list(read)
    if text is not None:
        typed = [word.casefold() for word in text.split()]
        boxes = [None] * len(typed)
        changes = SequenceMatcher(None, typed, [word.text.casefold() for word in read]).get_opcodes()
        for _, start, stop, read_start, read_stop in changes:
            # As many words as were read in that place: the same ones, or their corrections.
            if stop - start == read_stop - read_start:
                boxes[start:stop] = read[read_start:read_stop]
    return [box if box and box.frame == meme.reading.frame else None for box in boxes]


def strike_out(
    scorer: Scorer, meme: Meme, text: str | None, struck: Collection[int]
) -> tuple[Meme, str | None]:
    """The meme and typed caption without these words, in the pixels too where the model sees them."""
    if not struck:
        return meme, text
    gone = [box for at, box in enumerate(boxes_of(meme, text)) if box and at in struck]
    if gone and not scorer.encoders.words_painted_out:
        meme = replace(meme, image=paint_out(meme.image, gone))
    if text is not None:
        return meme, " ".join(word for at, word in enumerate(text.split()) if at not in struck)
    # It stays a read caption, so that a doubt about text that could not be read stays too.
    places = count()
    lines = [tuple(word for word in line if next(places) not in struck) for line in meme.reading.lines]
    return replace(meme, reading=replace(meme.reading, lines=tuple(filter(None, lines)))), None
