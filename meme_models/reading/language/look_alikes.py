"""Tell which ASCII letters a character can stand for."""

import re
import unicodedata
from functools import lru_cache

from anyascii import anyascii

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
DECORATION = re.compile("[\u0300-\u036f\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe00-\ufe2f]")
# Currency signs and boxed, circled and flag letters are symbols to Unicode, and not word characters.
LETTER = r"(?:[^\W_]|[@$\u00a3\u0e3f\u20a0-\u20bf\u2202\U0001f130-\U0001f189\U0001f1e6-\U0001f1ff])"


def is_latin(character: str) -> bool:
    return bool(re.search("(LATIN|REGIONAL INDICATOR) .*LETTER", unicodedata.name(character, "")))


@lru_cache(4096)
def letters_like(character: str) -> str:
    """Give the ASCII letters that a character can stand for, the likeliest first."""
    if character in _LEET or character.isascii():
        return _LEET.get(character, character if character.isalpha() or character == "'" else "")
    if faux := _FAUX_LETTERS.get(character.lower()):
        return faux.upper() if character.isupper() else faux
    from confusable_homoglyphs.confusables import confusables_data

    alike = [character, *(one["c"] for one in confusables_data.get(character, ()))]
    glyphs = (DECORATION.sub("", glyph) for glyph in alike)
    letters = (anyascii(glyph) for glyph in glyphs if len(glyph) == 1 and is_latin(glyph))
    return "".join(dict.fromkeys(letter for letter in letters if len(letter) == 1 and letter.isalpha()))
