"""What a section of the report is made of. A plain string is a paragraph."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    caption: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Plot:
    caption: str
    svg: str


@dataclass(frozen=True)
class Gallery:
    """Each picture is a `data:` address and the words beneath it."""

    caption: str
    pictures: Sequence[tuple[str, str]]


Block = str | Table | Plot | Gallery
