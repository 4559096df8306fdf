"""Restore the plain spelling of words in look-alike letters, in leet, or with their letters spaced out.

A word is changed only where one of the text's language comes of it, so names, numbers and emoji stay.
"""

import re
import unicodedata
from collections import Counter
from functools import lru_cache, partial
from itertools import islice, product

from anyascii import anyascii

from meme_models.reading.language.lexicon import (
    ENGLISH,
    all_words,
    cost_per_letter,
    split_into_words,
    word_zipf,
)

_LEET = {
    "0": "o", "1": "il", "3": "e", "4": "a", "5": "s", "6": "gb", "7": "t", "8": "b", "9": "g",
    "@": "a", "$": "s", "!": "il", "|": "il", "+": "t", "\u20ac": "e", "\u00a3": "el", "*": "aeiou",
}  # fmt: skip
# "Fancy text" generators use these, though they are too unlike to be in Unicode's list of confusables.
_FAUX_LETTERS = {
    "ε": "e", "є": "e", "κ": "k", "к": "k", "м": "m", "ω": "w", "ш": "w", "я": "r", "и": "n", "д": "a",
    "ц": "u", "∂": "d", "ł": "li", "₳": "a", "฿": "b", "₵": "c", "₣": "f", "₲": "g", "₭": "k",
    "₥": "m", "₦": "n", "₱": "p", "₴": "s", "₮": "t", "₩": "w",
}  # fmt: skip
# Marks that strike, underline or box a letter. Those of Indic and other scripts are part of their spelling.
_DECORATION = re.compile("[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe2f]")
# Currency signs and boxed, circled and flag letters are symbols to Unicode, and not word characters.
_LETTER = r"(?:[^\W_]|[@$\u00a3\u0e3f\u20a0-\u20bf\u2202\U0001f130-\U0001f189\U0001f1e6-\U0001f1ff])"

_WORD = re.compile(rf"(?:[!|](?={_LETTER}))?{_LETTER}(?:[!|+*']{{0,3}}{_LETTER})*")
_LONE_LETTER = rf"(?:{_LETTER}|[!|'](?= {_LETTER}(?!{_LETTER})))(?!{_LETTER}|'\w)"
_SPACED = re.compile(rf"(?<![^\s\"(]){_LONE_LETTER}(?: {_LONE_LETTER}){{2,}}")
_DOTTED = re.compile(rf"(?<!{_LETTER}){_LETTER}([^\w\s']|_){_LETTER}(?:\1{_LETTER})+(?!{_LETTER})")
_BRACKETED = re.compile(rf"[(\[{{<\u27e6\u300e\u3010]({_LETTER})[)\]}}>\u27e7\u300f\u3011]")
_BROKEN_WORD = re.compile(r"\b([A-Za-z]{1,20})[._*-]([A-Za-z]{1,20})\b")
_RUN_OF_WORDS = re.compile(r"(?<![^\s\"(,!?])[A-Za-z']+(?: [A-Za-z']+)+(?![\w@/-])")
_ONE_ACCENT = re.compile(r"[A-Za-z]*[\u00c0-\u017f][A-Za-z]*")
_ACCENTED = re.compile(r"[A-Za-z\u00c0-\u017f']+")
_DRAWN_OUT = re.compile(r"([A-Za-z])\1{2,}")
_QUANTITY = re.compile(r"[$\u20ac\u00a3]?\d+(?:st|nd|rd|th|[ap]m|'s|[a-z])", re.IGNORECASE)
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_MAX_SPELLINGS = 32
_SHORTEST_PHRASE, _LONGEST_WORD = 15, 24
_SHORTEST_MEAN_WORD = 2.7
_MIN_BRACKETED = 4
# A short word with a star in it fits many words, and the commonest is seldom the one that was meant.
_SHORTEST_STARRED = 6
# In Zipf units.
_RARE, _COMMON, _VERY_COMMON, _LIKELIER_BY = 2, 3, 5.5, 1
# As costs for each letter.
_LIKE_WORDS, _UNLIKE_WORDS = 1.2, 1.5
_CHEAPER_BY = 0.75


