"""Decode the recogniser's CTC output into words, with English to settle doubtful spaces and letters."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from meme_models.reading.language.lexicon import english_zipf
from meme_models.reading.words import Corners, Line, Word, slice_box

# Meme fonts are set so tight that the likeliest reading runs words together, though the recogniser still
# gives the missing space a small probability.
_SURE_SPACE, _POSSIBLE_SPACE = 0.05, 0.0003
_POSSIBLE_LETTER = 0.03
_MIN_CORRECTED_LENGTH, _MAX_WORD_LENGTH = 4, 20
# Word lists hold every lone letter and many pairs, which would let any name be split.
_MIN_ZIPF_BY_LENGTH = {1: 6.5, 2: 5.5, 3: 4.0}


def decode_line(probabilities: np.ndarray, alphabet: Sequence[str], corners: Corners) -> Line:
    """Decode a line greedily, and give each word its own part of the line's box."""
    best, space = probabilities.argmax(axis=1), len(alphabet) - 1
    steps = np.flatnonzero((best != 0) & (best != space) & (np.diff(best, prepend=0) != 0))
    if not len(steps):
        return (Word("", corners, 0.0),)
    spaces = [probabilities[left + 1 : right, space].max(initial=0) for left, right in pairwise(steps)]
    letters = [alphabet[letter] for letter in best[steps]]
    sure = [0, *(index + 1 for index, chance in enumerate(spaces) if chance > _SURE_SPACE), len(letters)]
    starts = [index for start, end in pairwise(sure) for index in _split_run(letters, spaces, start, end)][1:]
    edges = [0.0, *(int(steps[start - 1] + steps[start] + 1) / 2 / len(best) for start in starts), 1.0]
    return tuple(
        Word(
            "".join(decode_word(probabilities[word], alphabet).split()),
            slice_box(corners, start, end),
            float(probabilities[word, best[word]].mean()),
        )
        for word, (start, end) in zip(np.split(steps, starts), pairwise(edges), strict=True)
    )


def decode_word(probabilities: np.ndarray, alphabet: Sequence[str]) -> str:
    """Give the likeliest letters, but swap one for a close runner-up if only that makes an English word.

    `probabilities` has a row for each letter. What was read with confidence stays, however it is spelt.
    """
    letters = [alphabet[best] for best in probabilities.argmax(axis=1)]
    word = "".join(letters)
    if len(word) < _MIN_CORRECTED_LENGTH or english_zipf(word) is not None:
        return word
    swaps = (
        (probabilities[index, other], "".join([*letters[:index], alphabet[other], *letters[index + 1 :]]))
        for index, other in np.argwhere(probabilities >= _POSSIBLE_LETTER)
        if alphabet[other].isalpha()
    )
    return max((swap for swap in swaps if english_zipf(swap[1]) is not None), default=(0, word))[1]


def _split_run(letters: Sequence[str], spaces: Sequence[float], start: int, end: int) -> list[int]:
    """Split letters that are no word into the likeliest words, at possible spaces. Give the words' starts.

    `spaces[i]` is the probability of a space after letter i.
    """
    if english_zipf("".join(letters[start:end])) is not None:
        return [start]
    best: dict[int, tuple[float, list[int]]] = {start: (0.0, [])}
    for stop in (*(index for index in range(start + 1, end) if spaces[index - 1] > _POSSIBLE_SPACE), end):
        pieces = {cut: "".join(letters[cut:stop]) for cut in best if cut >= stop - _MAX_WORD_LENGTH}
        splits = [
            (best[cut][0] + zipf - 9, [*best[cut][1], cut])
            for cut, piece in pieces.items()
            if (zipf := english_zipf(piece)) is not None and zipf >= _MIN_ZIPF_BY_LENGTH.get(len(piece), 0)
        ]
        if splits:
            best[stop] = max(splits)
    return best[end][1] if end in best else [start]
