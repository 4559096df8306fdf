"""Users' text, made safe to print."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeVar

# Control codes, marks that reorder or hide text, a name's undecodable bytes, and line breaks.
_ACTIVE_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")


def escape_controls(text: object) -> str:
    """One line that a terminal shows and does not obey: control characters are written as escapes."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in _ACTIVE_CATEGORIES else letter
        for letter in str(text)
    )


def aligned(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """The lines of a table. None is an empty cell; format numbers first."""
    lines = [["" if cell is None else escape_controls(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


Item = TypeVar("Item")


def progress(
    items: Iterable[Item], task: str, total: int | None = None, unit: str = "meme"
) -> Iterable[Item]:
    from tqdm import tqdm

    # A log file gets a line now and then, where a terminal gets a moving bar.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, task, total, unit=unit, file=sys.stderr, mininterval=interval, maxinterval=60, delay=1)


def say(message: str) -> None:
    """It may hold a file's name, so the terminal is given nothing to obey."""
    from tqdm import tqdm

    tqdm.write(escape_controls(message), file=sys.stderr)
