"""The int8 form of a network: converted once, in a process of its own, and kept on disk with a checksum."""

import hashlib
import logging
import pkgutil
import shutil
import subprocess
import sys
import threading
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from filelock import FileLock

from meme_models.common.errors import first_line
from meme_models.common.terminal import say

Opened = TypeVar("Opened")

# Raise it when the conversion changes.
INT8_VERSION = 2
NETWORK, WEIGHTS, FACTS, TOKENIZER = "network.onnx", "weights", "facts.json", "tokenizer.json"
# Empty once the folder has been found damaged.
_CHECKSUM = "checksum"
# Exporting writes the larger encoder's 0.5 GB twice.
_FREE_BYTES_NEEDED = 2**30


def open_int8(
    identity: str, part: str, open_folder: Callable[[Path], Opened], converter: str, source: bytes
) -> Opened | None:
    """Open a cached int8 network, converting it first if need be. None means that fp32 must be used.

    `converter` names a function, as `module:name`, that takes `source` and an empty folder to write in.
    `part` says which encoder this is, in messages.
    """
    from huggingface_hub import cached_assets_path

    digest = hashlib.sha256(identity.encode()).hexdigest()[:12]
    try:
        folder = cached_assets_path("meme-models", "int8", f"{INT8_VERSION}-{digest}") / part
        if not (folder / _CHECKSUM).exists():
            say(f"Getting the {part} encoder and fitting it to the CPU. This is done once.")
            if not _convert(folder, converter, source):
                return None
        if opened := _open_verified(folder, open_folder):
            return opened
        (folder / _CHECKSUM).write_bytes(b"")
    except (OSError, ValueError) as error:  # The Hub's client raises ValueError if a file is in the way.
        _say_not_converted(part, f"{first_line(error)}; set HF_ASSETS_CACHE to a folder that can be written")
        return None
    say("It is being rebuilt in the background, for the next start. Full precision is used meanwhile.")
    threading.Thread(
        target=_convert, args=(folder, converter, source, True), name="rebuilding", daemon=True
    ).start()
    return None


def _open_verified(folder: Path, open_folder: Callable[[Path], Opened]) -> Opened | None:
    """Open the folder if its checksum holds, or report the damage. Garbled weights would still load."""
    try:
        if (folder / _CHECKSUM).read_bytes() != _checksum(folder):
            raise ValueError("its files do not match their checksum")
        return open_folder(folder)
    except Exception as error:  # ONNX Runtime and tokenizers raise types that share no narrower base.
        say(f"The int8 {folder.name} encoder in {folder} is damaged: {first_line(error)}.")
        return None


def _convert(folder: Path, converter: str, source: bytes, detached: bool = False) -> bool:
    """Run the converter in a new process, and say whether it worked.

    Exporting patches torch for every thread, and keeps much memory. A `detached` process outlives a short
    command, and holds none of its pipes.
    """
    done = subprocess.run(
        [sys.executable, "-m", __name__, converter, str(folder)],
        cwd=Path(__file__).parents[2],
        input=source,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL if detached else None,
        start_new_session=detached,
    )
    if done.returncode:
        cause = done.stdout.decode(errors="replace").strip()
        _say_not_converted(folder.name, cause or f"the conversion stopped with status {done.returncode}")
    return not done.returncode


def _say_not_converted(part: str, cause: str) -> None:
    say(f"Could not make the int8 {part} encoder ({cause}). It runs in full precision, which is slower.")


def _fill(folder: Path, converter: str, source: bytes) -> None:
    """Replace the folder with what the converter writes, unless another process has just done so.

    A failure removes the folder, so the next start converts in the foreground and can show the cause.
    """
    draft = folder.with_suffix(".new")
    # One lock for all encoders, since each conversion takes gigabytes of memory.
    with FileLock(folder.parents[1] / ".lock"):
        if (folder / _CHECKSUM).exists() and (folder / _CHECKSUM).stat().st_size:
            return
        shutil.rmtree(draft, ignore_errors=True)
        try:
            if shutil.disk_usage(folder.parent).free < _FREE_BYTES_NEEDED:
                raise OSError(f"{folder.parent} needs {_FREE_BYTES_NEEDED >> 30} GB of free disk space")
            draft.mkdir()
            pkgutil.resolve_name(converter)(source, draft)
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


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    try:
        _fill(Path(sys.argv[2]), sys.argv[1], sys.stdin.buffer.read())
    except Exception as failure:  # torch and ONNX Runtime each report a failed write in types of their own.
        print(first_line(failure))
        sys.exit(1)
