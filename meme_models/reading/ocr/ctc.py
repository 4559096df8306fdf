"""Decode the recogniser's CTC output into words, with word lists to settle doubtful spaces and letters."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from meme_models.reading.language.lexicon import ENGLISH, SPELT_LANGUAGES, common_zipf, word_zipf
from meme_models.reading.words import Corners, Line, Word, slice_box

# Meme fonts are set so tight that the likeliest reading runs words together, though the recogniser still
# gives the missing space a small probability.
_SURE_SPACE, _POSSIBLE_SPACE = 0.05, 0.0003
_POSSIBLE_LETTER = 0.03
_MIN_CORRECTED_LENGTH, _MAX_WORD_LENGTH = 4, 20
# Word lists hold every lone letter and many pairs, which would let any name be split.
_MIN_ZIPF_BY_LENGTH = {1: 6.5, 2: 5.5, 3: 4.0}
# In Zipf units.
_ENGLISH_LIKELIER_BY, _COST_OF_A_WORD, _COST_OF_AN_UNKNOWN_LETTER = 2, 9, 0.5


def decode_line(probabilities: np.ndarray, alphabet: Sequence[str], corners: Corners) -> Line:
    """Decode a line greedily, and give each word its own part of the line's box."""
    best, space = probabilities.argmax(axis=1).tolist(), len(alphabet) - 1
    steps = [at for at, (last, one) in enumerate(pairwise([0, *best])) if one not in (0, space, last)]
    if not steps:
        return (Word("", corners, 0.0),)
    space_chances, chances = probabilities[:, space].tolist(), probabilities.max(axis=1).tolist()
    spaces = [max(space_chances[left + 1 : right], default=0) for left, right in pairwise(steps)]
    letters = [alphabet[best[at]] for at in steps]
    sure = [0, *(index + 1 for index, chance in enumerate(spaces) if chance > _SURE_SPACE), len(letters)]
    language, starts = _split_line(letters, spaces, sure)
    edges = [0.0, *((steps[start - 1] + steps[start] + 1) / 2 / len(best) for start in starts[1:]), 1.0]
    words = (steps[start:end] for start, end in pairwise([*starts, len(steps)]))
    return tuple(
        Word(
            "".join(decode_word(probabilities[word], alphabet, language).split()),
            slice_box(corners, start, end),
            sum(chances[at] for at in word) / len(word),
        )
        for word, (start, end) in zip(words, pairwise(edges), strict=True)
    )


def decode_word(probabilities: np.ndarray, alphabet: Sequence[str], language: str = ENGLISH) -> str:
    """Give the likeliest letters, but swap one for a close runner-up if only that makes a word.

    `probabilities` has a row for each letter. What was read with confidence stays, however it is spelt, and
    so does an accented word of another language.
    """
    letters = [alphabet[best] for best in probabilities.argmax(axis=1).tolist()]
    word = "".join(letters)
    languages = (language,) if word.isascii() else (language, *SPELT_LANGUAGES)
    if len(word) < _MIN_CORRECTED_LENGTH or any(common_zipf(word, one) for one in languages):
        return word
    swaps = (
        (probabilities[index, other], "".join([*letters[:index], alphabet[other], *letters[index + 1 :]]))
        for index, other in np.argwhere(probabilities >= _POSSIBLE_LETTER)
        if alphabet[other].isalpha()
    )
    return max((swap for swap in swaps if common_zipf(swap[1], language)), default=(0, word))[1]


def _split_line(letters: Sequence[str], spaces: Sequence[float], sure: list[int]) -> tuple[str, list[int]]:
    """Split a line in the language that explains it best. Give that language, and the words' starts."""
    if all(common_zipf("".join(letters[start:end])) for start, end in pairwise(sure)):
        return ENGLISH, sure[:-1]
    splits = {
        language: [_split_run(letters, spaces, start, end, language) for start, end in pairwise(sure)]
        for language in (ENGLISH, *SPELT_LANGUAGES)
    }
    best = min(
        splits, key=lambda one: sum(cost for cost, _ in splits[one]) - _ENGLISH_LIKELIER_BY * (one == ENGLISH)
    )
    # Other languages join and inflect their words more, so a rare word of theirs stays whole too.
    return best, [
        start
        for (first, end), (_, starts) in zip(pairwise(sure), splits[best], strict=True)
        for start in ([first] if best != ENGLISH and word_zipf("".join(letters[first:end]), best) else starts)
    ]


def _split_run(
    letters: Sequence[str], spaces: Sequence[float], start: int, end: int, language: str
) -> tuple[float, list[int]]:
    """Split letters that are no word into the likeliest words, at possible spaces.

    Give the words' negative log10 probability and their starts. `spaces[i]` is the probability of a space
    after letter i.
    """
    if whole := common_zipf("".join(letters[start:end]), language):
        return _COST_OF_A_WORD - whole, [start]
    best: dict[int, tuple[float, list[int]]] = {start: (0.0, [])}
    for stop in (*(index for index in range(start + 1, end) if spaces[index - 1] > _POSSIBLE_SPACE), end):
        pieces = {cut: "".join(letters[cut:stop]) for cut in best if cut >= stop - _MAX_WORD_LENGTH}
        splits = [
            (best[cut][0] + _COST_OF_A_WORD - zipf, [*best[cut][1], cut])
            for cut, piece in pieces.items()
            if (zipf := common_zipf(piece, language)) and zipf >= _MIN_ZIPF_BY_LENGTH.get(len(piece), 0)
        ]
        if splits:
            best[stop] = min(splits)
    return best.get(end, (_COST_OF_A_WORD + _COST_OF_AN_UNKNOWN_LETTER * (end - start), [start]))
