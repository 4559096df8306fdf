"""Find what a copy adds to a known meme and what it lacks, from their aligned pixels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from meme_models.matching.frame_pairs import FramePair
from meme_models.matching.pixels import WHOLE, Overlay, is_plain_copy
from meme_models.reading.words import Box, Point, Word
from meme_models.runtime.cancellation import raise_if_cancelled


@dataclass(frozen=True)
class Changes:
    """How a copy differs from a known meme. The defaults are for a copy whose pixels were not compared.

    It `adds` anything but a plain frame and a watermark. It `lacks` more than a thin crop, a frame or a
    watermark. It `is_stamped` if things are drawn on the meme itself.
    """

    adds: bool = True
    lacks: bool = False
    is_stamped: bool = False
    added_watermark: str = ""
    lost_watermark: str = ""

    @property
    def watermarks(self) -> str:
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
    """Pictures laid on each other, frame by frame. `to_new` maps places in the old to the new."""

    pictures: Pictures
    to_new: np.ndarray

    def agrees_but_for_a_watermark(self) -> bool:
        """Whether the copy has a new watermark on the meme itself, and agrees once that is painted out."""
        frames, old = [pair.without_watermark for pair in self._pairs()], self.pictures.old
        if all(frame is new for frame, new in zip(frames, self.pictures.new, strict=True)):
            return False
        overlay = Overlay(frames, old, self.to_new)
        return is_plain_copy(frames, old) if overlay.is_unmoved else overlay.agrees()

    def changes(self, kept: Box = WHOLE) -> Changes:
        """Compare memes that roughly agree within `kept`."""
        adds = False
        added, lost = [], []
        for pair in self._pairs():
            adds = adds or pair.adds()
            added.append(pair.watermark)
            lost.append(pair.lost_watermark(kept))
        return Changes(
            adds, None in lost, added_watermark="" if adds else _text(added), lost_watermark=_text(lost)
        )

    def stamps(self, spared: Sequence[Point]) -> Changes | None:
        """Compare memes that disagree. None unless the copy is the old one with things drawn on it.

        Nothing may be drawn over the `spared` places of the old one.
        """
        if not all(pair.is_stamped(spared) for pair in self._pairs()):
            return None
        return replace(self.changes(), adds=True, is_stamped=True, added_watermark="")

    def _pairs(self) -> Iterator[FramePair]:
        """They come one at a time, since those of a long animation would fill a gigabyte."""
        pictures = self.pictures
        for at, (new, old) in enumerate(zip(pictures.new, pictures.old, strict=True)):
            raise_if_cancelled()
            yield FramePair(
                new, old, self.to_new, _on_frame(pictures.new_words, at), partial(self._old_words, at)
            )

    def _old_words(self, frame: int) -> list[Word]:
        return _on_frame(self.pictures.old_words(), frame)


def _on_frame(words: Sequence[Word], frame: int) -> list[Word]:
    return [word for word in words if word.frame == frame]


def _text(frames: Sequence[Sequence[Word] | None]) -> str:
    """An animation has its watermark on every frame, and it is given once."""
    return " ".join(dict.fromkeys(" ".join(word.text for word in words) for words in frames if words))
