"""Anyone's predictions, from a table of file and score, matched to a labelled set's memes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from meme_models.common.errors import MemeModelsError
from meme_models.common.tables import Record, read_records
from meme_models.datasets.examples import Example
from meme_models.datasets.file_names import FileNames
from meme_models.datasets.labels import FILE_COLUMNS, normalise_id

_COLUMNS = {
    "file": ("file", *FILE_COLUMNS, "meme", "id"),
    "score": ("score", "proba", "probability", "prob", "logit", "prediction"),
}


@dataclass(frozen=True)
class OutsideScores:
    """A table's rows that have a score. A higher score stands for the positive answer, on any scale."""

    path: Path
    rows: list[tuple[Record, float]]

    @classmethod
    def read(cls, path: Path) -> "OutsideScores":
        """Read the table. A row with no score, as `score` writes for a file that failed, is left out."""
        records = read_records(path, _COLUMNS, optional=["score"])
        rows = [(record, _number(path, record)) for record in records if record.cells["score"] is not None]
        if not rows:
            raise MemeModelsError(f"{path} has no scores. Put them in a column named score.")
        return cls(path, rows)

    def of(self, examples: Sequence[Example]) -> np.ndarray:
        """Give each example's score, or NaN if it has none. Refuse a name or a score that is ambiguous."""
        index = FileNames((name, str(at)) for at, example in enumerate(examples) for name in _names(example))
        matches = index.match(normalise_id(record.cells["file"]) for record, _ in self.rows)
        found: dict[int, tuple[Record, float]] = {}
        for record, score in self.rows:
            name = normalise_id(record.cells["file"])
            if len(files := matches[name].files) > 1:
                raise MemeModelsError(
                    f"{self.path}, {record.where}: {name} names {len(files)} memes. Put its folder before it."
                )
            for at in map(int, files):
                earlier, first = found.setdefault(at, (record, score))
                if first != score:
                    raise MemeModelsError(
                        f"{self.path}: {earlier.where} and {record.where} give one meme two scores."
                        " If they are two files, put its folder before each."
                    )
        if not found:
            raise MemeModelsError(
                f"{self.path} has a score for none of these memes. It names {self.rows[0][0].cells['file']}, "
                f"where the set has {examples[0].file_name or examples[0].name}."
            )
        return np.array([found[at][1] if at in found else np.nan for at in range(len(examples))])


def _names(example: Example) -> list[str]:
    """List what a table may call an example. A whole path tells it from a namesake in another split."""
    if example.file_name and Path(example.name).as_posix().endswith(example.file_name):
        return [str(Path(example.name).absolute())]
    return [example.name, example.file_name or ""]


def _number(path: Path, record: Record) -> float:
    """Parse a row's score, which may have a decimal comma or be a percentage."""
    text = str(record.cells["score"]).replace("\N{MINUS SIGN}", "-").removeprefix("'")
    try:
        score = float(text.removesuffix("%").replace(",", ".")) / (100 if text.endswith("%") else 1)
    except ValueError:
        score = math.nan
    if not math.isfinite(score):
        raise MemeModelsError(f"{path}, {record.where}: the score {text[:40]!r} is not a number.")
    return score
