"""What OCR returns."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

Point = tuple[float, float]
# Clockwise from the top left of the lettering, in the pixels of the frame that it was read on.
Corners = tuple[Point, Point, Point, Point]


@dataclass(frozen=True)
class Word:
    text: str
    corners: Corners
    confidence: float
    frame: int = 0

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right, bottom."""
        xs, ys = zip(*self.corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def length(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])


Line = tuple[Word, ...]


@dataclass(frozen=True)
class Reading:
    """`lines` are in reading order. `illegible` was seen, but is not in the caption.

    `frame` is the frame of an animation that shows most words, which stands for its picture;
    `lettering` is every box of text on it.
    """

    lines: tuple[Line, ...]
    illegible: tuple[Word, ...] = ()
    frame: int = 0
    lettering: tuple[Word, ...] = ()

    @property
    def words(self) -> tuple[Word, ...]:
        """One for each whitespace-separated word of `text`."""
        return tuple(word for line in self.lines for word in line)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)


def along(corners: Corners, start: float, end: float) -> Corners:
    """The part of a line's box between two fractions of its length."""

    def between(left: Point, right: Point, share: float) -> Point:
        return left[0] + (right[0] - left[0]) * share, left[1] + (right[1] - left[1]) * share

    top, bottom = (corners[0], corners[1]), (corners[3], corners[2])
    return between(*top, start), between(*top, end), between(*bottom, end), between(*bottom, start)


def spread(text: str, corners: Corners, confidence: float) -> Line:
    """For an engine that boxes whole lines: each word's box follows from its place in the text."""
    return tuple(
        Word(word[0], along(corners, word.start() / len(text), word.end() / len(text)), confidence)
        for word in re.finditer(r"\S+", text)
    )


def corners_of(points: Iterable[Point]) -> Corners:
    first, second, third, fourth = ((float(x), float(y)) for x, y in points)
    return first, second, third, fourth
