"""A folder of memes, or a single file."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from meme_models.archives.entries import Entry
from meme_models.reading.files import find_pictures


@dataclass(frozen=True)
class Folder:
    address: str

    def entries(self) -> Iterator[Entry]:
        return (Entry(str(path), partial(str, path)) for path in find_pictures([self.address]))

    def count(self) -> int:
        return sum(1 for _ in find_pictures([self.address]))
