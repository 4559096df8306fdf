"""Normalise a caption for the text encoder."""

import re
import unicodedata

# Links and handles tell where a caption came from, not what it says.
_NOT_SPEECH = re.compile(r"https?://\S+|(?<!\S)\S+\.(?:com|net|org)\b\S*|(?<!\w)@\w+|\burl\b")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def plain_caption(caption: str) -> str:
    """Fold away what varies with the font and the layout: letter case, line breaks, styled letters."""
    folded = unicodedata.normalize("NFKC", caption).lower().translate(_STRAIGHT_QUOTES)
    visible = "".join(letter for letter in folded if unicodedata.category(letter) != "Cf")
    return " ".join(_NOT_SPEECH.sub("", visible).split())