def plain_spelling(text: str, language: str | None = ENGLISH) -> str:
    """Undo disguised spelling: give the text in ordinary letters, with single spaces. Case is kept.

    Accents are a disguise only in English. With no `language` yet known, English disguises are undone, but a
    word's one accent stays.
    """
    accented = None if language == ENGLISH else _ACCENTED if language else _ONE_ACCENT
    language = language or ENGLISH
    text = unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES)
    if not text.isascii():
        text = "".join(letter for letter in _DECORATION.sub("", text) if unicodedata.category(letter) != "Cf")
    text = _join_separated_letters(" ".join(text.split()), language)
    text = _BROKEN_WORD.sub(partial(_join_broken_word, language=language), text)
    odd = {word for word in _WORD.findall(text) if not _is_plain(word)}
    odd -= {word for word in odd if accented and accented.fullmatch(word)}
    plain = {word: _likeliest_word(word, language) for word in odd}
    sure = {word for word in plain if _is_surely_disguised(word, plain[word], language)}
    # Where the writer has plainly respelled some words, short and rare ones are read the same way.
    disguised = [word for word in sure if len(word) > 2]
    substitutes = set("".join(disguised)) if len(disguised) > 1 else set()

    def respelled(found: re.Match[str]) -> str:
        """Give the plain spelling of a matched word, if it is to be changed."""
        word = found[0]
        if word in sure or (
            word in plain and substitutes and _fits_the_disguise(word, plain[word], substitutes, language)
        ):
            return plain[word]
        return _collapse_repeats(word, language)

    return _RUN_OF_WORDS.sub(partial(_fix_spacing, language=language), _WORD.sub(respelled, text))


def _join_separated_letters(text: str, language: str) -> str:
    """Join letters that stand in brackets, or apart with a space or a sign between them."""
    join = partial(_join_letters, language=language)
    if len(_BRACKETED.findall(text)) >= _MIN_BRACKETED:
        text = _BRACKETED.sub(r"\1", text)
    signs = Counter(run[1] for run in _DOTTED.finditer(text) if join(run) != run[0])
    # Where several words are so written, the sign is also taken out of short words and misread ones.
    for sign in (sign for sign, count in signs.items() if count > 1):
        text = re.sub(rf"(?<=\S){re.escape(sign)}(?=\S)", "", text)
    return _SPACED.sub(join, _DOTTED.sub(join, text))


def _fix_spacing(run: re.Match[str], language: str) -> str:
    """Split a matched run of words anew if its spaces are misplaced, as OCR leaves widely set letters."""
    written = run[0].split()
    lone = sum(len(word) == 1 and word.lower() not in "aeiouy'" for word in written)
    longest = max((len(word) for word in written if not word_zipf(word, language)), default=0)
    is_in_pieces = len(written) > 4 and len("".join(written)) < _SHORTEST_MEAN_WORD * len(written)
    if not is_in_pieces and lone < 2 and longest < (_SHORTEST_PHRASE / 2 if lone else _SHORTEST_PHRASE):
        return run[0]
    words = split_into_words("".join(written), language)
    enough = min(_LIKE_WORDS, _CHEAPER_BY * cost_per_letter(written, language))
    return " ".join(words) if cost_per_letter(words, language) < enough else run[0]


def _join_broken_word(broken: re.Match[str], language: str) -> str:
    """Remove the punctuation from a match such as "mor.ning", if the whole is commoner than a half."""
    whole, rarer_half = broken[1] + broken[2], min(word_zipf(half, language) for half in broken.groups())
    return whole if len(whole) > 4 and word_zipf(whole, language) > max(_RARE, rarer_half) else broken[0]


def _collapse_repeats(word: str, language: str) -> str:
    """Shorten letters that were typed many times over, as in "sooooo", if that gives a commoner word."""
    if not _DRAWN_OUT.search(word) or word_zipf(word, language) >= _COMMON:
        return word
    spellings = word, _DRAWN_OUT.sub(r"\1", word), _DRAWN_OUT.sub(r"\1\1", word)
    return max(spellings, key=partial(word_zipf, language=language))


def _is_plain(word: str) -> bool:
    """Say whether a word has only ASCII letters and apostrophes."""
    return word.isascii() and word.replace("'", "").isalpha()


