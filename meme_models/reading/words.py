"""What OCR returns."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

from PIL.Image import Transpose

from meme_models.reading.language.detection import foreign_share

Point = tuple[float, float]
# Clockwise from the top left of the lettering, in the pixels of the frame that it was read on.
Corners = tuple[Point, Point, Point, Point]
# Left, top, right, bottom.
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Word:
    text: str
    corners: Corners
    confidence: float
    frame: int = 0

    @property
    def box(self) -> Box:
        xs, ys = zip(*self.corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def length(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])

    def moved(self, across: float, down: float) -> "Word":
        return replace(self, corners=corners_of((x + across, y + down) for x, y in self.corners))


Line = tuple[Word, ...]


@dataclass(frozen=True)
class Passage:
    """Lines of a reading, by their places, that are judged together beside a `region` of a `frame`.

    With no region it is the whole frame. With no frame the words are judged alone. `aside` holds words
    that are not in the caption, such as a watermark, in place of `lines`. `is_part` marks a panel or a
    block of text that was cut from its context.
    """

    lines: tuple[int, ...]
    frame: int | None = 0
    region: Box | None = None
    aside: str = ""
    is_part: bool = False


@dataclass(frozen=True)
class Reading:
    """`lines` are in reading order. `illegible` has a box for each line that was found and not read.

    `frame` is the frame of an animation that shows most words, which stands for its picture. `lettering`
    is every box of text on every frame. The first of `passages` is the meme itself. Boxes hold for the
    frames after `turn`. An `unfinished` reading ran out of its budget.
    """

    lines: tuple[Line, ...]
    illegible: tuple[Word, ...] = ()
    frame: int = 0
    lettering: tuple[Word, ...] = ()
    passages: tuple[Passage, ...] = (Passage(()),)
    turn: Transpose | None = None
    unfinished: bool = False

    @property
    def words(self) -> tuple[Word, ...]:
        """One for each whitespace-separated word of `text`."""
        return tuple(word for line in self.lines for word in line)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def texts(self) -> list[str]:
        """The caption, and then each passage's `aside`."""
        return [self.text, *(passage.aside for passage in self.passages if passage.aside)]

    @cached_property
    def language(self) -> str | None:
        """Give "en", or "und" if any of `texts` is in another language, or None if there is no text."""
        if not any(self.texts):
            return None
        return "und" if any(map(foreign_share, self.texts)) else "en"

    @property
    def judged(self) -> list[Passage]:
        """The passages, less any later one whose words have all been taken out."""
        first, *later = self.passages
        return [first, *(one for one in later if not one.lines or self.caption(one))]

    def caption(self, passage: Passage) -> str:
        return passage.aside or " ".join(word.text for at in passage.lines for word in self.lines[at])

    def word_indices(self, passage: Passage) -> list[int]:
        """Of the passage's words, in `words`."""
        starts = list(accumulate(map(len, self.lines), initial=0))
        return [place for at in passage.lines for place in range(starts[at], starts[at + 1])]


def text_of(line: Line) -> str:
    """Give a line's words, without letter case."""
    return " ".join(word.text for word in line).casefold()


def letter_count(line: Line) -> int:
    return sum(len(word.text) for word in line)


def mean_confidence(line: Line) -> float:
    """The mean confidence of its letters."""
    letters = [word.confidence for word in line for _ in word.text]
    return sum(letters) / max(len(letters), 1)


def as_one_word(line: Line) -> Word:
    corners = line[0].corners[0], *line[-1].corners[1:3], line[0].corners[3]
    return Word(text_of(line), corners, mean_confidence(line), line[0].frame)


def union(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def centre(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def contains_centre(outer: Box, inner: Box) -> bool:
    """Whether the middle of `inner` lies in `outer`."""
    x, y = centre(inner)
    return outer[0] <= x < outer[2] and outer[1] <= y < outer[3]


def bounds(words: Iterable[Word]) -> Box:
    return union(word.box for word in words)


def slice_box(corners: Corners, start: float, end: float) -> Corners:
    """The part of a line's box between two fractions of its length."""

    def between(left: Point, right: Point, share: float) -> Point:
        return left[0] + (right[0] - left[0]) * share, left[1] + (right[1] - left[1]) * share

    top, bottom = (corners[0], corners[1]), (corners[3], corners[2])
    return between(*top, start), between(*top, end), between(*bottom, end), between(*bottom, start)


def line_from_text(text: str, corners: Corners, confidence: float) -> Line:
    """For an engine that boxes whole lines: each word's box follows from its place in the text."""
    return tuple(
        Word(word[0], slice_box(corners, word.start() / len(text), word.end() / len(text)), confidence)
        for word in re.finditer(r"\S+", text)
    )


def box_corners(box: Box) -> Corners:
    """Give the four corners of an axis-aligned box."""
    left, top, right, bottom = box
    return corners_of([(left, top), (right, top), (right, bottom), (left, bottom)])


def corners_of(points: Iterable[Point]) -> Corners:
    first, second, third, fourth = ((float(x), float(y)) for x, y in points)
    return first, second, third, fourth
