"""Tell which languages a caption is in.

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
    ENGLISH,
    RAREST_ENGLISH,
    SPELT_LANGUAGES,
    all_words,
    common_words,
    unaccent,
    words_by_frequency,
)
from meme_models.reading.language.respelling import plain_spelling

UNKNOWN, _CHINESE, _HINDI = "und", "zh", "hi"
# Indonesian, Turkish, Swedish, Filipino, Romanian, Czech, Hungarian, Finnish, Danish, Serbo-Croatian,
# Vietnamese and Catalan. Each needs a little more evidence than a language that more memes are in.
_RARER_LANGUAGES = ("id", "tr", "sv", "fil", "ro", "cs", "hu", "fi", "da", "sh", "vi", "ca")
_RARER_BY = 1.0

# Frequencies are on the Zipf scale, log10 of a word's count per billion, and evidence is their difference.
_UNLISTED_ZIPF = 2.5
_LOANWORD_MARGIN = 0.5
_MAX_EVIDENCE_BY_LENGTH = {1: 0.0, 2: 1.0, 3: 1.7}
_MAX_WORD_EVIDENCE = 2.5
_MAX_LOAN_EVIDENCE = 1.0
_MAX_NAME_EVIDENCE = 0.4
_MIN_FOREIGN_EVIDENCE = 2.2
_ENGLISH_RUN = 3
_MAX_UNLISTED_SHARE = 0.55

_WORD = re.compile(r"(?<!\w)[^\W\d_]+(?:'[^\W\d_]+)?(?!\w)")
_JOIN = re.compile(r"_|(?<=[a-z]{2})(?=[A-Z][A-Za-z])")
_NAME_PARTICLES = re.compile(r"\b[A-Z][a-z]+(?: [a-z]{2,3}){1,2}(?= [A-Z][a-z])")
_OTHER_SCRIPT = re.compile(r"[^\W\d_\x00-\u024f\u02b0-\u02ff\u1e00-\u1eff]")
_HAN = re.compile(r"[\u3400-\u9fff]+")

# Where the usual spelling of a Devanagari letter is not its Unicode name.
_HINDI_SPELLINGS = {
    "aa": ("a", "aa"), "ii": ("i", "ee"), "uu": ("u", "oo"), "ai": ("ai", "e"), "e": ("e", "ay"),
    "c": ("ch",), "ch": ("ch", "chh"), "j": ("j", "z"), "ph": ("ph", "f"), "v": ("v", "w"),
    "tt": ("t",), "tth": ("th",), "dd": ("d", "r"), "ddh": ("dh",), "nn": ("n",), "ss": ("sh",),
    "vocalic r": ("ri",), "anusvara": ("n", ""), "candrabindu": ("n", ""), "virama": ("",), "nukta": ("",),
}  # fmt: skip


def languages_in(caption: str) -> tuple[str, ...]:
    """Give the ISO 639 codes of a caption's languages, the one with most text first, and "und" for any other.

    A caption that shows no sign of another language is English.
    """
    shares = _foreign_shares(caption)
    english = 1 - sum(shares.values())
    if english >= 0.5 or has_english(caption):
        shares = shares | {ENGLISH: english}
    return tuple(sorted(shares, key=shares.__getitem__, reverse=True))


def spelling_language(caption: str) -> str:
    """Choose the language in which to undo a caption's disguises: its first that has a word list."""
    return next((one for one in languages_in(caption) if one in (ENGLISH, *SPELT_LANGUAGES)), ENGLISH)


def foreign_share(caption: str) -> float:
    """Estimate the share of a caption that is not English: 0 for none, or for a caption with no words."""
    return min(1, sum(_foreign_shares(caption).values()))


def _foreign_shares(caption: str) -> dict[str, float]:
    """Estimate the share of a caption that is in each language but English."""
    # These honorifics are one sign each, which normalising would spell out in Arabic.
    caption = re.sub("[\ufdfa\ufdfb]", " ", caption)
    caption = plain_spelling(caption, None).replace("\u0130", "I")
    caption = _JOIN.sub(" ", HANDLE.sub(" ", caption))
    in_other_script = _other_script_share(caption)
    # The "von" or "de la" between two capitalised words is part of the name.
    caption = _NAME_PARTICLES.sub(lambda name: name[0].title(), caption)
    words = _WORD.findall(_OTHER_SCRIPT.sub(" ", caption))
    latin = _listed_language_shares(words) or {UNKNOWN: _unlisted_language_share(words)} if words else {}
    shares = {language: (1 - in_other_script) * share for language, share in latin.items()}
    script = UNKNOWN if any(map(str.isalpha, _OTHER_SCRIPT.findall(_HAN.sub("", caption)))) else _CHINESE
    shares[script] = shares.get(script, 0) + in_other_script
    return {language: share for language, share in shares.items() if share}


