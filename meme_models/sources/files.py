"""One file's bytes, within the size limit."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from meme_models.common.errors import MemeModelsError
from meme_models.sources.kinds import SIGNATURE_BYTES, why_not_read

MAX_BYTES = 25 * 1024 * 1024


@dataclass(frozen=True)
class NamedBytes:
    """A file that is not on disk, such as a member of a zip."""

    name: str
    content: bytes


File = str | os.PathLike[str] | bytes | NamedBytes


class UnreadableFile(MemeModelsError):
    def __init__(self, name: str | None, cause: str) -> None:
        super().__init__(name, cause)
        self.name = name
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.name or 'The picture'}: {self.cause}"


def read_bytes(source: File, name: str | None = None) -> bytes:
    """A file's content, within the size limit. A video, or a format that is not read, is refused."""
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
    if len(content) > MAX_BYTES:
        raise UnreadableFile(name, f"the file is over the limit of {MAX_BYTES >> 20} MB")
    return content


def _read_file(path: Path, name: str | None) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableFile(name, "not a file")
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise UnreadableFile(name, (error.strerror or str(error)).lower()) from error
    except ValueError as error:
        raise UnreadableFile(name, f"not a file's name ({error})") from error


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
