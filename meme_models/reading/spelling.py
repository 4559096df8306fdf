"""Mend a word that the recogniser nearly read."""

from collections.abc import Sequence

import numpy as np

from meme_models.reading.lexicon import english_zipf

_POSSIBLE_FROM = 0.03
_SHORTEST_WORD = 4


def spelt(chances: np.ndarray, alphabet: Sequence[str]) -> str:
    """The likeliest letters, unless they are no word and one that was nearly chosen makes one.

    `chances` has a row for each letter. What was read with confidence stays, however it is spelt.
    """
    letters = [alphabet[best] for best in chances.argmax(axis=1)]
    word = "".join(letters)
    if len(word) < _SHORTEST_WORD or english_zipf(word) is not None:
        return word
    others = (
        (chances[at, other], "".join([*letters[:at], alphabet[other], *letters[at + 1 :]]))
        for at, other in np.argwhere(chances >= _POSSIBLE_FROM)
        if alphabet[other].isalpha()
    )
    return max((other for other in others if english_zipf(other[1]) is not None), default=(0, word))[1]
