"""Where rows go: a stream, or a file that is never overwritten and can be resumed."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from meme_models.batch.formats import LINE_FORMATS, Format, ReadableFormat, jsonl_to_parquet, parquet_to_jsonl
from meme_models.batch.resume import EarlierRows, RunRecord
from meme_models.common.errors import UsageError
from meme_models.scoring.rows import Row
from meme_models.sources.files import Entry

_ROWS_A_SYNC = 32


@dataclass(frozen=True)
class Output:
    write: Callable[[Row], None]
    earlier: EarlierRows | None = None


class _Lines:
    """The header waits for the first row, so a run that cannot start leaves nothing behind."""

    def __init__(self, stream: BinaryIO, form: Format, fresh: bool, durable: bool) -> None:
        self._stream = stream
        self._format = form
        self._header = form.header if fresh else b""
        self._durable = durable
        self._written = 0

    def write(self, row: Row) -> None:
        self._stream.write(self._header + self._format.line(row))
        self._stream.flush()
        self._header = b""
        self._written += 1
        if self._durable and self._written % _ROWS_A_SYNC == 0:
            os.fsync(self._stream.fileno())


def stream_output(stream: BinaryIO, format_name: str) -> Output:
    return Output(_Lines(stream, LINE_FORMATS[format_name], fresh=True, durable=False).write)


@contextmanager
def file_output(
    path: Path, format_name: str, record: RunRecord, model: str, resume: bool, entries: Iterable[Entry] = ()
) -> Iterator[Output]:
    """Open the file for rows. On resuming, those of `entries` that failed are tried again."""
    is_parquet = format_name == "parquet"
    lines = path.with_name(f"{path.name}.partial.jsonl") if is_parquet else path
    form = LINE_FORMATS["jsonl" if is_parquet else format_name]
    record_file = path.with_name(f".{path.name}.run")
    with _sole_writer(path):
        earlier = None
        if started := next(filter(_has_content, (lines, path)), None):
            if not resume or not isinstance(form, ReadableFormat):
                advice = "Add --resume to go on with it, or c" if isinstance(form, ReadableFormat) else "C"
                raise UsageError(f"{started} exists already. {advice}hoose another --output.")
            if record_file.exists():
                record.check_continues(record_file, path)
            if started != lines:
                parquet_to_jsonl(path, lines)
            earlier = EarlierRows.of(lines, form, model)
            if earlier.failed:
                earlier.drop_outdated_failures(entries)
                earlier = EarlierRows.of(lines, form, model)
        if isinstance(form, ReadableFormat):
            record.save(record_file)
        try:
            with lines.open("ab") as stream:
                stream.truncate(earlier.length if earlier else 0)
                yield Output(
                    _Lines(stream, form, not (earlier and earlier.count), durable=True).write, earlier
                )
                os.fsync(stream.fileno())
        except BaseException:
            if not _has_content(lines):
                lines.unlink(missing_ok=True)
                if not _has_content(path):
                    record_file.unlink(missing_ok=True)
            raise
        if is_parquet:
            jsonl_to_parquet(lines, path)
            lines.unlink()


def _has_content(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0


@contextmanager
def _sole_writer(path: Path) -> Iterator[None]:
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
