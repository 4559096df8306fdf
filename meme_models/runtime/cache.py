"""Optional caches of readings and features, keyed by content. The one on disk is safe to delete."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from meme_models.common.settings import settings
from meme_models.common.terminal import progress
from meme_models.runtime.threads import batches

# Raise it when decoding, OCR or an encoder changes: older entries are then left unused.
VERSION = 7
_FOLDER = "cache"

# It is given the indices of the keys that are missing, and returns their values.
Compute = Callable[[list[int]], Sequence[bytes]]


class _DiskCache:
    """A SQLite table of values by key, which several threads may share."""

    def __init__(self, file: Path) -> None:
        self._database = sqlite3.connect(file, timeout=120, check_same_thread=False)
        self._database.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB)")
        self._file, self._opened, self._lock = file, file.stat(), threading.Lock()

    def get(self, key: bytes) -> bytes | None:
        with self._lock:
            rows = self._database.execute("SELECT value FROM entries WHERE key = ?", (key,)).fetchall()
        return rows[0][0] if rows else None

    def update(self, entries: Mapping[bytes, bytes]) -> None:
        try:
            with self._lock, self._database:
                self._database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items())
        except sqlite3.OperationalError:
            if self._file.exists() and os.path.samestat(self._file.stat(), self._opened):
                raise  # Otherwise a takedown has just emptied the cache, and the run goes on without it.

    def close(self) -> None:
        with self._lock:
            self._database.close()


_active: ContextVar[_DiskCache | dict[bytes, bytes] | None] = ContextVar("cache", default=None)


@contextmanager
def use_cache(cache: _DiskCache | dict[bytes, bytes]) -> Iterator[None]:
    """Make `get_or_compute` use this cache within the context. A `dict` is a cache in memory."""
    token = _active.set(cache)
    try:
        yield
    finally:
        _active.reset(token)


@contextmanager
def disk_cache() -> Iterator[None]:
    """Make `get_or_compute` use the cache in the user's data folder within the context."""
    folder = settings().home / _FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    with closing(_DiskCache(folder / f"features-{VERSION}.sqlite")) as cache, use_cache(cache):
        yield


def has_cache() -> bool:
    """Whether a cache is active."""
    return _active.get() is not None


def has_disk_cache() -> bool:
    """Whether the active cache is the one on disk."""
    return isinstance(_active.get(), _DiskCache)


def get_or_compute(
    keys: Sequence[str], compute: Compute, task: str | None = None, batch_size: int | None = None
) -> list[bytes]:
    """Give the value of each key, from the active cache if there is one. A repeated key is computed once.

    With a `batch_size`, values are stored a batch at a time. `task` names a progress bar.
    """
    cache = _active.get()
    cache = {} if cache is None else cache
    hashes = [hashlib.sha256(key.encode(errors="surrogatepass")).digest() for key in keys]
    found = {key: value for key in set(hashes) if (value := cache.get(key)) is not None}
    missing = list({key: index for index, key in enumerate(hashes) if key not in found}.values())
    for batch in batches(progress(missing, task) if task else missing, batch_size or len(missing)):
        entries = {hashes[index]: value for index, value in zip(batch, compute(batch), strict=True)}
        cache.update(entries)
        found.update(entries)
    return [found[key] for key in hashes]


def cached(task: str | None, keys: Sequence[str], compute: Compute, batch_size: int = 16) -> list[bytes]:
    """Give the value of each key from the cache on disk, computing the missing ones a batch at a time."""
    with disk_cache():
        return get_or_compute(keys, compute, task, batch_size)


def forget(home: Path, taken_down: Collection[str] | None = None) -> None:
    """Empty the cache, unless that has been done for each of these memes already.

    Keys are hashes of captions, corrections and whole sets, so one meme's entries cannot be picked out.
    """
    folder = home / _FOLDER
    record = folder / "takedowns.txt"
    new = set(taken_down or ()) - set(record.read_text().split() if record.exists() else ())
    if folder.is_dir() and (new or taken_down is None):
        for file in folder.glob("features*.sqlite*"):
            file.unlink(missing_ok=True)
        with suppress(OSError), record.open("a") as listed:  # A full disk must not stop a takedown.
            listed.writelines(f"{meme}\n" for meme in new)
