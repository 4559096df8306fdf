"""What is left to score, and how. Small enough to send to another process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import meme_models
from meme_models.archives.earlier import EarlierRows
from meme_models.archives.entries import Archive, Content, Entry
from meme_models.scoring.rows import Row


@dataclass(frozen=True)
class Work:
    archives: Sequence[Archive]
    earlier: EarlierRows | None
    model: Path
    ocr: str
    threshold: float | None
    text: str | None

    def entries(self) -> Iterator[Entry]:
        entries = chain.from_iterable(archive.entries() for archive in self.archives)
        return self.earlier.remaining(entries) if self.earlier else entries

    def contents(self) -> Iterator[Content]:
        return (entry.content() for entry in self.entries())


def rows_here(work: Work) -> Iterator[Row]:
    return meme_models.load(work.model, work.ocr, work.threshold).score_many(work.contents(), work.text)
