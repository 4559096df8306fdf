"""Look up how common words are, and split letters that were run together into words.

Frequencies are wordfreq's, on the Zipf scale: log10 of a word's count per billion. Words of other languages
than English are listed without their accents, since OCR drops accents, and so do many writers.
"""

import unicodedata
from collections.abc import Iterator
from functools import cache

from wordfreq import available_languages, read_cBpack

ENGLISH = "en"
# The other languages whose spelling and spacing are helped.
SPELT_LANGUAGES = ("es", "fr", "de", "pt", "it", "nl", "pl")
RAREST_ENGLISH, _RAREST_OTHER = 1.5, 2.0
_LONGEST_WORD = 20
# In Zipf units. Word lists hold every lone letter and most pairs, so a short word has to be a common one.
_MIN_ZIPF_BY_LENGTH = {1: 6.5, 2: 5.0, 3: 3.0}
_COST_OF_A_WORD = 9
_COST_OF_AN_UNKNOWN_WORD, _COST_OF_AN_UNKNOWN_LETTER = 8, 1.5
_UNACCENTED = {"\u0131": "i", "ł": "l", "đ": "d", "ø": "o", "æ": "ae", "œ": "oe"}


def common_zipf(word: str, language: str = ENGLISH) -> float | None:
    """Give the Zipf frequency of a common word, ignoring case and punctuation, or else None."""
    word = word.casefold().replace("\u2019", "'").strip(".,:;!?¡¿\"'()*-\u201c\u201d")
    return common_words(language).get(_as_listed(word, language))


def word_zipf(letters: str, language: str = ENGLISH) -> float:
    """Give the Zipf frequency of any word, however rare, or 0 if the letters are no word."""
    zipf = all_words(language).get(_as_listed(letters.lower(), language), 0)
    return zipf if zipf >= _MIN_ZIPF_BY_LENGTH.get(len(letters), 0) else 0


def _as_listed(word: str, language: str) -> str:
    """Spell a word as a language's list would. One with letters of another script stays as it is."""
    plain = word if language == ENGLISH else unaccent(word.casefold())
    return plain if len(plain) >= len(word) else word


def split_into_words(letters: str, language: str = ENGLISH) -> list[str]:
    """Split unspaced letters into the likeliest words, by Viterbi's algorithm. A non-word stays whole."""
    best = [(0.0, 0)]
    for stop in range(1, len(letters) + 1):
        starts = range(max(0, stop - _LONGEST_WORD), stop)
        best.append(min((best[at][0] + _word_cost(letters[at:stop], language), at) for at in starts))
    words, stop = [], len(letters)
    while stop:
        words.append(letters[best[stop][1] : stop])
        stop = best[stop][1]
    return words[::-1]


def cost_per_letter(words: list[str], language: str = ENGLISH) -> float:
    """Score how unlike the language words are: under 1 for ordinary sentences, about 2 for random ones."""
    return sum(_word_cost(word, language) for word in words) / max(1, sum(map(len, words)))


def _word_cost(letters: str, language: str) -> float:
    """Give the negative log10 of a word's probability. An unknown word costs more by length."""
    if zipf := word_zipf(letters, language):
        return _COST_OF_A_WORD - zipf
    return _COST_OF_AN_UNKNOWN_WORD + _COST_OF_AN_UNKNOWN_LETTER * len(letters)


def unaccent(text: str) -> str:
    """Strip accents and other non-ASCII letters."""
    if text.isascii():
        return text
    for letter, plain in _UNACCENTED.items():  # On a whole word list, `translate` takes ten times as long.
        text = text.replace(letter, plain)
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


def words_by_frequency(
    language: str, rarest: float = 3, size: str = "small"
) -> Iterator[tuple[float, list[str]]]:
    """Yield each Zipf frequency with its words, rarest first. wordfreq's getters would keep a second copy."""
    listed = read_cBpack(available_languages(size)[language])[: round(100 * (9 - rarest)) + 1]
    return reversed([(9 - centibels / 100, words) for centibels, words in enumerate(listed)])


@cache
def common_words(language: str) -> dict[str, float]:
    """Load the Zipf frequency of each word that occurs at least once in a million."""
    return _frequencies(language, 3, "small")


@cache
def all_words(language: str) -> dict[str, float]:
    """Load the Zipf frequency of each word of English or of `SPELT_LANGUAGES`, rare ones too."""
    return _frequencies(language, RAREST_ENGLISH if language == ENGLISH else _RAREST_OTHER, "large")


def _frequencies(language: str, rarest: float, size: str) -> dict[str, float]:
    return {
        word: zipf
        for zipf, words in words_by_frequency(language, rarest, size)
        for word in (words if language == ENGLISH else unaccent(" ".join(words)).split())
    }
