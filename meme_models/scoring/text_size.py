"""Measure and bound a text as the encoder gets it. Normalising can make it 18 times as long as it was sent.

A size is in bytes of UTF-8, since a tokenizer makes at most about one token of each.
"""

from typing import NamedTuple

from meme_models.reading.language.plain_text import plain_caption
from meme_models.scoring.caption import MAX_POST_SIZE

# This much English takes about as long to judge as a meme with much text.
MEME_SIZE = 2_000
# No character takes more in UTF-8, so only a text that swells as it is normalised can pass this.
_MOST_BYTES_A_CHARACTER = 4
_CHARACTERS_AT_ONCE = 25


class JudgedPart(NamedTuple):
    text: str
    size: int


def judged_part(text: str, limit: int = MAX_POST_SIZE) -> JudgedPart:
    """Give as much of the text as may be judged. It is measured piece by piece, so the rest costs nothing."""
    limit, size = min(limit, MEME_SIZE + _MOST_BYTES_A_CHARACTER * len(text)), 0
    for start in range(0, len(text), _CHARACTERS_AT_ONCE):
        piece = text[start : start + _CHARACTERS_AT_ONCE]
        # What normalising deletes must still be read.
        grown = size + max(len(piece), len(plain_caption(piece).encode()))
        if grown > limit:
            return JudgedPart(text[:start], size)
        size = grown
    return JudgedPart(text, size)
