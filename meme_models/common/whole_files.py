"""Write files so that a crash leaves no partial file, and no private bytes, behind."""

import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO


@contextmanager
def atomic_write(path: Path, permissions: int = 0o666) -> Iterator[BinaryIO]:
    """Open a temporary file for writing, and move it to `path` only if the block succeeds."""
    draft = path.with_name(f".{path.name}.new")
    try:
        with open(draft, "wb", opener=partial(os.open, mode=permissions)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def all_or_none(folder: Path) -> Iterator[None]:
    """Delete the files that the block has added to the folder, if the block fails."""
    earlier = set(folder.iterdir())
    try:
        yield
    except BaseException:
        for path in set(folder.iterdir()) - earlier:
            path.unlink()
        raise


class Spool:
    """Holds byte strings on disk in a temporary file with no name, so a killed process leaves nothing."""

    def __init__(self, folder: Path | None = None) -> None:
        self._file = tempfile.TemporaryFile(buffering=0, dir=folder)  # noqa: SIM115
        self._ends = [0]
        self._lock = threading.Lock()
        self.close = weakref.finalize(self, self._file.close)

    def keep(self, content: bytes) -> Callable[[], bytes]:
        """Append the bytes, and return a function that reads them back."""
        with self._lock:
            start = self._file.seek(self._ends[-1])
            rest = memoryview(content)
            while rest:
                rest = rest[self._file.write(rest) :]
            self._ends.append(start + len(content))
        return partial(self._read, start, len(content))

    def pop(self) -> bytes:
        """Remove and return the bytes that were added last, freeing their disk space."""
        end = self._ends.pop()
        content = self._read(self._ends[-1], end - self._ends[-1])
        self._file.truncate(self._ends[-1])
        return content

    def _read(self, start: int, size: int) -> bytes:
        """Read `size` bytes from offset `start` of the temporary file."""
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)