def has_english(caption: str) -> bool:
    """Say whether a caption has a few words in a row that are about as common in English as elsewhere."""
    is_english = [
        all_words(ENGLISH).get(word, -1) + _LOANWORD_MARGIN
        > max(other.get(word, 0) for other in _other_languages().values())
        for word in _WORD.findall(plain_spelling(caption, None).casefold())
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


def _listed_language_shares(words: list[str]) -> dict[str, float]:
    """Give the share of words in each listed language that explains some better than those before it."""
    known = [all_words(ENGLISH).get(word.casefold(), RAREST_ENGLISH) for word in words]
    plain = [unaccent(word.casefold()) for word in words]
    limits = list(map(_max_evidence, words, known))
    # More words give more runs that could look foreign by chance.
    enough = _MIN_FOREIGN_EVIDENCE + math.log10(len(words))
    shares: dict[str, float] = {}
    while True:
        # How much commoner each word is in each language than in those found so far, in Zipf units.
        ratios = {
            language: [
                other.get(word, min(zipf, _UNLISTED_ZIPF)) - zipf
                for word, zipf in zip(plain, known, strict=True)
            ]
            for language, other in _other_languages().items()
        }
        found = [one for one in ratios if _best_run_evidence(plain, ratios[one], limits) >= enough]
        if not found:
            break
        best = max(found, key=lambda one: _gain(ratios[one]) - _RARER_BY * (one not in SPELT_LANGUAGES))
        share = sum(ratio > 0 for ratio in ratios[best]) / sum(ratio != 0 for ratio in ratios[best])
        shares[best] = share * (1 - sum(shares.values())) or 1 / len(words)
        known = [zipf + max(ratio, 0) for zipf, ratio in zip(known, ratios[best], strict=True)]
    # A language with no list here shares a few words with some language that has one.
    long = [zipf for word, zipf in zip(words, known, strict=True) if len(word) > 2]
    if shares and sum(zipf <= _UNLISTED_ZIPF for zipf in long) > max(2, _MAX_UNLISTED_SHARE * len(long)):
        return {UNKNOWN: sum(shares.values())}
    return shares


def _gain(log_ratios: list[float]) -> float:
    """Sum the evidence for a language. Words against it may be another language's, so they count less."""
    return sum(ratio if ratio > 0 else ratio / 4 for ratio in log_ratios)


def _max_evidence(word: str, in_english: float) -> float:
    """Give the cap on what one word can count for another language. Short words and names count less."""
    # Any two or three letters are a word somewhere.
    most = _MAX_EVIDENCE_BY_LENGTH.get(len(word), _MAX_WORD_EVIDENCE)
    if word.istitle() and in_english >= _UNLISTED_ZIPF:
        return min(most, _MAX_NAME_EVIDENCE)
    return min(most, _MAX_LOAN_EVIDENCE) if word.casefold() in common_words(ENGLISH) else most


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
    rare = sorted(word for word in long if word not in common_words(ENGLISH))
    if len(distinct) < 4 or len(rare) < max(3, 0.7 * len(long)):
        return 0.0
    # The search is slow, and a sample tells as much as a page.
    sample = rare[:: 1 + len(rare) // 30]
    return len(rare) / len(long) if sum(map(_strangeness, sample)) >= max(3, 0.6 * len(sample)) else 0.0


def _strangeness(word: str) -> float:
    """Score a word: 0 for rare English, 0.5 for a likely misspelling or two words run together, else 1."""
    common = common_words(ENGLISH)
    if all_words(ENGLISH).get(word, 0) >= 2:
        return 0
    if any(word[:cut] in common and word[cut:] in common for cut in range(3, min(len(word) - 2, 15))):
        return 0.5
    word = re.sub(r"(.)\1{2,}", r"\1", word)
    slips = 1 if len(word) < 7 else 2
    return 0.5 if process.extractOne(word, common.keys(), scorer=OSA.distance, score_cutoff=slips) else 1


@cache
def _han_words() -> set[str]:
    """Load the common two-character words of Chinese and Japanese."""
    lists = itertools.chain(words_by_frequency("zh"), words_by_frequency("ja"))
    return {word for _, words in lists for word in words if len(word) == 2}


@cache
def _other_languages() -> dict[str, dict[str, float]]:
    """Load the Zipf frequency of each common word, in unaccented Latin letters, for each other language."""
    hindi = {
        typed: zipf
        for zipf, words in words_by_frequency("hi", 4)
        for word in words
        for typed in _romanised(word)
    }
    return {one: common_words(one) for one in (*SPELT_LANGUAGES, *_RARER_LANGUAGES)} | {_HINDI: hindi}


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
