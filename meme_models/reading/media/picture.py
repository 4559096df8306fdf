"""A decoded picture, as a source of frames with times, and the choice of frames that are worth reading."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageChops

MAX_FRAMES_KEPT = 160
_MAX_PIXELS_KEPT = 48_000_000
# No more than the largest still. A longer animation is decoded again each time that it is gone through.
MAX_PIXELS_IN_MEMORY = 12_000_000
_SAME_WITHIN = 24
# The mean difference between two thumbnails, in grey levels.
SCENE_CHANGE = 20


class OverLimit(Exception):
    """A file is over a limit, or of a kind that is not read. `decode` reports the message under its name."""


class Frame(NamedTuple):
    """An RGB frame, and the time at which it is first shown."""

    image: Image.Image
    seconds: float


@dataclass(frozen=True)
class LazyFrames:
    """Frames that are decoded one at a time, on each iteration. `decode` gives those at these `indices`."""

    first: Image.Image
    indices: Sequence[int]
    decode: Callable[[Sequence[int]], Iterator[Image.Image]]

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[Image.Image]:
        yield self.first
        yield from islice(self.decode(self.indices), 1, None)


@dataclass(frozen=True, eq=False)
class Clip:
    """A clip's file, and its `sound` as 16-bit mono. `has_all_sound` says that none was left out."""

    content: bytes
    sound: np.ndarray
    has_all_sound: bool


@dataclass(frozen=True)
class Picture:
    """The distinct frames of a file, of which a still has one, and their `times` in seconds.

    Frames may be smaller than `size`, the file's own upright size. `digest` is the file's SHA-256.
    """

    frames: tuple[Image.Image, ...] | LazyFrames
    size: tuple[int, int]
    digest: str
    has_every_frame: bool = True
    times: tuple[float, ...] = ()
    clip: Clip | None = None

    @property
    def image(self) -> Image.Image:
        """The first frame, which is always in memory."""
        return next(iter(self.frames))

    @property
    def is_animated(self) -> bool:
        return len(self.frames) > 1

    def stream(self, turn: Image.Transpose | None = None) -> Iterator[Frame]:
        """Yield each frame with its time, rotated or flipped by `turn`."""
        for image, seconds in zip(self.frames, chain(self.times, repeat(0.0)), strict=False):
            yield Frame(image if turn is None else image.transpose(turn), seconds)

    def turned(self, turn: Image.Transpose | None) -> tuple[Image.Image, ...]:
        """Load all the frames at once, rotated or flipped by `turn`."""
        return tuple(frame.image for frame in self.stream(turn))


def choose_frames(
    frames: Iterable[Frame], max_pixels_in_memory: float
) -> tuple[dict[int, float], dict[int, Image.Image], bool]:
    """Choose each frame that differs from the one before. If those are too many, take an even spread.

    Returns their times by index in the file, the images that fit in memory, and whether none was skipped.
    """
    kept: list[tuple[int, float, int]] = []
    images: dict[int, Image.Image] = {}
    previous = None
    changes, step = 0, 1
    for index, (image, seconds) in enumerate(frames):
        if previous and _look_the_same(previous, image):
            continue
        if changes % step == 0:
            kept.append((index, seconds, image.width * image.height))
            images[index] = image
        previous, changes = image, changes + 1
        pixels = sum(area for _, _, area in kept)
        if len(kept) > MAX_FRAMES_KEPT or pixels > _MAX_PIXELS_KEPT:
            kept, step = kept[::2], 2 * step
        held = kept if pixels <= max_pixels_in_memory else kept[:1]
        images = {number: images[number] for number, _, _ in held if number in images}
    return {index: seconds for index, seconds, _ in kept}, images, step == 1


def _look_the_same(one: Image.Image, other: Image.Image) -> bool:
    """Say whether no pixel of two frames differs by more than compression noise."""
    return one.size == other.size and np.max(ImageChops.difference(one, other).getextrema()) <= _SAME_WITHIN
