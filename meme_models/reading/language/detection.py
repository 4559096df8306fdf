"""Tell whether a caption is in English or in another language.

Being rare in English is no sign of another language: names, slang, slurs and misreadings all are.
What counts is a run of words that are far commoner in one other language, or words in another script.
"""

import itertools
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from rapidfuzz import process
from rapidfuzz.distance import OSA

from meme_models.reading.language.handles import HANDLE
from meme_models.reading.language.lexicon import (
    RAREST_ENGLISH,
    all_english,
    common_english,
    words_by_frequency,
)
from meme_models.reading.language.respelling import plain_spelling

# Spanish, French, German, Portuguese, Italian, Dutch, Indonesian, Turkish, Polish, Swedish, Filipino,
# Romanian, Czech, Hungarian, Finnish, Danish, Serbo-Croatian and Vietnamese.
_LATIN_LANGUAGES = (
    "es", "fr", "de", "pt", "it", "nl", "id", "tr", "pl", "sv", "fil", "ro", "cs", "hu", "fi", "da",
    "sh", "vi",
)  # fmt: skip

# Frequencies are on the Zipf scale, log10 of a word's count per billion, and evidence is their difference.
_UNLISTED_ZIPF = 2.5
_LOANWORD_MARGIN = 0.5
_MAX_EVIDENCE_BY_LENGTH = {1: 0.0, 2: 1.0, 3: 1.7}
_MAX_WORD_EVIDENCE = 2.5
_MAX_LOAN_EVIDENCE = 1.0
_MAX_NAME_EVIDENCE = 0.4
_MIN_FOREIGN_EVIDENCE = 2.2
_ENGLISH_RUN = 3

_WORD = re.compile(r"(?<!\w)[^\W\d_]+(?:'[^\W\d_]+)?(?!\w)")
_JOIN = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][A-Za-z])")
_NAME_PARTICLES = re.compile(r"\b[A-Z][a-z]+(?: [a-z]{2,3}){1,2}(?= [A-Z][a-z])")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f\u02b0-\u02ff\u1e00-\u1eff]")
_HAN = re.compile(r"[\u3400-\u9fff]+")
_UNACCENTED = {"\u0131": "i", "ł": "l", "đ": "d", "ø": "o", "æ": "ae", "œ": "oe"}

# Where the usual spelling of a Devanagari letter is not its Unicode name.
_HINDI_SPELLINGS = {
    "aa": ("a", "aa"), "ii": ("i", "ee"), "uu": ("u", "oo"), "ai": ("ai", "e"), "e": ("e", "ay"),
    "c": ("ch",), "ch": ("ch", "chh"), "j": ("j", "z"), "ph": ("ph", "f"), "v": ("v", "w"),
    "tt": ("t",), "tth": ("th",), "dd": ("d", "r"), "ddh": ("dh",), "nn": ("n",), "ss": ("sh",),
    "vocalic r": ("ri",), "anusvara": ("n", ""), "candrabindu": ("n", ""), "virama": ("",), "nukta": ("",),
}  # fmt: skip


def foreign_share(caption: str) -> float:
    """Estimate the share of a caption that is not English: 0 for none, or for a caption with no words."""
    # These honorifics are one sign each, which normalising would spell out in Arabic.
    caption = re.sub("[\ufdfa\ufdfb]", " ", caption)
    caption = plain_spelling(caption, is_english=False).replace("\u0130", "I")
    caption = _JOIN.sub(" ", HANDLE.sub(" ", caption))
    in_other_script = _other_script_share(caption)
    # The "von" or "de la" between two capitalised words is part of the name.
    caption = _NAME_PARTICLES.sub(lambda name: name[0].title(), caption)
    words = _WORD.findall(_OTHER_SCRIPT.sub(" ", caption))
    if not words:
        return in_other_script
    in_latin = _listed_language_share(words) or _unlisted_language_share(words)
    return in_other_script + (1 - in_other_script) * in_latin


def has_english(caption: str) -> bool:
    """Say whether a caption has a few words in a row that are about as common in English as elsewhere."""
    is_english = [
        all_english().get(word, -1) + _LOANWORD_MARGIN
        > max(other.get(word, 0) for other in _other_languages())
        for word in _WORD.findall(plain_spelling(caption, is_english=False).casefold())
        if len(word) > 2
    ]
    return any(english and len(list(run)) >= _ENGLISH_RUN for english, run in itertools.groupby(is_english))


def _other_script_share(caption: str) -> float:
    """Give the share of a caption's letters that are not Latin, or 0 if they are only a stray few."""
    letters = sum(map(str.isalpha, caption))
    others = [letter for letter in _OTHER_SCRIPT.findall(caption) if letter.isalpha()]
    # A Chinese character says about as much as two letters.
    han = sum(len(run) for run in _HAN.findall(caption) if _is_chinese(run))
    # A lone or repeated letter is a smiley, a symbol or a misread shape.
    chunks = (chunk for chunk in _HAN.sub(" ", caption).split() if len(set(filter(str.isalpha, chunk))) > 1)
    written = 2 * han + sum(len(_OTHER_SCRIPT.findall(chunk)) for chunk in chunks)
    throughout = len(set(others)) >= (2 if len(others) == letters else 4) and len(others) > letters / 2
    if letters and (throughout or written >= min(6, max(2, letters / 5))):
        return (len(others) + han) / (letters + han)
    return 0.0


def _is_chinese(run: str) -> bool:
    """Say whether a run of Han characters is real text. OCR takes icons for them, but seldom for words."""
    pairs = (first + second for first, second in itertools.pairwise(run) if first != second)
    return len(set(run)) >= 3 or any(pair in _han_words() for pair in pairs)


