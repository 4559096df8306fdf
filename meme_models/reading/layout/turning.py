"""Set a picture upright by its lettering, where no EXIF says how."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from PIL.Image import Transpose

from meme_models.reading.words import Line, Point, Word, corners_of

# (the way that lettering runs, the way from its top to its foot): what sets it upright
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
_FEWEST_LETTERS = 4


def upright_turn(lines: Iterable[Line]) -> Transpose | None:
    """What sets most of the lettering upright. Large letters count most, so a credit up the side does not."""
    words = [word for line in lines for word in line]
    areas: Counter[Transpose | None] = Counter()
    for word in words:
        areas[_turn(word)] += round(word.length * word.height)
    turn = max(areas, key=areas.__getitem__, default=None)
    return turn if sum(len(word.text) for word in words if _turn(word) == turn) >= _FEWEST_LETTERS else None


def undo_turn(word: Word, turn: Transpose | None, size: tuple[int, int]) -> Word:
    """A word of the upright picture, in the pixels of the frame of this `size` that was turned."""
    (run_x, run_y), (fall_x, fall_y) = next(ways for ways, known in _TURNS.items() if known == turn)
    left, top = (size[0] if run_x + fall_x < 0 else 0), (size[1] if run_y + fall_y < 0 else 0)
    points = ((left + x * run_x + y * fall_x, top + x * run_y + y * fall_y) for x, y in word.corners)
    return replace(word, corners=corners_of(points))


def _turn(word: Word) -> Transpose | None:
    start, end, _, foot = word.corners
    return _TURNS.get((_heading(start, end), _heading(start, foot)))


def _heading(start: Point, end: Point) -> Point:
    across, down = end[0] - start[0], end[1] - start[1]
    return ((1 if across >= 0 else -1), 0) if abs(across) >= abs(down) else (0, (1 if down > 0 else -1))