def _is_surely_disguised(word: str, plain: str, language: str) -> bool:
    """Say whether `word` is surely a disguise of the word `plain`, and no number or emoji."""
    if _QUANTITY.fullmatch(word) or not any(map(_is_latin, word)) or _is_flag_emoji(word):
        return False
    if any(map(str.isdigit, word)) and word_zipf(word, language) >= _RARE:
        return False
    least = _COMMON if word[:2].isdigit() or word[-2:].isdigit() else _RARE
    as_written = all_words(language).get(word.lower().removeprefix("@"), 0)
    return word_zipf(plain, language) >= max(least, as_written + _LIKELIER_BY)


def _fits_the_disguise(word: str, plain: str, substitutes: set[str], language: str) -> bool:
    """Say whether to respell a doubtful word as `plain`, in a text that uses `substitutes` for letters."""
    if word.startswith("@") and "@" not in substitutes:
        return False
    if word.isdigit():
        least = _VERY_COMMON if len(word) < 3 else _COMMON
        return word_zipf(plain, language) >= least and set(word) <= substitutes | {"1", "4"}
    if word_zipf(plain, language) >= (_VERY_COMMON if _QUANTITY.fullmatch(word) else _COMMON):
        return True
    return any(map(_is_latin, word)) and not _QUANTITY.fullmatch(word)


def _join_letters(run: re.Match[str], language: str) -> str:
    """Join a matched run of separated letters, as in "c a t", and split the result into words."""
    letters = run[0][::2].replace("'", "")
    if not any(map(_is_latin, letters)):
        return run[0]
    cost = partial(cost_per_letter, language=language)
    spellings = dict.fromkeys(_to_ascii(letters, choice) for choice in (0, -1))
    words = min((split_into_words(spelling, language) for spelling in spellings), key=cost)
    if len(letters) == 3:
        return words[0] if len(words) == 1 and word_zipf(words[0], language) else run[0]
    return " ".join(words) if letters.isalpha() or cost(words) < _UNLIKE_WORDS else run[0]


def _to_ascii(word: str, choice: int) -> str:
    """Replace each character with the ASCII letter at index `choice` of those that it can stand for."""
    return _match_case(word, "".join((_letters_like(letter) or letter)[choice] for letter in word))


def _likeliest_word(word: str, language: str) -> str:
    """Give the commonest word that a disguised one can stand for, or itself if it is not Latin."""
    choices = [_letters_like(letter) or (letter if letter.isascii() else "") for letter in word]
    if not all(choices) or "**" in word or ("*" in word and len(word) < _SHORTEST_STARRED):
        return word
    spellings = islice(product(*choices), _MAX_SPELLINGS if len(word) <= _LONGEST_WORD else 1)
    return _match_case(word, max(map("".join, spellings), key=partial(word_zipf, language=language)))


def _match_case(word: str, plain: str) -> str:
    """Give `plain` in capitals if `word` is in capitals."""
    return plain.upper() if word.isupper() and sum(map(str.isupper, word)) > 1 else plain


def _is_flag_emoji(word: str) -> bool:
    """Say whether a word is two regional indicators, which show as a country's flag."""
    return len(word) == 2 and all("\U0001f1e6" <= letter <= "\U0001f1ff" for letter in word)


def _is_latin(character: str) -> bool:
    """Say whether a character is a Latin letter in any form, flag letters included."""
    return bool(re.search("(LATIN|REGIONAL INDICATOR) .*LETTER", unicodedata.name(character, "")))


@lru_cache(4096)
def _letters_like(character: str) -> str:
    """Give the ASCII letters that a character can stand for, the likeliest first."""
    if character in _LEET or character.isascii():
        return _LEET.get(character, character if character.isalpha() or character == "'" else "")
    if faux := _FAUX_LETTERS.get(character.lower()):
        return faux.upper() if character.isupper() else faux
    from confusable_homoglyphs.confusables import confusables_data

    alike = [character, *(one["c"] for one in confusables_data.get(character, ()))]
    glyphs = (_DECORATION.sub("", glyph) for glyph in alike)
    letters = (anyascii(glyph) for glyph in glyphs if len(glyph) == 1 and _is_latin(glyph))
    return "".join(dict.fromkeys(letter for letter in letters if len(letter) == 1 and letter.isalpha()))
