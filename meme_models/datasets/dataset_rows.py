"""Labelled memes from Parquet files, Hub datasets and `datasets` objects."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from meme_models.common.errors import MemeModelsError
from meme_models.common.tables import Record, find_columns
from meme_models.common.terminal import say
from meme_models.datasets.labels import NO_LABEL
from meme_models.datasets.listing import UNSPLIT, Listing, label_spellings, parse_split
from meme_models.sources.files import read_bytes

_BATCH_ROWS = 256


def add_dataset(listing: Listing, needs_labels: bool, name: str, **options: str | None) -> None:
    """Load a Parquet file, a folder or a Hub dataset with `datasets`, and add its rows to the listing."""
    import datasets

    source = options.get("data_files") or name
    try:
        loaded = datasets.load_dataset(name, **options)
    except Exception as error:  # datasets, pyarrow and the Hub client each have their own types.
        raise MemeModelsError(f"Could not open the dataset {source}: {error}") from error
    add_splits(listing, needs_labels, source, loaded)


def add_splits(listing: Listing, needs_labels: bool, source: str, loaded: Mapping[str, Any]) -> None:
    """Add every row of a dataset's splits to the listing. Pictures are read later, on demand."""
    import datasets

    for split, rows in loaded.items():
        if not parse_split(split) and any(map(parse_split, loaded)):
            say(f"Not read: the split {split!r} of {source}, which is not train, validation or test.")
            continue
        pictures = [column for column, kind in rows.features.items() if isinstance(kind, datasets.Image)]
        if not pictures:
            raise MemeModelsError(f"{source} needs an image column; it has {rows.column_names}.")
        stored = rows.select_columns(pictures[0]).cast_column(pictures[0], datasets.Image(decode=False))
        # The table itself has the rows as they were before any shuffle or filter.
        tables = stored.with_format("arrow").iter(_BATCH_ROWS)
        files = [file for table in tables for file in table.column(0).flatten()[1].to_pylist()]
        default_split, part = (
            parse_split(split) or UNSPLIT,
            source if split == UNSPLIT else f"{source} {split}",
        )
        splits = _split_column(rows) if len(loaded) == 1 and default_split != "test" else None
        records = _records(listing, rows, {"picture": pictures[0]} | ({"split": "split"} if splits else {}))
        listing.check_columns(part, records, needs_labels)
        for index, record in enumerate(records):
            row = f"{part} {record.where}"
            content = partial(_read_picture, stored, index, row)
            listing.add_row(
                splits[index] if splits else default_split, part, record, row, content, files[index]
            )


def _split_column(rows: Any) -> list[str] | None:
    """Return each row's split from the `split` column, or None unless it names a split for every row."""
    named = [parse_split(cell) for cell in _cells(rows, "split")] if "split" in rows.column_names else [None]
    return None if None in named else list(map(str, named))


def _cells(rows: Any, heading: str) -> list[Any]:
    """Read a dataset's column as a list, with names in place of a `ClassLabel`'s numbers."""
    kind = rows.features[heading]
    names = dict(enumerate(getattr(getattr(kind, "feature", kind), "names", ())))
    if not names:
        return list(rows[heading])
    return [[*map(names.get, cell)] if isinstance(cell, list) else names.get(cell) for cell in rows[heading]]


def _records(listing: Listing, rows: Any, other_columns: Mapping[str, str]) -> list[Record]:
    """Read a dataset's label, caption, targets and attacks as table records."""
    headings = rows.column_names
    found = {
        name: headings[index]
        for name, index in find_columns(headings, label_spellings(listing.options)).items()
    }
    columns = {name: _cells(rows, heading) for name, heading in found.items()}
    if "label" in columns:
        blank = (None, "") if str(NO_LABEL) in listing.options.meanings else (None, "", NO_LABEL)
        columns["label"] = [None if cell in blank else cell for cell in columns["label"]]
    found |= other_columns
    return [
        Record(f"row {index}", {name: cells[index] for name, cells in columns.items()}, found, headings)
        for index in range(len(rows))
    ]


def _read_picture(pictures: Any, index: int, name: str) -> bytes:
    """Read the bytes of one row's picture, which the dataset holds or points to."""
    (stored,) = pictures[index].values()
    return read_bytes(stored["bytes"] or stored["path"] or b"" if stored else b"", name)
