"""Write each meme's prediction to a new file."""

import csv
import io
import json
from pathlib import Path
from typing import TYPE_CHECKING

from meme_models.batch.formats import csv_cell, valid_text
from meme_models.common.errors import UsageError
from meme_models.common.whole_files import atomic_write

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".csv", ".jsonl")


def check_predictions_file(file: Path, data: str) -> None:
    """Refuse a `--predictions` path that has a wrong suffix, exists already, or lies inside the set.

    Even earlier predictions are kept, since people correct the labels in them.
    """
    if file.suffix.lower() not in SUFFIXES:
        raise UsageError(f"Give --predictions a name that ends with {' or '.join(SUFFIXES)}.")
    _refuse_if_exists(file)
    if not file.parent.is_dir():
        raise UsageError(f"There is no folder {file.parent} for the predictions.")
    if Path(data).is_dir() and file.resolve().is_relative_to(Path(data).resolve()):
        raise UsageError(f"Put {file.name} outside {data}, where it could be taken for the set's labels.")


def write_predictions(predictions: "pd.DataFrame", file: Path) -> None:
    """Write the predictions to a new CSV or JSONL file, whole or not at all."""
    rows, text = predictions.to_dict("records"), io.StringIO()
    if file.suffix.lower() == ".csv":
        csv.writer(text).writerows([predictions.columns, *(map(csv_cell, row.values()) for row in rows)])
    else:
        text.writelines(json.dumps({key: valid_text(row[key]) for key in row}) + "\n" for row in rows)
    _refuse_if_exists(file)
    with atomic_write(file) as opened:
        opened.write(text.getvalue().encode(errors="replace"))


def _refuse_if_exists(file: Path) -> None:
    if file.exists() or file.is_symlink():
        raise UsageError(f"{file} exists already. Choose another name for --predictions.")
