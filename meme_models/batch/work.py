"""What a run is asked to do and what is left of it, small enough to send to another process."""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.batch.resume import EarlierRows
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.scoring.rows import Row
from meme_models.sources.files import Archive, Content, Entry, entries_of

if TYPE_CHECKING:
    from meme_models.scoring.known_memes import Memory


@dataclass(frozen=True)
class Request:
    """The options of `meme-models score`."""

    paths: Sequence[str]
    format: str
    output: Path | None = None
    resume: bool = False
    model: str = DEFAULT_MODEL
    ocr: str = DEFAULT_ENGINE
    text: str | None = None
    post: str | None = None
    known: bool = False
    threshold: float | None = None
    subset: str | None = None
    split: str | None = None
    engine: str = "local"


@dataclass(frozen=True)
class Work:
    """A request with its archives opened, its earlier rows found and its model's folder resolved."""

    request: Request
    archives: Sequence[Archive]
    earlier: EarlierRows | None
    model: Path

    def entries(self) -> Iterator[Entry]:
        """Yield the archives' entries that an earlier run has not scored."""
        entries = entries_of(self.archives)
        return self.earlier.remaining(entries) if self.earlier else entries

    def contents(self) -> Iterator[Content]:
        """Yield the file, or the error, of each meme that is left to score."""
        return (entry.content() for entry in self.entries())


def rows_here(work: Work, memory: "Memory | None") -> Iterator[Row]:
    """Load the model in this process, and yield a row for each meme that is left."""
    # Loading makes a million objects that live to the end. Searching them for garbage takes 0.5 s.
    gc.disable()
    try:
        from meme_models.models.classifiers import load_classifier
        from meme_models.scoring.scorer import Scorer

        scorer = Scorer(load_classifier(work.model), work.request.ocr, work.request.threshold, memory)
        gc.freeze()
    finally:
        gc.enable()
    return scorer.score_many(work.contents(), work.request.text, post=work.request.post)
