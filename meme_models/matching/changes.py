"""Find what a copy adds to a known meme and what it lacks, from their aligned pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from meme_models.matching.frame_pairs import FramePair
from meme_models.matching.pixels import WHOLE, Overlay, is_plain_copy
from meme_models.reading.words import Box, Point, Word
from meme_models.runtime.threads import raise_if_cancelled


@dataclass(frozen=True)
class Changes:
    """How a copy differs from a known meme. The defaults are for a copy whose pixels were not compared.

    It `adds` anything but a plain border and a watermark. It `lacks` more than a thin crop, a border or a
    watermark. It `is_stamped` if things are drawn on the meme itself.
    """

    adds: bool = True
    lacks: bool = False
    is_stamped: bool = False
    added_watermark: str = ""
    lost_watermark: str = ""

    @property
    def watermarks(self) -> str:
        """The text of any watermark that the copy gained or lost."""
        return f"{self.added_watermark} {self.lost_watermark}".strip()


@dataclass(frozen=True)
class Pictures:
    """The frames of a copy and of a known meme, with every word that OCR sees on each."""

    new: Sequence[Image.Image]
    old: Sequence[Image.Image]
    new_words: Sequence[Word]
    old_words: Callable[[], Sequence[Word]]


@dataclass(frozen=True)
class Alignment:
    """A copy's frames aligned with a known meme's, by the transform `to_new` from the old to the new."""

    pictures: Pictures
    to_new: np.ndarray

    def agrees_without_watermark(self) -> bool:
        """Return whether the copy has a new watermark on the meme, and matches once that is painted out."""
        frames, old = [pair.without_watermark for pair in self._frame_pairs()], self.pictures.old
        if all(frame is new for frame, new in zip(frames, self.pictures.new, strict=True)):
            return False
        overlay = Overlay(frames, old, self.to_new)
        return is_plain_copy(frames, old) if overlay.is_identity else overlay.agrees()

    def changes(self, kept: Box = WHOLE) -> Changes:
        """Find what the copy adds and lacks, for memes whose pixels roughly match within the box `kept`."""
        adds = False
        added, lost = [], []
        for pair in self._frame_pairs():
            adds = adds or pair.adds()
            added.append(pair.watermark)
            lost.append(pair.lost_watermark(kept))
        return Changes(
            adds,
            None in lost,
            added_watermark="" if adds else _watermark_text(added),
            lost_watermark=_watermark_text(lost),
        )

    def stamped_changes(self, protected: Sequence[Point]) -> Changes | None:
        """Return the changes if the copy is the old meme with things drawn on it, or else None.

        Nothing may be drawn over the `protected` points of the old one.
        """
        if not all(pair.is_stamped(protected) for pair in self._frame_pairs()):
            return None
        return replace(self.changes(), adds=True, is_stamped=True, added_watermark="")

    def _frame_pairs(self) -> Iterator[FramePair]:
        """Yield the aligned frames one pair at a time, since a long animation's would fill a gigabyte."""
        pictures = self.pictures
        for at, (new, old) in enumerate(zip(pictures.new, pictures.old, strict=True)):
            raise_if_cancelled()
            yield FramePair(
                new, old, self.to_new, _words_on_frame(pictures.new_words, at), partial(self._old_words, at)
            )

    def _old_words(self, frame: int) -> list[Word]:
        """Return the words that OCR sees on one frame of the known meme."""
        return _words_on_frame(self.pictures.old_words(), frame)


def _words_on_frame(words: Sequence[Word], frame: int) -> list[Word]:
    return [word for word in words if word.frame == frame]


def _watermark_text(frames: Sequence[Sequence[Word] | None]) -> str:
    """Join each frame's watermark words into one text, without repeating those of an animation."""
    return " ".join(dict.fromkeys(" ".join(word.text for word in words) for words in frames if words))