def _listed_language_share(words: list[str]) -> float:
    """Give the share of words that favour the likeliest other language, or 0 if the evidence is weak."""
    english = [all_english().get(word.casefold(), RAREST_ENGLISH) for word in words]
    plain = [_unaccent(word.casefold()) for word in words]
    limits = list(map(_max_evidence, words, english))

    def log_ratios(other: dict[str, float]) -> list[float]:
        """Give how much commoner each word is in the other language than in English, in Zipf units."""
        return [
            other.get(word, min(zipf, _UNLISTED_ZIPF)) - zipf
            for word, zipf in zip(plain, english, strict=True)
        ]

    evidence, likeliest = max(
        (_best_run_evidence(plain, each, limits), each) for each in map(log_ratios, _other_languages())
    )
    # More words give more runs that could look foreign by chance.
    if evidence < _MIN_FOREIGN_EVIDENCE + math.log10(len(words)):
        return 0.0
    return sum(ratio > 0 for ratio in likeliest) / sum(ratio != 0 for ratio in likeliest)


def _max_evidence(word: str, in_english: float) -> float:
    """Give the cap on what one word can count for another language. Short words and names count less."""
    # Any two or three letters are a word somewhere.
    most = _MAX_EVIDENCE_BY_LENGTH.get(len(word), _MAX_WORD_EVIDENCE)
    if word.istitle() and in_english >= _UNLISTED_ZIPF:
        return min(most, _MAX_NAME_EVIDENCE)
    return min(most, _MAX_LOAN_EVIDENCE) if word.casefold() in common_english() else most


def _best_run_evidence(words: list[str], log_ratios: list[float], limits: list[float]) -> float:
    """Give the log-likelihood ratio of the run of words that most favours the other language."""
    best = run = 0.0
    counted: set[str] = set()
    for word, ratio, limit in zip(words, log_ratios, limits, strict=True):
        if ratio < 0 and len(word) > 1:
            run = max(0, run + ratio)
            if not run:
                counted.clear()
        elif ratio > _LOANWORD_MARGIN and word not in counted:
            run += min(ratio - _LOANWORD_MARGIN, limit)
            best = max(best, run)
            counted.add(word)
    return best


def _unlisted_language_share(words: list[str]) -> float:
    """Give the share of rare words if many are nothing like English, as in a language with no list here."""
    distinct = {word.casefold() for word in words}
    long = {word for word in distinct if len(word) > 2}
    rare = sorted(long - common_english().keys())
    if len(distinct) < 4 or len(rare) < max(3, 0.7 * len(long)):
        return 0.0
    # The search is slow, and a sample tells as much as a page.
    sample = rare[:: 1 + len(rare) // 30]
    return len(rare) / len(long) if sum(map(_strangeness, sample)) >= max(3, 0.6 * len(sample)) else 0.0


def _strangeness(word: str) -> float:
    """Score a word: 0 for rare English, 0.5 for a likely misspelling or two words run together, else 1."""
    common = common_english()
    if all_english().get(word, 0) >= 2:
        return 0
    if any(word[:cut] in common and word[cut:] in common for cut in range(3, min(len(word) - 2, 15))):
        return 0.5
    word = re.sub(r"(.)\1{2,}", r"\1", word)
    slips = 1 if len(word) < 7 else 2
    return 0.5 if process.extractOne(word, common.keys(), scorer=OSA.distance, score_cutoff=slips) else 1


def _unaccent(text: str) -> str:
    """Strip accents and other non-ASCII letters. OCR drops accents, and so do many writers."""
    for letter, plain in _UNACCENTED.items():
        text = text.replace(letter, plain)
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()


@cache
def _han_words() -> set[str]:
    """Load the common two-character words of Chinese and Japanese."""
    lists = itertools.chain(words_by_frequency("zh"), words_by_frequency("ja"))
    return {word for _, words in lists for word in words if len(word) == 2}


@cache
def _other_languages() -> list[dict[str, float]]:
    """Load the Zipf frequency of each common word, in unaccented Latin letters, for each other language."""
    latin = [
        {
            word: zipf
            for zipf, words in words_by_frequency(language)
            for word in _unaccent(" ".join(words)).split()
        }
        for language in _LATIN_LANGUAGES
    ]
    hindi = {
        typed: zipf
        for zipf, words in words_by_frequency("hi", 4)
        for word in words
        for typed in _romanised(word)
    }
    return [*latin, hindi]


def _romanised(word: str) -> Iterator[str]:
    """Yield the ways to type a Hindi word in Latin letters, which serve for Urdu too."""
    sounds: list[tuple[str, ...]] = []
    unwritten = ("a", "")
    for letter in word:
        script, _, name = unicodedata.name(letter, "").lower().partition(" ")
        if script != "devanagari" or len(word) > 7:
            return
        sound = re.sub("^(letter|vowel sign|sign) (candra )?", "", name)
        # A consonant carries an "a", often silent, unless a vowel sign or a virama follows.
        if sounds[-1:] == [unwritten] and name.startswith(("vowel sign", "sign virama")):
            sounds.pop()
        if name.startswith("letter") and sound[0] not in "aeiou" and sound.endswith("a"):
            sounds += [_HINDI_SPELLINGS.get(sound[:-1], (sound[:-1],)), unwritten]
        elif sound != "nukta":
            sounds.append(_HINDI_SPELLINGS.get(sound, (sound,)))
    if sounds[-1:] == [unwritten]:
        sounds.pop()
    yield from map("".join, itertools.product(*sounds))
