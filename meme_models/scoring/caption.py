"""What a typed caption may be. Light enough to check before any model has loaded."""

from meme_models.errors import UsageError

MAX_CAPTION_LENGTH = 20_000


def check_caption(text: str | None) -> None:
    if text is not None and len(text) > MAX_CAPTION_LENGTH:
        raise UsageError(f"The caption is over the limit of {MAX_CAPTION_LENGTH:,} characters.")
    if text and any("\ud800" <= letter <= "\udfff" for letter in text):
        raise UsageError("The caption is not UTF-8 text.")
