"""Tell whether a caption is English, the one language that the models were trained on."""

import re
import unicodedata
from functools import cache

from wordfreq import get_frequency_list

# Other scripts are told by their letters.
_LATIN_LANGUAGES = {
    "es": "Spanish", "fr": "French", "de": "German", "pt": "Portuguese", "it": "Italian", "nl": "Dutch",
    "id": "Indonesian", "tr": "Turkish", "pl": "Polish", "sv": "Swedish", "fil": "Filipino",
    "ro": "Romanian", "cs": "Czech", "hu": "Hungarian", "fi": "Finnish", "da": "Danish",
    "sh": "Serbo-Croatian", "vi": "Vietnamese",
}  # fmt: skip
_UNLISTED_ZIPF = 2.5
_FOREIGN_FROM = 4.5


@cache
def _zipf(language: str) -> dict[str, float]:
    """Words that occur at least once in a million, with log10 of their count per billion."""
    buckets = get_frequency_list(language, "small")
    return {word: 9 - centibels / 100 for centibels, words in enumerate(buckets) for word in words}


def english_zipf(word: str) -> float | None:
    return _zipf("en").get(word.casefold().replace("\u2019", "'").strip(".,:;!?\"'()*-\u201c\u201d"))


def foreign_share(caption: str) -> float:
    """About how much of the caption is not English: 0 for none, or for a caption with no words."""
    caption = unicodedata.normalize("NFKC", caption).casefold().replace("\u2019", "'")
    letters = [letter for letter in caption if letter.isalpha()]
    foreign_letters = sum(not unicodedata.name(letter, "").startswith("LATIN") for letter in letters)
    if foreign_letters >= min(6, max(2, len(letters) / 5)):
        return foreign_letters / len(letters)
    words = re.findall(r"(?<![\w@#.])[^\W\d_]+(?:'[^\W\d_]+)?(?!\w|\.\w)", caption)
    english = [_zipf("en").get(word, _UNLISTED_ZIPF) for word in words]
    # Languages with no list here, such as Hindi in Latin letters, lack English's common words.
    if len(set(words)) >= 3 and sum(zipf < 4.3 for zipf in english) > 0.7 * len(words):
        return 1.0
    ratio, length = max(_foreign_stretch(words, english, _zipf(other)) for other in _LATIN_LANGUAGES)
    return length / len(words) if ratio >= _FOREIGN_FROM else 0.0


def _foreign_stretch(words: list[str], english: list[float], other: dict[str, float]) -> tuple[float, int]:
    """The log-likelihood ratio and length of the run of words that most favours the other language."""
    best = run = (0.0, 0)
    counted: set[str] = set()
    for word, in_english in zip(words, english, strict=True):
        favour = other.get(word, _UNLISTED_ZIPF) - in_english
        # Stray letters and a repeated "ha" or name are no evidence of a language.
        if len(word) == 1 or word in counted:
            favour = min(favour, 0) if len(word) > 1 else 0
        run = (run[0] + favour, run[1] + 1) if run[0] + favour > 0 else (0.0, 0)
        best = max(best, run)
        counted.add(word)
    return best
