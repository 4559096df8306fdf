"""Find what a copy adds to a known meme and what it lacks, from their aligned pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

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
    """The frames of a copy and of a known meme, with every word that OCR sees on each.

    Its methods align them by the transform `to_new`, from the old to the new.
    """

    new: Sequence[Image.Image]
    old: Sequence[Image.Image]
    new_words: Sequence[Word]
    old_words: Callable[[], Sequence[Word]]

    def agree_without_watermark(self, to_new: np.ndarray) -> bool:
        """Return whether the copy has a new watermark on the meme, and matches once that is painted out."""
        frames = [pair.without_watermark for pair in self._frame_pairs(to_new)]
        if all(frame is new for frame, new in zip(frames, self.new, strict=True)):
            return False
        overlay = Overlay(frames, self.old, to_new)
        return is_plain_copy(frames, self.old) if overlay.is_identity else overlay.agrees()

    def changes(self, to_new: np.ndarray, kept: Box = WHOLE) -> Changes:
        """Find what the copy adds and lacks, for memes whose pixels roughly match within the box `kept`."""
        adds = False
        added, lost = [], []
        for pair in self._frame_pairs(to_new):
            adds = adds or pair.adds()
            added.append(pair.watermark)
            lost.append(pair.lost_watermark(kept))
        gained = "" if adds else _watermark_text(added)
        return Changes(adds, None in lost, added_watermark=gained, lost_watermark=_watermark_text(lost))

    def stamped_changes(self, to_new: np.ndarray, protected: Sequence[Point]) -> Changes | None:
        """Return the changes if the copy is the old meme with things drawn on it, or else None.

        Nothing may be drawn over the `protected` points of the old one.
        """
        if not all(pair.is_stamped(protected) for pair in self._frame_pairs(to_new)):
            return None
        return replace(self.changes(to_new), adds=True, is_stamped=True, added_watermark="")

    def _frame_pairs(self, to_new: np.ndarray) -> Iterator[FramePair]:
        """Yield the aligned frames one pair at a time, since a long animation's would fill a gigabyte."""
        for at, (new, old) in enumerate(zip(self.new, self.old, strict=True)):
            raise_if_cancelled()
            yield FramePair(at, new, old, to_new, self.new_words, self.old_words)


def _watermark_text(frames: Sequence[Sequence[Word] | None]) -> str:
    """Join each frame's watermark words into one text, without repeating those of an animation."""
    return " ".join(dict.fromkeys(" ".join(word.text for word in words) for words in frames if words))
