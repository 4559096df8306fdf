"""The int8 form of a network: converted once, in a process of its own, and kept on disk with a checksum."""

import hashlib
import logging
import os
import pkgutil
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Generic, TypeVar

from filelock import FileLock

from meme_models.common.errors import first_line
from meme_models.common.settings import settings
from meme_models.common.terminal import say
from meme_models.runtime.threads import raise_if_cancelled

Opened = TypeVar("Opened")

# Raise it when the conversion changes.
INT8_VERSION = 3
NETWORK, WEIGHTS, FACTS, TOKENIZER = "network.onnx", "weights", "facts.json", "tokenizer.json"
# It is written last, and removed once the folder has been found damaged.
_CHECKSUM = "checksum"
# Exporting writes the larger encoder's 0.5 GB twice.
_FREE_BYTES_NEEDED = 2**30
# The first verdict gets the cores to itself for this long.
_HEAD_START_SECONDS = 6


class Int8Cache(Generic[Opened]):
    """One network's int8 form. After a failure, which is reported once, it gives None: fp32 must be used.

    `converter` names a function, as `module:name`, that takes the bytes of `source` and an empty folder to
    write in. `part` says which encoder this is, in messages.
    """

    def __init__(
        self,
        identity: str,
        part: str,
        open_folder: Callable[[Path], Opened],
        converter: str,
        source: Callable[[], bytes],
    ) -> None:
        self._name = f"{INT8_VERSION}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        self._part, self._open_folder, self._converter, self._source = part, open_folder, converter, source
        self._opened: Opened | None = None
        self._conversion: _Conversion | None = None
        self._is_settled = False
        self._lock = threading.Lock()

    def wait(self) -> Opened | None:
        """Give the network, converting it first if need be."""
        while self.poll() is None and not self._is_settled:
            raise_if_cancelled()
            time.sleep(0.1)
        return self._opened

    def poll(self, before_converting: Callable[[], object] | None = None) -> Opened | None:
        """Give the network if it is ready, and otherwise see that it is being converted.

        A caller that goes on without it gives `before_converting`, and the conversion outlives that caller.
        """
        if not self._is_settled:
            with self._lock:
                try:
                    self._is_settled = self._is_settled or self._advance(before_converting)
                except OSError as error:
                    self._is_settled = True
                    say(
                        f"Could not make the int8 {self._part} encoder ({first_line(error)}). "
                        "It runs in full precision, which is slower."
                    )
        return self._opened

    def forget_failure(self) -> None:
        """Let the next call convert again, if the last conversion failed."""
        if self._is_settled and not self._opened:
            self._conversion, self._is_settled = None, False

    def _advance(self, before_converting: Callable[[], object] | None) -> bool:
        """Open the network or start its conversion, and say whether it is open. Raises `OSError`."""
        if self._conversion and not self._conversion.has_ended():
            return False
        folder = self._folder()
        self._opened = self._open_verified(folder) if _is_filled(folder) else None
        if self._opened:
            return True
        if self._conversion:
            raise OSError("what was converted does not load")
        if shutil.disk_usage(folder.parent).free < _FREE_BYTES_NEEDED:
            raise OSError(f"{folder.parent} needs {_FREE_BYTES_NEEDED >> 30} GB of free disk space")
        if before_converting:
            before_converting()
            say(f"The {self._part} encoder is being fitted to the CPU in the background. This is done once.")
        else:
            say(f"Getting the {self._part} encoder and fitting it to the CPU. This is done once.")
        self._conversion = _Conversion(folder, self._converter, self._source(), bool(before_converting))
        return False

    def _folder(self) -> Path:
        from huggingface_hub import cached_assets_path

        try:
            return cached_assets_path("meme-models", "int8", self._name) / self._part
        except (OSError, ValueError) as error:  # The Hub's client raises ValueError if a file is in the way.
            raise OSError(
                f"{first_line(error)}; set HF_ASSETS_CACHE to a folder that can be written"
            ) from error

    def _open_verified(self, folder: Path) -> Opened | None:
        """Open the folder if its checksum holds, or mark it as damaged. Garbled weights would still load."""
        try:
            if (folder / _CHECKSUM).read_bytes() != _checksum(folder):
                raise ValueError("its files do not match their checksum")
            return self._open_folder(folder)
        except Exception as error:  # ONNX Runtime and tokenizers raise types that share no narrower base.
            say(f"The int8 {self._part} encoder in {folder} is damaged: {first_line(error)}.")
            (folder / _CHECKSUM).unlink(missing_ok=True)
            return None


class _Conversion:
    """The converter's process. Exporting patches torch for every thread, and keeps much memory.

    A `detached` one outlives a short command, and holds none of its pipes.
    """

    def __init__(self, folder: Path, converter: str, source: bytes, detached: bool) -> None:
        self._said = tempfile.TemporaryFile()  # noqa: SIM115 (It is read when the process has ended.)
        with tempfile.TemporaryFile() as given:
            given.write(source)
            given.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, converter, str(folder), str(_HEAD_START_SECONDS * detached)],
                cwd=Path(__file__).parents[2],
                env=os.environ | {"OMP_NUM_THREADS": "1"},
                stdin=given,
                stdout=self._said,
                stderr=subprocess.DEVNULL if detached else None,
                start_new_session=detached,
            )

    def has_ended(self) -> bool:
        """Say whether the conversion is over. Raises `OSError` with the cause if it failed."""
        if status := self._process.poll():
            self._said.seek(0)
            cause = self._said.read().decode(errors="replace").strip()
            raise OSError(cause or f"the conversion stopped with status {status}")
        return status == 0


def wait_for_int8() -> None:
    """Make this process, and those that it starts, wait for a conversion and not use fp32 meanwhile."""
    os.environ["MEME_MODELS_PRECISION"] = "full" if settings().full_precision else "int8"
    settings.cache_clear()


def _is_filled(folder: Path) -> bool:
    return (folder / _CHECKSUM).exists()


def _fill(folder: Path, converter: str, source: bytes) -> None:
    """Replace the folder with what the converter writes, unless another process has just done so."""
    draft = folder.with_suffix(".new")
    # One lock for all encoders, since each conversion takes gigabytes of memory.
    with FileLock(folder.parents[1] / ".lock"):
        if _is_filled(folder):
            return
        shutil.rmtree(draft, ignore_errors=True)
        try:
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
    time.sleep(float(sys.argv[3]))
    try:
        _fill(Path(sys.argv[2]), sys.argv[1], sys.stdin.buffer.read())
    except Exception as failure:  # torch and ONNX Runtime each report a failed write in types of their own.
        print(first_line(failure))
        sys.exit(1)
