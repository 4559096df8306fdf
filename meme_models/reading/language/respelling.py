"""Restore the plain spelling of words in look-alike letters, in leet, or with their letters spaced out.

A word is changed only where English comes of it, so other languages, numbers and emoji stay as they are.
"""

import re
import unicodedata
from collections import Counter
from itertools import islice, product

from meme_models.reading.language.lexicon import all_english, cost_per_letter, split_into_words, word_zipf
from meme_models.reading.language.look_alikes import DECORATION, LETTER, is_latin, letters_like

_WORD = re.compile(rf"(?:[!|](?={LETTER}))?{LETTER}(?:[!|+*']{{0,3}}{LETTER})*")
_LONE_LETTER = rf"(?:{LETTER}|[!|'](?= {LETTER}(?!{LETTER})))(?!{LETTER}|'\w)"
_SPACED = re.compile(rf"(?<![^\s\"(]){_LONE_LETTER}(?: {_LONE_LETTER}){{2,}}")
_DOTTED = re.compile(rf"(?<!{LETTER}){LETTER}([^\w\s']|_){LETTER}(?:\1{LETTER})+(?!{LETTER})")
_BRACKETED = re.compile(rf"[(\[{{<\u27e6\u300e\u3010]({LETTER})[)\]}}>\u27e7\u300f\u3011]")
_BROKEN_WORD = re.compile(r"\b([A-Za-z]{1,20})[._*-]([A-Za-z]{1,20})\b")
_RUN_OF_WORDS = re.compile(r"(?<![^\s\"(,!?])[A-Za-z']+(?: [A-Za-z']+)+(?![\w@/-])")
_ONE_ACCENT = re.compile(r"[A-Za-z]*[\u00c0-\u017f][A-Za-z]*")
_DRAWN_OUT = re.compile(r"([A-Za-z])\1{2,}")
_QUANTITY = re.compile(r"[$\u20ac\u00a3]?\d+(?:st|nd|rd|th|[ap]m|'s|[a-z])", re.IGNORECASE)
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_MOST_SPELLINGS = 32
_SHORTEST_PHRASE, _LONGEST_WORD = 15, 24
_SHORTEST_MEAN_WORD = 2.7
_FEWEST_BRACKETED = 4
# A short word with a star in it fits many words, and the commonest is seldom the one that was meant.
_SHORTEST_STARRED = 6
# In Zipf units.
_RARE, _COMMON, _VERY_COMMON, _LIKELIER_BY = 2, 3, 5.5, 1
# As costs for each letter.
_LIKE_ENGLISH, _UNLIKE_ENGLISH = 1.2, 1.5
_CHEAPER_BY = 0.75


def plain_spelling(text: str, is_english: bool = True) -> str:
    """Respell the text in ordinary letters, with single spaces. Letter case is kept.

    Unless it `is_english`, a word's one accent is taken for a sign of its language, and stays.
    """
    text = unicodedata.normalize("NFKC", text).translate(_STRAIGHT_QUOTES)
    if not text.isascii():
        text = "".join(letter for letter in DECORATION.sub("", text) if unicodedata.category(letter) != "Cf")
    text = _BROKEN_WORD.sub(_mended, _with_letters_joined(" ".join(text.split())))
    plain = {word: _likeliest(word) for word in set(_WORD.findall(text)) if not _is_plain(word)}
    suspect = (word for word in plain if is_english or not _ONE_ACCENT.fullmatch(word))
    sure = {word for word in suspect if _is_surely_respelled(word, plain[word])}
    # Where the writer has plainly respelled some words, short and rare ones are read the same way.
    disguised = [word for word in sure if len(word) > 2]
    substitutes = set("".join(disguised)) if len(disguised) > 1 else set()

    def respelled(found: re.Match[str]) -> str:
        word = found[0]
        if word in sure or (word in plain and substitutes and _follows_suit(word, plain[word], substitutes)):
            return plain[word]
        return _shortened(word)

    return _RUN_OF_WORDS.sub(_respaced, _WORD.sub(respelled, text))


def _with_letters_joined(text: str) -> str:
    """Join letters that stand in brackets, or apart with a space or a sign between them."""
    if len(_BRACKETED.findall(text)) >= _FEWEST_BRACKETED:
        text = _BRACKETED.sub(r"\1", text)
    signs = Counter(run[1] for run in _DOTTED.finditer(text) if _closed_up(run) != run[0])
    # Where several words are so written, the sign is also taken out of short words and misread ones.
    for sign in (sign for sign, count in signs.items() if count > 1):
        text = re.sub(rf"(?<=\S){re.escape(sign)}(?=\S)", "", text)
    return _SPACED.sub(_closed_up, _DOTTED.sub(_closed_up, text))


