"""Write result rows as a table, JSONL, CSV or Parquet, and read them back to resume."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from meme_models.common.errors import UsageError
from meme_models.common.tables import spreadsheet_text
from meme_models.common.terminal import escape_controls
from meme_models.common.whole_files import atomic_write
from meme_models.policies import Policy
from meme_models.runtime.threads import batches
from meme_models.scoring.rows import NO_OPINION, Row, as_cell, columns_of

if TYPE_CHECKING:
    import pyarrow as pa

FORMAT_VERSION = 3
_ROW_GROUP_SIZE = 10_000
# Far more than a row with the longest caption takes.
_MAX_ROW_BYTES = 4 * 2**20
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_CONTROL_CODE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def valid_text(value: Any) -> Any:
    """Escape the bytes of a file name that are not UTF-8, as `\\xe9`, since strict readers refuse them."""
    if not isinstance(value, str):
        return value
    return _UNDECODED_BYTE.sub(lambda byte: f"\\x{ord(byte[0]) - 0xDC00:02x}", value)


class JsonLines:
    header = b""
    cell = staticmethod(valid_text)
    _START = b'{"path": '

    def __init__(self, policy: Policy) -> None:
        self._columns = columns_of(policy)

    def line(self, row: Row) -> bytes:
        """Encode one row as a line of JSON."""
        return json.dumps({column: self.cell(value) for column, value in row.items()}).encode() + b"\n"

    def rows(self, file: BinaryIO) -> Iterator[tuple[dict[str, Any], int]]:
        """Parse each complete line, and yield the row and the offset of its end."""
        while line := file.readline(_MAX_ROW_BYTES):
            if not self._START.startswith(line[: len(self._START)]) or len(line) == _MAX_ROW_BYTES:
                raise ValueError("not a row")
            if line.endswith(b"\n"):
                row = json.loads(line)
                if tuple(row) != self._columns:
                    raise ValueError("other columns")
                yield row, file.tell()


def csv_cell(value: Any) -> Any:
    """Convert a value to CSV text, escaping control codes and spreadsheet formulas."""
    if not isinstance(value := as_cell(value), str):
        return value
    return spreadsheet_text(_CONTROL_CODE.sub(lambda code: escape_controls(code[0]), valid_text(value)))


class Csv:
    cell = staticmethod(csv_cell)

    def __init__(self, policy: Policy) -> None:
        self._columns = columns_of(policy)
        self.header = ",".join(self._columns).encode() + b"\r\n"

    def line(self, row: Row) -> bytes:
        """Encode one row as a CSV record."""
        text = io.StringIO()
        csv.writer(text).writerow(map(self.cell, row.values()))
        return text.getvalue().encode()

    def rows(self, file: BinaryIO) -> Iterator[tuple[dict[str, Any], int]]:
        """Parse each complete CSV record, and yield the row and the offset of its end."""
        if not self.header.startswith(file.read(len(self.header))):
            raise ValueError("another header")
        record, quotes = bytearray(), 0
        while line := file.readline(_MAX_ROW_BYTES):
            record += line
            quotes += line.count(b'"')
            if len(record) >= _MAX_ROW_BYTES:
                raise ValueError("not a row")
            # A line break between quotation marks is part of a cell.
            if line.endswith(b"\n") and quotes % 2 == 0:
                cells = next(csv.reader(io.StringIO(record.decode(), newline="")))
                yield dict(zip(self._columns, cells, strict=True)), file.tell()
                record.clear()


class Table:
    """A table for the terminal. Columns of any width come last, so rows need not wait for each other."""

    def __init__(self, policy: Policy) -> None:
        self._cleared, self._width = policy.negative, max(map(len, policy.verdicts))
        self.header = f"score   {'verdict':{self._width}}  path  text\n".encode()

    def line(self, row: Row) -> bytes:
        """Format one row as its score, verdict, path, caption and reason, or as its error."""
        score = "" if row["score"] is None else f"{row['score']:.4f}"
        if row["error"]:
            notes: list[str | None] = [row["error"]]
        else:
            caption = f'"{row["text"]}"' if row["text"] else "(no text)"
            is_notable = row["verdict"] != self._cleared or NO_OPINION in str(row["reason"])
            notes = [row["path"], caption, *([row["reason"]] if is_notable else [])]
            if opinion := row["opinion"]:
                notes.append("[{model} says {chance}%: {reason}]".format_map(opinion))
        shown = "  ".join(escape_controls(valid_text(note)) for note in notes)
        return f"{score:6}  {row['verdict'] or 'failed':{self._width}}  {shown}\n".encode()


# These can be read back. Their `rows` raises ValueError at anything that `line` did not write.
ResumableFormat = JsonLines | Csv
Format = ResumableFormat | Table
LINE_FORMATS: dict[str, type[Format]] = {"table": Table, "jsonl": JsonLines, "csv": Csv}


def _parquet_schema(policy: Policy) -> "pa.Schema":
    import pyarrow as pa

    lists = {detail.id: pa.list_(pa.string()) for detail in policy.details if detail.many}
    known = pa.struct({"id": pa.string(), "label": pa.string()})
    opinion = pa.struct({"model": pa.string(), "chance": pa.int64(), "reason": pa.string()})
    types = {"score": pa.float64(), "known": known, "opinion": opinion, **lists}
    fields = [(column, types.get(column, pa.string())) for column in columns_of(policy)]
    return pa.schema(fields, metadata={"meme_models_format_version": str(FORMAT_VERSION)})


def jsonl_to_parquet(jsonl: Path, parquet: Path, policy: Policy) -> None:
    """Convert a finished run's rows. They gather as JSONL because Parquet cannot be appended to."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = _parquet_schema(policy)
    with jsonl.open("rb") as source, atomic_write(parquet) as out, pq.ParquetWriter(out, schema) as writer:
        for rows in batches((row for row, _ in JsonLines(policy).rows(source)), _ROW_GROUP_SIZE):
            writer.write_table(pa.Table.from_pylist(rows, schema))


def parquet_to_jsonl(parquet: Path, jsonl: Path, policy: Policy) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with parquet.open("rb") as source, pq.ParquetFile(source) as table, atomic_write(jsonl) as out:
            if not table.schema_arrow.equals(_parquet_schema(policy)):
                raise pa.ArrowInvalid("other columns")
            for group in table.iter_batches(_ROW_GROUP_SIZE):
                out.writelines(map(JsonLines(policy).line, group.to_pylist()))
    except pa.ArrowException:
        raise UsageError(f"{parquet} cannot be resumed: it is not Parquet that `score` wrote.") from None
