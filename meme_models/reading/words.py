"""The result of reading a meme: words with boxes, lines and passages. Also the geometry of boxes."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate

from PIL.Image import Transpose

from meme_models.reading.language.detection import languages_in

Point = tuple[float, float]
# Clockwise from the top left of the lettering, in the pixels of the frame that it was read on.
Corners = tuple[Point, Point, Point, Point]
# Left, top, right, bottom.
Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Word:
    """A word that was read: its text, its box, a confidence from 0 to 1, and the index of its frame."""

    text: str
    corners: Corners
    confidence: float
    frame: int = 0

    @property
    def box(self) -> Box:
        """The axis-aligned box around the corners."""
        xs, ys = zip(*self.corners, strict=True)
        return min(xs), min(ys), max(xs), max(ys)

    @property
    def length(self) -> float:
        return math.dist(self.corners[0], self.corners[1])

    @property
    def height(self) -> float:
        return math.dist(self.corners[0], self.corners[3])

    def moved(self, across: float, down: float) -> "Word":
        """Give the word with its box shifted right and down by these many pixels."""
        return replace(self, corners=corners_of((x + across, y + down) for x, y in self.corners))


Line = tuple[Word, ...]


@dataclass(frozen=True)
class Passage:
    """Lines of a reading, by their indices, that are judged together beside a `region` of a `frame`.

    With no region it is the whole frame. With no frame the words are judged alone. `aside` holds words
    that are not in the caption, such as a watermark, in place of `lines`. `is_part` marks a panel or a
    block of text that was cut from its context. `seconds` is when a clip shows it.
    """

    lines: tuple[int, ...]
    frame: int | None = 0
    region: Box | None = None
    aside: str = ""
    is_part: bool = False
    seconds: float | None = field(default=None, compare=False)


@dataclass(frozen=True)
class SpokenWord:
    """A word that was heard in a clip, and about when."""

    text: str
    seconds: float


@dataclass(frozen=True)
class Reading:
    """All the text of a meme: its caption's `lines` in reading order, and the `passages` that are judged.

    `illegible` has a box for each line that was found and not read. `frame` is the frame that shows most
    words, which stands for the picture. `lettering` is every word on every frame. The first passage is the
    whole meme. Boxes hold for the frames after `turn`. An `unfinished` reading did not reach all of the text.

    Only a clip has its frames' `times`, and any `speech`. It is `unheard` if some of that may be missing.
    """

    lines: tuple[Line, ...]
    illegible: tuple[Word, ...] = ()
    frame: int = 0
    lettering: tuple[Word, ...] = ()
    passages: tuple[Passage, ...] = (Passage(()),)
    turn: Transpose | None = None
    unfinished: bool = False
    times: tuple[float, ...] = ()
    speech: tuple[SpokenWord, ...] = ()
    unheard: bool = False

    @property
    def words(self) -> tuple[Word, ...]:
        """The words of all the lines, one for each whitespace-separated word of `text`."""
        return tuple(word for line in self.lines for word in line)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def transcript(self) -> str:
        return " ".join(word.text for word in self.speech)

    @property
    def texts(self) -> list[str]:
        """The caption, and then each passage's `aside`."""
        return [self.text, *(passage.aside for passage in self.passages if passage.aside)]

    @cached_property
    def _languages_by_text(self) -> dict[str, tuple[str, ...]]:
        return {text: languages_in(text) for text in self.texts}

    @property
    def languages(self) -> tuple[str, ...]:
        """The languages of all of `texts`, with the caption's main one first. There are none without text."""
        found = (one for text, own in self._languages_by_text.items() if text for one in own)
        return tuple(dict.fromkeys(found))

    def languages_of(self, passage: Passage) -> tuple[str, ...]:
        """Give the languages that a passage may be in: its `aside`'s, or else the whole caption's."""
        return self._languages_by_text[passage.aside or self.text]

    @property
    def judged(self) -> list[Passage]:
        """The passages to judge: the first, and each later one that has not had all its words removed."""
        first, *later = self.passages
        return [first, *(one for one in later if not one.lines or self.caption(one))]

    def caption(self, passage: Passage) -> str:
        """Give a passage's text."""
        return passage.aside or " ".join(word.text for index in passage.lines for word in self.lines[index])

    def word_indices(self, passage: Passage) -> list[int]:
        """Give the indices in `words` of a passage's words."""
        starts = list(accumulate(map(len, self.lines), initial=0))
        return [word for line in passage.lines for word in range(starts[line], starts[line + 1])]


def text_of(line: Line) -> str:
    """Give a line's text, case-folded."""
    return " ".join(word.text for word in line).casefold()


def letter_count(line: Line) -> int:
    return sum(len(word.text) for word in line)


def mean_confidence(line: Line) -> float:
    """Give the mean confidence of a line's letters."""
    letters = [word.confidence for word in line for _ in word.text]
    return sum(letters) / max(len(letters), 1)


def as_one_word(line: Line) -> Word:
    """Join a line into a single `Word`, whose box runs from its first word to its last."""
    corners = line[0].corners[0], *line[-1].corners[1:3], line[0].corners[3]
    return Word(text_of(line), corners, mean_confidence(line), line[0].frame)


def union(boxes: Iterable[Box]) -> Box:
    """Give the smallest box that holds all of these boxes."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def area(box: Box) -> float:
    return (box[2] - box[0]) * (box[3] - box[1])


def centre(box: Box) -> Point:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def contains_centre(outer: Box, inner: Box) -> bool:
    """Say whether the centre of `inner` lies in `outer`."""
    x, y = centre(inner)
    return outer[0] <= x < outer[2] and outer[1] <= y < outer[3]


def bounds(words: Iterable[Word]) -> Box:
    """Give the axis-aligned box around all of these words."""
    return union(word.box for word in words)


def slice_box(corners: Corners, start: float, end: float) -> Corners:
    """Give the part of a line's box between two fractions of its length."""

    def between(left: Point, right: Point, share: float) -> Point:
        return left[0] + (right[0] - left[0]) * share, left[1] + (right[1] - left[1]) * share

    top, bottom = (corners[0], corners[1]), (corners[3], corners[2])
    return between(*top, start), between(*top, end), between(*bottom, end), between(*bottom, start)


def line_from_text(text: str, corners: Corners, confidence: float) -> Line:
    """Split a line's text into words, and estimate each one's box from its position in the text."""
    return tuple(
        Word(word[0], slice_box(corners, word.start() / len(text), word.end() / len(text)), confidence)
        for word in re.finditer(r"\S+", text)
    )


def box_corners(box: Box) -> Corners:
    """Give the four corners of an axis-aligned box."""
    left, top, right, bottom = box
    return corners_of([(left, top), (right, top), (right, bottom), (left, bottom)])


def corners_of(points: Iterable[Point]) -> Corners:
    """Convert four points, such as the rows of an array, to `Corners`."""
    first, second, third, fourth = ((float(x), float(y)) for x, y in points)
    return first, second, third, fourth
