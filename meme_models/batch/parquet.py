"""Parquet cannot be added to, so rows gather in a JSONL file that is converted at the end."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from meme_models.batch.formats import JsonLines
from meme_models.batch.record import FORMAT_VERSION
from meme_models.common.errors import UsageError
from meme_models.common.whole_files import atomic_write
from meme_models.runtime.threads import batches
from meme_models.scoring.rows import COLUMNS

_ROWS_A_GROUP = 10_000
_TYPES = {
    "score": pa.float64(),
    "targets": pa.list_(pa.string()),
    "attacks": pa.list_(pa.string()),
    "known": pa.struct({"id": pa.string(), "label": pa.string()}),
}
_SCHEMA = pa.schema(
    [(column, _TYPES.get(column, pa.string())) for column in COLUMNS],
    metadata={"meme_models_format_version": str(FORMAT_VERSION)},
)


def to_parquet(lines: Path, parquet: Path) -> None:
    with (
        lines.open("rb") as source,
        atomic_write(parquet) as target,
        pq.ParquetWriter(target, _SCHEMA) as writer,
    ):
        for rows in batches((row for row, _ in JsonLines().rows(source)), _ROWS_A_GROUP):
            writer.write_table(pa.Table.from_pylist(rows, _SCHEMA))


def from_parquet(parquet: Path, lines: Path) -> None:
    try:
        with parquet.open("rb") as source, pq.ParquetFile(source) as table, atomic_write(lines) as target:
            if not table.schema_arrow.equals(_SCHEMA):
                raise pa.ArrowInvalid("other columns")
            for group in table.iter_batches(_ROWS_A_GROUP):
                target.writelines(map(JsonLines().line, group.to_pylist()))
    except pa.ArrowException:
        raise UsageError(f"{parquet} cannot be resumed: it is not Parquet that `score` wrote.") from None
