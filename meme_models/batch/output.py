"""Where rows go: a stream, or a file that is never overwritten and can be resumed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from meme_models.batch import formats
from meme_models.batch.formats import LINE_FORMATS, Format, ResumableFormat
from meme_models.batch.resume import EarlierRows, RunRecord
from meme_models.common.errors import UsageError
from meme_models.policies import HATE, Policy
from meme_models.scoring.rows import Row
from meme_models.sources.files import Entry

_ROWS_PER_SYNC = 32


class RowWriter:
    """Writes rows to a stream, after any `earlier` ones. With `sync`, they are regularly forced to disk."""

    def __init__(
        self, stream: BinaryIO, form: Format, earlier: EarlierRows | None = None, sync: bool = False
    ) -> None:
        self.earlier = earlier
        self._stream, self._format, self._sync = stream, form, sync
        self._header = b"" if earlier and earlier.count else form.header
        self._written = 0

    def write(self, row: Row) -> None:
        """Write and flush a row. The header waits for the first, so a failed start writes nothing."""
        self._stream.write(self._header + self._format.line(row))
        self._stream.flush()
        self._header = b""
        self._written += 1
        if self._sync and self._written % _ROWS_PER_SYNC == 0:
            os.fsync(self._stream.fileno())


@contextmanager
def file_output(
    path: Path,
    format_name: str,
    record: RunRecord,
    model: str,
    resume: bool,
    entries: Iterable[Entry] = (),
    policy: Policy = HATE,
) -> Iterator[RowWriter]:
    """Open an output file for rows: a new one, or with `resume` an interrupted one of the same run.

    On resuming, those of `entries` that failed are tried again.
    """
    is_parquet = format_name == "parquet"
    lines = path.with_name(f"{path.name}.partial.jsonl") if is_parquet else path
    form = LINE_FORMATS["jsonl" if is_parquet else format_name](policy)
    record_file = path.with_name(f".{path.name}.run")
    with _lock_output(path):
        earlier = None
        if started := next(filter(_has_content, (lines, path)), None):
            if not resume or not isinstance(form, ResumableFormat):
                advice = "Add --resume to go on with it, or c" if isinstance(form, ResumableFormat) else "C"
                raise UsageError(f"{started} exists already. {advice}hoose another --output.")
            if record_file.exists():
                record.check_continues(record_file, path)
            if started != lines:
                formats.parquet_to_jsonl(path, lines, policy)
            earlier = EarlierRows.of(lines, form, model)
            if earlier.failed:
                earlier.drop_outdated_failures(entries)
                earlier = EarlierRows.of(lines, form, model)
        if isinstance(form, ResumableFormat):
            record.save(record_file)
        try:
            with lines.open("ab") as stream:
                stream.truncate(earlier.length if earlier else 0)
                yield RowWriter(stream, form, earlier, sync=True)
                os.fsync(stream.fileno())
        except BaseException:
            if not _has_content(lines):
                lines.unlink(missing_ok=True)
                if not _has_content(path):
                    record_file.unlink(missing_ok=True)
            raise
        if is_parquet:
            formats.jsonl_to_parquet(lines, path, policy)
            lines.unlink()


def _has_content(path: Path) -> bool:
    """Return whether a file exists and is not empty."""
    return path.exists() and path.stat().st_size > 0


@contextmanager
def _lock_output(path: Path) -> Iterator[None]:
    """Hold a lock on the output file for the block. Refuse if another run has it."""
    if not path.parent.is_dir():
        raise UsageError(f"There is no folder {path.parent} to write {path.name} in.")
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UsageError(f"Another run is writing {path}.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file.
            Path(lock.lock_file).unlink()
        lock.release()
