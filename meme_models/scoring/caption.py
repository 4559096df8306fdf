"""Check a typed caption or a post. It is light enough to do before any model has loaded."""

import unicodedata

from meme_models.common.errors import UsageError

MAX_CAPTION_LENGTH = 20_000
MAX_POST_SIZE = 50_000


def check_caption(text: str | None, limit: int = MAX_CAPTION_LENGTH) -> str | None:
    """Give the caption, or None if it is blank: a form or a bot sends that when it has none."""
    if text is None:
        return None
    from meme_models.reading.language.plain_text import plain_caption

    complaint = f"The caption is over the limit of {limit:,} characters"
    if len(text) > limit:
        raise UsageError(f"{complaint}.")
    _check_encoding(text, "caption")
    if len(plain_caption(text)) > limit:
        raise UsageError(f"{complaint}, once its signs are spelled out.")
    return None if _is_blank(text) else text


def check_post(post: str | None) -> str | None:
    """Give the post, or None if it is blank. A huge one is cut to one character over the limit."""
    post = (post or "")[: MAX_POST_SIZE + 1]
    _check_encoding(post, "post")
    return None if len(post) <= MAX_POST_SIZE and _is_blank(post) else post


def _check_encoding(text: str, what: str) -> None:
    if any("\ud800" <= letter <= "\udfff" for letter in text):
        raise UsageError(f"The {what} is not UTF-8 text.")


def _is_blank(text: str) -> bool:
    return all(unicodedata.category(letter)[0] in "ZC" for letter in text)
