"""The folder of one int8 encoder: written whole with a checksum, and verified before it is used."""

import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

NETWORK, WEIGHTS, FACTS, TOKENIZER = "network.onnx", "weights", "facts.json", "tokenizer.json"
# Empty once the folder has been found damaged.
_CHECKSUM = "checksum"
# Exporting writes the larger encoder's 0.5 GB twice.
_ROOM_BYTES = 2**30


def was_filled(folder: Path) -> bool:
    return (folder / _CHECKSUM).exists()


def verify(folder: Path) -> None:
    """Raise if a file has changed. Garbled weights would load, and give wrong scores."""
    if (folder / _CHECKSUM).read_bytes() != _checksum(folder):
        raise ValueError("its files do not match their checksum")


def mark_damaged(folder: Path) -> None:
    (folder / _CHECKSUM).write_bytes(b"")


def fill(folder: Path, write: Callable[[Path], None]) -> None:
    """Replace the folder with what `write` puts in a new one, unless another process has just done so.

    A failure removes the folder, so the next start converts in the foreground and can show the cause.
    """
    draft = folder.with_suffix(".new")
    # One lock for all encoders, since each conversion takes gigabytes of memory.
    with FileLock(folder.parents[1] / ".lock"):
        if was_filled(folder) and (folder / _CHECKSUM).stat().st_size:
            return
        shutil.rmtree(draft, ignore_errors=True)
        try:
            if shutil.disk_usage(folder.parent).free < _ROOM_BYTES:
                raise OSError(f"{folder.parent} needs {_ROOM_BYTES >> 30} GB of free disk space")
            draft.mkdir()
            write(draft)
            (draft / _CHECKSUM).write_bytes(_checksum(draft))
        except BaseException:
            shutil.rmtree(draft, ignore_errors=True)
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)


def _checksum(folder: Path) -> bytes:
    crc = 0
    for path in filter(Path.exists, (folder / name for name in (NETWORK, WEIGHTS, FACTS, TOKENIZER))):
        with path.open("rb") as file:
            while piece := file.read(2**20):
                crc = zlib.crc32(piece, crc)
    return b"%08x" % crc