def _respaced(run: re.Match[str]) -> str:
    """Find the words again where the spaces are in the wrong places, as OCR leaves letters set far apart."""
    written = run[0].split()
    lone = sum(len(word) == 1 and word.lower() not in "aeiouy'" for word in written)
    longest = max((len(word) for word in written if not word_zipf(word)), default=0)
    is_in_pieces = len(written) > 4 and len("".join(written)) < _SHORTEST_MEAN_WORD * len(written)
    if not is_in_pieces and lone < 2 and longest < (_SHORTEST_PHRASE / 2 if lone else _SHORTEST_PHRASE):
        return run[0]
    words = split_into_words("".join(written))
    is_better = cost_per_letter(words) < min(_LIKE_ENGLISH, _CHEAPER_BY * cost_per_letter(written))
    return " ".join(words) if is_better else run[0]


def _mended(broken: re.Match[str]) -> str:
    """Take a sign out of the middle of a word that is commoner than one of its halves."""
    whole = broken[1] + broken[2]
    is_one_word = len(whole) > 4 and word_zipf(whole) > max(_RARE, min(map(word_zipf, broken.groups())))
    return whole if is_one_word else broken[0]


def _shortened(word: str) -> str:
    """Undo letters that were typed many times over."""
    if not _DRAWN_OUT.search(word) or word_zipf(word) >= _COMMON:
        return word
    return max(word, _DRAWN_OUT.sub(r"\1", word), _DRAWN_OUT.sub(r"\1\1", word), key=word_zipf)


def _is_plain(word: str) -> bool:
    return word.isascii() and word.replace("'", "").isalpha()


def _is_surely_respelled(word: str, plain: str) -> bool:
    if _QUANTITY.fullmatch(word) or not any(map(is_latin, word)) or _is_flag(word):
        return False
    if any(map(str.isdigit, word)) and word_zipf(word) >= _RARE:
        return False
    least = _COMMON if word[:2].isdigit() or word[-2:].isdigit() else _RARE
    return word_zipf(plain) >= max(least, all_english().get(word.lower().removeprefix("@"), 0) + _LIKELIER_BY)


def _follows_suit(word: str, plain: str, substitutes: set[str]) -> bool:
    """Whether to respell a doubtful word, in a text that uses `substitutes` for letters."""
    if word.startswith("@") and "@" not in substitutes:
        return False
    if word.isdigit():
        least = _VERY_COMMON if len(word) < 3 else _COMMON
        return word_zipf(plain) >= least and set(word) <= substitutes | {"1", "4"}
    if word_zipf(plain) >= (_VERY_COMMON if _QUANTITY.fullmatch(word) else _COMMON):
        return True
    return any(map(is_latin, word)) and not _QUANTITY.fullmatch(word)


def _closed_up(run: re.Match[str]) -> str:
    """Join letters that were set apart. The gaps between words look the same, so the words are found anew."""
    letters = run[0][::2].replace("'", "")
    if not any(map(is_latin, letters)):
        return run[0]
    spellings = dict.fromkeys(_spelling(letters, choice) for choice in (0, -1))
    words = min(map(split_into_words, spellings), key=cost_per_letter)
    if len(letters) == 3:
        return words[0] if len(words) == 1 and word_zipf(words[0]) else run[0]
    return " ".join(words) if letters.isalpha() or cost_per_letter(words) < _UNLIKE_ENGLISH else run[0]


def _spelling(word: str, choice: int) -> str:
    return _in_case_of(word, "".join((letters_like(letter) or letter)[choice] for letter in word))


def _likeliest(word: str) -> str:
    """Give the commonest word that this can stand for, unless a letter of it is like no Latin one."""
    choices = [letters_like(letter) or (letter if letter.isascii() else "") for letter in word]
    if not all(choices) or "**" in word or ("*" in word and len(word) < _SHORTEST_STARRED):
        return word
    spellings = islice(product(*choices), _MOST_SPELLINGS if len(word) <= _LONGEST_WORD else 1)
    return _in_case_of(word, max(map("".join, spellings), key=word_zipf))


def _in_case_of(word: str, plain: str) -> str:
    return plain.upper() if word.isupper() and sum(map(str.isupper, word)) > 1 else plain


def _is_flag(word: str) -> bool:
    return len(word) == 2 and all("\U0001f1e6" <= letter <= "\U0001f1ff" for letter in word)
