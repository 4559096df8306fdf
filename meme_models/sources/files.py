"""Read one file within the size limit, and the types by which an archive lists its memes."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from meme_models.common.errors import MemeModelsError
from meme_models.sources.kinds import SIGNATURE_BYTES, is_clip, why_not_read

MAX_BYTES = 25 * 2**20
MAX_CLIP_BYTES = 100 * 2**20


@dataclass(frozen=True)
class NamedBytes:
    """A file that is not on disk, such as a member of a zip."""

    name: str
    content: bytes


File = str | os.PathLike[str] | bytes | NamedBytes


class UnreadableFile(MemeModelsError):
    """A file that could not be read or decoded, with its name and the cause."""

    def __init__(self, name: str | None, cause: str) -> None:
        super().__init__(name, cause)
        self.name = name
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.name or 'The picture'}: {self.cause}"


def read_bytes(source: File, name: str | None = None) -> bytes:
    """Read a file's content. Raise `UnreadableFile` if it is empty, too large or of an unsupported format."""
    if isinstance(source, NamedBytes):
        name, content = name or source.name, source.content
    elif isinstance(source, bytes):
        content = source
    else:
        name = name or os.fsdecode(source)
        content = _read_file(Path(source), name)
    if not content:
        raise UnreadableFile(name, "the file is empty")
    if cause := why_not_read(name or "", content[:SIGNATURE_BYTES]):
        raise UnreadableFile(name, cause)
    if cause := why_too_large(len(content), content):
        raise UnreadableFile(name, cause)
    return content


def size_limit(start: bytes) -> int:
    """Give the most bytes that a file with these first bytes may have."""
    return MAX_CLIP_BYTES if is_clip(start) else MAX_BYTES


def why_too_large(size: int, start: bytes) -> str | None:
    """Return the error message for a file of this size and these first bytes, or None if it is in bounds."""
    limit = size_limit(start)
    return f"the file is over the limit of {limit >> 20} MB" if size > limit else None


def _read_file(path: Path, name: str | None) -> bytes:
    """Read a regular file from disk, stopping one byte past the size limit."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableFile(name, "not a file")
        with path.open("rb") as file:
            return file.read(size_limit(file.peek(SIGNATURE_BYTES)) + 1)
    except OSError as error:
        raise UnreadableFile(name, (error.strerror or str(error)).lower()) from error
    except ValueError as error:
        raise UnreadableFile(name, f"not a file's name ({error})") from error


Content = File | UnreadableFile


@dataclass(frozen=True)
class Entry:
    """One meme of an archive: its name, and a function that gives its file or its error."""

    name: str
    content: Callable[[], Content]


class Archive(Protocol):
    """Anything that a PATH can name: a file, a folder, a zip, an export or a Hub dataset."""

    @property
    def address(self) -> str:
        """The PATH that opens this same archive again."""

    def entries(self) -> Iterator[Entry]:
        """Yield each meme without reading it, always in the same order."""

    def count(self) -> int | None:
        """Count the memes, or return None if that would mean reading them all."""


def entries_of(archives: Iterable[Archive]) -> Iterator[Entry]:
    """Yield the entries of each archive in turn."""
    for archive in archives:
        yield from archive.entries()
