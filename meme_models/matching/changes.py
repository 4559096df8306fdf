"""Find what a copy adds to a known meme and what it lacks, from their aligned pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from meme_models.matching.frame_pairs import FramePair
from meme_models.matching.pixels import WHOLE
from meme_models.reading.words import Box, Point, Word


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


class Alignment:
    """Pictures laid on each other, frame by frame. `to_new` maps places in the old to the new."""

    def __init__(self, pictures: Pictures, to_new: np.ndarray) -> None:
        def pair(at: int, new: Image.Image, old: Image.Image) -> FramePair:
            new_words = _on_frame(pictures.new_words, at)
            return FramePair(new, old, to_new, new_words, lambda: _on_frame(pictures.old_words(), at))

        self._pairs = [pair(at, *two) for at, two in enumerate(zip(pictures.new, pictures.old, strict=True))]

    @cached_property
    def without_watermark(self) -> list[Image.Image] | None:
        """The copy's frames with a new watermark painted out. None if it has none on the meme itself."""
        if any(pair.is_watermarked for pair in self._pairs):
            return [pair.without_watermark for pair in self._pairs]
        return None

    def changes(self, kept: Box = WHOLE) -> Changes:
        """Compare memes that roughly agree within `kept`."""
        adds = any(pair.adds() for pair in self._pairs)
        lost = [pair.lost_watermark(kept) for pair in self._pairs]
        return Changes(
            adds=adds,
            lacks=None in lost or (kept == WHOLE and any(pair.lacks_a_stamp() for pair in self._pairs)),
            added_watermark="" if adds else _text([pair.watermark for pair in self._pairs]),
            lost_watermark=_text([words for words in lost if words]),
        )

    def stamps(self, spared: Sequence[Point]) -> Changes | None:
        """Compare memes that disagree. None unless the copy is the old one with things drawn on it.

        Nothing may be drawn over the `spared` places of the old one.
        """
        if not all(pair.is_stamped(spared) for pair in self._pairs):
            return None
        return replace(self.changes(), adds=True, is_stamped=True, added_watermark="")


def _on_frame(words: Sequence[Word], frame: int) -> list[Word]:
    return [word for word in words if word.frame == frame]


def _text(frames: Sequence[Sequence[Word]]) -> str:
    """An animation has its watermark on every frame, and it is given once."""
    return " ".join(dict.fromkeys(" ".join(word.text for word in words) for words in frames if words))
