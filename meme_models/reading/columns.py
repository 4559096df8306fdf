"""Words whose letters stand one above another."""

from collections.abc import Sequence

from meme_models.reading.words import Line, bounds


def is_column(line: Line) -> bool:
    word = line[0]
    left, top, right, bottom = word.box
    return (
        len(line) == 1
        and len(word.text) > 1
        and bottom - top > 1.5 * (right - left)
        and word.height > word.length
    )


def broken_columns(lines: Sequence[Line]) -> list[list[Line]]:
    """Letters set far apart are found one by one. These are the runs of them, each from the top down."""
    runs: list[list[Line]] = []
    for piece in sorted(filter(_is_narrow, lines), key=lambda line: bounds(line)[1]):
        if run := next((run for run in runs if _follows(run[-1], piece)), None):
            run.append(piece)
        else:
            runs.append([piece])
    return [run for run in runs if len(run) > 1]


def _is_narrow(line: Line) -> bool:
    left, top, right, bottom = bounds(line)
    return right - left < 1.3 * (bottom - top)


def _follows(upper: Line, lower: Line) -> bool:
    above, below = bounds(upper), bounds(lower)
    width = max(above[2] - above[0], below[2] - below[0])
    offset = abs(above[0] + above[2] - below[0] - below[2]) / 2
    return offset < width / 2 and below[1] - above[3] < 4 * width
