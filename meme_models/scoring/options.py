"""What a caller may give with a picture, and checks of it that can run before any model has loaded."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import repeat
from typing import TypeVar

from meme_models.common.errors import UsageError

Item = TypeVar("Item")
# The same for every meme, or one for each.
Texts = str | Iterable[str | None] | None

MAX_CAPTION_LENGTH = 20_000
MAX_POST_SIZE = 50_000


@dataclass(frozen=True)
class ScoreOptions:
    """A caller's changes to a meme: `text` replaces the caption, less the words at the indices `struck`.

    `post` is the text that came with the meme.
    """

    text: str | None = None
    post: str | None = None
    struck: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls, text: str | None = None, post: str | None = None, struck: Collection[int] = ()
    ) -> "ScoreOptions":
        """Check a caller's caption and post, and make options of them."""
        return cls(check_caption(text), check_post(post), frozenset(struck))

    @property
    def edits_the_meme(self) -> bool:
        return self.text is not None or bool(self.struck)


def with_options(images: Iterable[Item], text: Texts, post: Texts) -> Iterator[tuple[Item, ScoreOptions]]:
    """Pair each image with its caption and post. Raises if a list of either has another length."""
    listed = [texts for texts in (text, post) if not isinstance(texts, str | None)]
    mismatch = UsageError("Give one caption or post for all of the memes, or as many as there are memes.")
    if len({len(many) for many in (images, *listed) if isinstance(many, Sized)}) > 1:
        raise mismatch
    each = [
        repeat(texts) if isinstance(texts, str | None) else map(_cell_text, texts) for texts in (text, post)
    ]
    for image in images:
        try:
            yield image, ScoreOptions.of(next(each[0]), next(each[1]))
        except StopIteration:
            raise mismatch from None
    if any(True for texts in each if not isinstance(texts, repeat) for _ in texts):
        raise mismatch


def _cell_text(cell: object) -> str | None:
    """Turn a table's cell into text. pandas gives NaN for an empty one, and a number for digits."""
    return None if cell is None or str(cell) == "<NA>" or cell != cell else str(cell)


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
    """Raise if the text holds a lone surrogate, which is not UTF-8."""
    if any("\ud800" <= letter <= "\udfff" for letter in text):
        raise UsageError(f"The {what} is not UTF-8 text.")


def _is_blank(text: str) -> bool:
    """Whether the text has only spaces and control characters."""
    return all(unicodedata.category(letter)[0] in "ZC" for letter in text)


def check_threshold(threshold: float | None) -> None:
    """Raise unless the threshold is None or from 0 to 1."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise UsageError(f"The threshold must be from 0 to 1, not {threshold}.")
