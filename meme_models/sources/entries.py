"""What every kind of archive offers: its memes by name, each read only when asked for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from meme_models.sources.files import File, UnreadableFile

Content = File | UnreadableFile


@dataclass(frozen=True)
class Entry:
    name: str
    content: Callable[[], Content]


class Archive(Protocol):
    @property
    def address(self) -> str:
        """The PATH that gives these same entries again."""

    def entries(self) -> Iterator[Entry]:
        """Always in the same order."""

    def count(self) -> int | None:
        """None where only reading it all would tell."""


def entries_of(archives: Iterable[Archive]) -> Iterator[Entry]:
    for archive in archives:
        yield from archive.entries()
