"""Choose the frames of an animation that are worth reading."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops

MOST_FRAMES_KEPT = 160
_MOST_PIXELS_KEPT = 48_000_000
_SAME_WITHIN = 24
_SCENE_CHANGES_FROM = 20


@dataclass(frozen=True)
class Picture:
    """`frames` has one entry for a still. They may be smaller than `size`, the file's own upright size."""

    frames: tuple[Image.Image, ...]
    size: tuple[int, int]
    digest: str
    has_every_frame: bool = True

    @property
    def image(self) -> Image.Image:
        return self.frames[0]

    def turned(self, turn: Image.Transpose | None) -> tuple[Image.Image, ...]:
        return self.frames if turn is None else tuple(frame.transpose(turn) for frame in self.frames)


def distinct_frames(frames: Iterable[Image.Image]) -> tuple[list[Image.Image], bool]:
    """Each frame that differs anywhere from the one kept before it, and whether that is all of them.

    Where there are too many, those kept are spread evenly over the whole.
    """
    kept: list[Image.Image] = []
    before = None
    changes, step = 0, 1
    for frame in frames:
        if before and _look_the_same(before, frame):
            continue
        if changes % step == 0:
            kept.append(frame)
        before, changes = frame, changes + 1
        if len(kept) > MOST_FRAMES_KEPT or sum(one.width * one.height for one in kept) > _MOST_PIXELS_KEPT:
            kept, step = kept[::2], 2 * step
    return kept, step == 1


def _look_the_same(one: Image.Image, other: Image.Image) -> bool:
    return one.size == other.size and np.max(ImageChops.difference(one, other).getextrema()) <= _SAME_WITHIN


def new_scenes(frames: Iterable[Image.Image], known: Iterable[Image.Image]) -> list[int]:
    """The places of the frames that look like none of `known`, nor like each other."""
    scenes, places = list(map(_thumbnail, known)), []
    for place, thumbnail in enumerate(map(_thumbnail, frames)):
        if all(abs(thumbnail - scene).mean() >= _SCENE_CHANGES_FROM for scene in scenes):
            scenes.append(thumbnail)
            places.append(place)
    return places


def _thumbnail(frame: Image.Image) -> np.ndarray:
    return np.asarray(frame.resize((16, 16), Image.Resampling.BOX), dtype=np.int16)
