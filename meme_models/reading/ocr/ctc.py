"""Decide where the spaces in a line go.

Meme fonts are set so tight that a recogniser's likeliest reading runs words together, though it
still gives the missing space a small chance.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from meme_models.reading.language.lexicon import english_zipf

_SURE_SPACE = 0.05
_POSSIBLE_SPACE = 0.0003
_LONGEST_WORD = 20


def word_starts(letters: Sequence[str], spaces: Sequence[float]) -> list[int]:
    """Where each word but the first starts. `spaces[i]` is the chance of a space after `letters[i]`."""
    sure = [0, *(at + 1 for at, chance in enumerate(spaces) if chance > _SURE_SPACE), len(letters)]
    return [at for start, end in pairwise(sure) for at in _split(letters, spaces, start, end)][1:]


def _split(letters: Sequence[str], spaces: Sequence[float], start: int, end: int) -> list[int]:
    """Split a run that is no word into the likeliest English words, if possible spaces allow that."""
    if english_zipf("".join(letters[start:end])) is not None:
        return [start]
    best: dict[int, tuple[float, list[int]]] = {start: (0.0, [])}
    for stop in (*(at for at in range(start + 1, end) if spaces[at - 1] > _POSSIBLE_SPACE), end):
        ways = [
            (best[at][0] + zipf - 9, [*best[at][1], at])
            for at in range(max(start, stop - _LONGEST_WORD), stop)
            if at in best and (zipf := _word_zipf("".join(letters[at:stop]))) is not None
        ]
        if ways:
            best[stop] = max(ways)
    return best[end][1] if end in best else [start]


def _word_zipf(piece: str) -> float | None:
    """Word lists hold every lone letter and many pairs, which would let any name be split."""
    zipf = english_zipf(piece)
    return zipf if zipf is not None and zipf >= {1: 6.5, 2: 5.5, 3: 4.0}.get(len(piece), 0) else None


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
