"""Terminal output: escaped text, tables and progress. Messages go to stderr, so stdout has only data."""

import sys
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
# Control codes, marks that reorder or hide text, a name's undecodable bytes, and line breaks.
_CONTROL_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")


def escape_controls(text: object) -> str:
    """Write control characters and line breaks as escapes, so that the text is safe to print as one line."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in _CONTROL_CATEGORIES else letter
        for letter in str(text)
    )


def aligned(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    """Format a table as lines with aligned columns. None is an empty cell; format numbers first."""
    lines = [["" if cell is None else escape_controls(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]


def progress(
    items: Iterable[Item], task: str, total: int | None = None, unit: str = "meme"
) -> Iterable[Item]:
    """Wrap an iterable in a progress bar on stderr, which appears after a second."""
    from tqdm import tqdm

    # A log file gets a line now and then, where a terminal gets a moving bar.
    interval = 0.2 if sys.stderr.isatty() else 30
    return tqdm(items, task, total, unit=unit, file=sys.stderr, mininterval=interval, maxinterval=60, delay=1)


def say(message: str) -> None:
    """Print a message to stderr with control characters escaped, since it may hold a file's name."""
    from tqdm import tqdm

    tqdm.write(escape_controls(message), file=sys.stderr)
