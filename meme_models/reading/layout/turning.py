"""Tell from the direction of its text how to set a picture upright, where no EXIF says how."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from PIL.Image import Transpose

from meme_models.reading.words import Line, Point, Word, corners_of

# (the direction in which text runs, the direction from its top to its bottom): what sets it upright
_TURNS: dict[tuple[Point, Point], Transpose | None] = {
    ((1, 0), (0, 1)): None,
    ((-1, 0), (0, 1)): Transpose.FLIP_LEFT_RIGHT,
    ((1, 0), (0, -1)): Transpose.FLIP_TOP_BOTTOM,
    ((-1, 0), (0, -1)): Transpose.ROTATE_180,
    ((0, 1), (-1, 0)): Transpose.ROTATE_90,
    ((0, -1), (1, 0)): Transpose.ROTATE_270,
    ((0, 1), (1, 0)): Transpose.TRANSPOSE,
    ((0, -1), (-1, 0)): Transpose.TRANSVERSE,
}
_MIN_LETTERS = 4


def upright_turn(lines: Iterable[Line]) -> Transpose | None:
    """Give the rotation or flip that sets most of the text upright, by area, or None if it needs none."""
    areas: Counter[Transpose | None] = Counter()
    letters: Counter[Transpose | None] = Counter()
    for word in (word for line in lines for word in line):
        start, end, _, foot = word.corners
        turn = _TURNS.get((_direction(start, end), _direction(start, foot)))
        areas[turn] += round(word.length * word.height)
        letters[turn] += len(word.text)
    turn = max(areas, key=areas.__getitem__, default=None)
    return turn if letters[turn] >= _MIN_LETTERS else None


def undo_turn(word: Word, turn: Transpose | None, size: tuple[int, int]) -> Word:
    """Move a word's box from the upright picture back to the original frame, which has this `size`."""
    (run_x, run_y), (fall_x, fall_y) = next(ways for ways, known in _TURNS.items() if known == turn)
    left, top = (size[0] if run_x + fall_x < 0 else 0), (size[1] if run_y + fall_y < 0 else 0)
    points = ((left + x * run_x + y * fall_x, top + x * run_y + y * fall_y) for x, y in word.corners)
    return replace(word, corners=corners_of(points))


def _direction(start: Point, end: Point) -> Point:
    """Give the unit vector, along one axis, that is nearest to the direction from `start` to `end`."""
    across, down = end[0] - start[0], end[1] - start[1]
    return ((1 if across >= 0 else -1), 0) if abs(across) >= abs(down) else (0, (1 if down > 0 else -1))
