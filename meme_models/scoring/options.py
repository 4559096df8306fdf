"""What a caller says of a meme, beside giving its picture."""

from collections.abc import Collection, Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import repeat
from typing import TypeVar

from meme_models.common.errors import UsageError
from meme_models.scoring.caption import check_caption, check_post

Item = TypeVar("Item")
# The same for every meme, or one for each.
Texts = str | Iterable[str | None] | None


@dataclass(frozen=True)
class ScoreOptions:
    """`text` replaces the caption, and `struck` are places of words to take out. `post` came with it."""

    text: str | None = None
    post: str | None = None
    struck: frozenset[int] = frozenset()

    @classmethod
    def of(
        cls, text: str | None = None, post: str | None = None, struck: Collection[int] = ()
    ) -> "ScoreOptions":
        return cls(check_caption(text), check_post(post), frozenset(struck))

    @property
    def changes_the_meme(self) -> bool:
        return self.text is not None or bool(self.struck)


def with_texts(images: Iterable[Item], text: Texts, post: Texts) -> Iterator[tuple[Item, ScoreOptions]]:
    listed = [texts for texts in (text, post) if not isinstance(texts, str | None)]
    mismatch = UsageError("Give one caption or post for all of the memes, or as many as there are memes.")
    if len({len(many) for many in (images, *listed) if isinstance(many, Sized)}) > 1:
        raise mismatch
    each = [repeat(texts) if isinstance(texts, str | None) else map(_text, texts) for texts in (text, post)]
    for image in images:
        try:
            yield image, ScoreOptions.of(next(each[0]), next(each[1]))
        except StopIteration:
            raise mismatch from None
    if any(True for texts in each if not isinstance(texts, repeat) for _ in texts):
        raise mismatch


def _text(cell: object) -> str | None:
    """pandas gives NaN for an empty cell, and a number for a caption that is one."""
    return None if cell is None or str(cell) == "<NA>" or cell != cell else str(cell)
