"""What a run is asked to do and what is left of it, small enough to send to another process."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from meme_models.batch.resume import EarlierRows
from meme_models.models.registry import DEFAULT_MODEL
from meme_models.policies import Policy
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.sources.files import Archive, Content, Entry, entries_of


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
    second_opinion: str | None = None
    policy: str | None = None


@dataclass(frozen=True)
class Work:
    """A request with its archives opened, its earlier rows found and its model's folder resolved."""

    request: Request
    archives: Sequence[Archive]
    earlier: EarlierRows | None
    model: Path
    policy: Policy | None = None

    def entries(self) -> Iterator[Entry]:
        """Yield the archives' entries that an earlier run has not scored."""
        entries = entries_of(self.archives)
        return self.earlier.remaining(entries) if self.earlier else entries

    def contents(self) -> Iterator[Content]:
        """Yield the file, or the error, of each meme that is left to score."""
        return (entry.content() for entry in self.entries())
