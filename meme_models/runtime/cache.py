"""Readings and features kept by content, so that no run pays for them twice. Safe to delete."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Collection, Sequence
from contextlib import closing, suppress
from pathlib import Path

from meme_models.common.settings import settings
from meme_models.common.terminal import progress
from meme_models.runtime.threads import batches

# Raise it when decoding, OCR, caption edits or an encoder's input change: older entries are then left unused.
VERSION = 4
_FOLDER = "cache"


def cached(
    task: str | None,
    keys: Sequence[str],
    compute: Callable[[list[int]], Sequence[bytes]],
    batch_size: int = 16,
) -> list[bytes]:
    """The value of each key. `compute` gets the positions of missing ones, a batch at a time.

    `task` names the progress bar; work that shows its own has None.
    """
    folder = settings().home / _FOLDER
    folder.mkdir(parents=True, exist_ok=True)
    hashes = [hashlib.sha256(key.encode(errors="surrogatepass")).digest() for key in keys]
    file = folder / f"features-{VERSION}.sqlite"
    with closing(sqlite3.connect(file, timeout=120)) as store:
        opened = file.stat()
        store.execute("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB)")
        query = "SELECT key, value FROM entries WHERE key = ?"
        found = dict(entry for key in set(hashes) for entry in store.execute(query, (key,)).fetchall())
        missing = list({key: at for at, key in enumerate(hashes) if key not in found}.values())
        work = (
            pair for batch in batches(missing, batch_size) for pair in zip(batch, compute(batch), strict=True)
        )
        for done in batches(progress(work, task, len(missing)) if task else work, batch_size):
            entries = {hashes[at]: value for at, value in done}
            try:
                with store:
                    store.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items())
            except sqlite3.OperationalError:
                if file.exists() and os.path.samestat(file.stat(), opened):
                    raise  # Otherwise a takedown has just emptied the cache, and the run goes on without it.
            found.update(entries)
    return [found[key] for key in hashes]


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
