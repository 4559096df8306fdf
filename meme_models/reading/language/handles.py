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
    """Whether a line that was read is only an address or an @name, as a watermark is."""
    name = _MISREAD_DOT.sub(".", _CREDIT.sub("", line))
    return name[1:2] != "/" and bool(HANDLE.fullmatch(name))


def is_handle(word: str) -> bool:
    """Whether a word of an app's screen holds a `HANDLE`, or a bare name such as `tea_lover`."""
    return bool(HANDLE.search(word) or _BARE_NAME.search(word))
