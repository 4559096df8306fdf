"""Look up how common English words are, and split letters that were run together into words.

Frequencies are wordfreq's, on the Zipf scale: log10 of a word's count per billion.
"""

from collections.abc import Iterator
from functools import cache

from wordfreq import available_languages, read_cBpack

RAREST_ENGLISH = 1.5
_LONGEST_WORD = 20
# In Zipf units. Word lists hold every lone letter and most pairs, so a short word has to be a common one.
_MIN_ZIPF_BY_LENGTH = {1: 6.5, 2: 5.0, 3: 3.0}
_COST_OF_A_WORD = 9
_COST_OF_AN_UNKNOWN_WORD, _COST_OF_AN_UNKNOWN_LETTER = 8, 1.5


def english_zipf(word: str) -> float | None:
    """Give the Zipf frequency of a common English word, ignoring case and punctuation, or else None."""
    return common_english().get(word.casefold().replace("\u2019", "'").strip(".,:;!?\"'()*-\u201c\u201d"))


def word_zipf(letters: str) -> float:
    """Give the Zipf frequency of any English word, however rare, or 0 if the letters are no word."""
    zipf = all_english().get(letters.lower(), 0)
    return zipf if zipf >= _MIN_ZIPF_BY_LENGTH.get(len(letters), 0) else 0


def split_into_words(letters: str) -> list[str]:
    """Split unspaced letters into the likeliest words, by Viterbi's algorithm. A non-word stays whole."""
    best = [(0.0, 0)]
    for stop in range(1, len(letters) + 1):
        starts = range(max(0, stop - _LONGEST_WORD), stop)
        best.append(min((best[start][0] + _word_cost(letters[start:stop]), start) for start in starts))
    words, stop = [], len(letters)
    while stop:
        words.append(letters[best[stop][1] : stop])
        stop = best[stop][1]
    return words[::-1]


def cost_per_letter(words: list[str]) -> float:
    """Score how unlike English these words are: under 1 for ordinary sentences, about 2 for random ones."""
    return sum(map(_word_cost, words)) / max(1, sum(map(len, words)))


def _word_cost(letters: str) -> float:
    """Give the negative log10 of a word's probability in English. An unknown word costs more by length."""
    if zipf := word_zipf(letters):
        return _COST_OF_A_WORD - zipf
    return _COST_OF_AN_UNKNOWN_WORD + _COST_OF_AN_UNKNOWN_LETTER * len(letters)


def words_by_frequency(
    language: str, rarest: float = 3, size: str = "small"
) -> Iterator[tuple[float, list[str]]]:
    """Yield each Zipf frequency with its words, rarest first. wordfreq's getters would keep a second copy."""
    listed = read_cBpack(available_languages(size)[language])[: round(100 * (9 - rarest)) + 1]
    return reversed([(9 - centibels / 100, words) for centibels, words in enumerate(listed)])


@cache
def common_english() -> dict[str, float]:
    """Load the Zipf frequency of each English word that occurs at least once in a million."""
    return {word: zipf for zipf, words in words_by_frequency("en") for word in words}


@cache
def all_english() -> dict[str, float]:
    """Load the Zipf frequency of each English word, down to `RAREST_ENGLISH`."""
    return {word: zipf for zipf, words in words_by_frequency("en", RAREST_ENGLISH, "large") for word in words}
