"""Recognise user names and site addresses in a caption."""

import re

HANDLE = re.compile(
    r"""\b(?:https?://|www\.)\S+
    |(?<!\w)(?:@|[ru]/)\w+(?:[.-]\w+)*
    |(?<![\w.-])\w[\w.-]*\.(?:com|net|org|co)\b(?:/\S*)?""",
    re.IGNORECASE | re.VERBOSE,
)
# Apps show a user's name without its "@".
_BARE_NAME = re.compile(r"\w[_./]\w")
_CREDIT = re.compile(r"^(?:[\W\d]+ |via )|[\W_]+$", re.IGNORECASE)
_MISREAD_DOT = re.compile(r"[.,] ?(?=(?:com|net|org|co)\b)", re.IGNORECASE)


def is_signature(line: str) -> bool:
    """Say whether a line is only a web address or an @name, as a watermark is."""
    name = _MISREAD_DOT.sub(".", _CREDIT.sub("", line))
    return name[1:2] != "/" and bool(HANDLE.fullmatch(name))


def is_handle(word: str) -> bool:
    """Say whether a word holds a web address or a user name, even a bare one such as `tea_lover`."""
    return bool(HANDLE.search(word) or _BARE_NAME.search(word))
