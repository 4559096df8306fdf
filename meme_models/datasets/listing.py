"""Collect a set's rows as examples, from tables and from `datasets` objects, and settle repeats and votes."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.common.tables import Columns, Record, find_columns, normalise_heading, report_unused_columns
from meme_models.common.terminal import say
from meme_models.datasets.details import DetailReader
from meme_models.datasets.examples import Example
from meme_models.datasets.hate_words import targets_as_written
from meme_models.datasets.labels import (
    NO_LABEL,
    LabelOptions,
    normalise_label,
    normalise_voter,
    parse_label,
)
from meme_models.policies.policy import names_in
from meme_models.sources.files import read_bytes

UNSPLIT = "all"
BySplit = dict[str, list[Example]]

_SPLIT_NAMES = {
    "train": r"train(ing)?",
    "validation": r"val(id(ation)?)?|dev(elopment)?",
    "test": r"test(ing)?|h[eo]ldout",
}
_FILLER = r"(\d|set|data|split|part|(un)?seen|labels?|memes?)*"
_BATCH_ROWS = 256


def parse_split(name: object) -> str | None:
    """Return the split that a name stands for, if any: `val_set` is validation, but `train_old` is none."""
    plain = normalise_heading(normalise_label(name))
    for split, names in _SPLIT_NAMES.items():
        if re.fullmatch(f"{_FILLER}({names}){_FILLER}", plain):
            return split
    return None


def label_spellings(options: LabelOptions) -> Columns:
    """List the headings that the label, caption and details columns may have."""
    text = options.text_columns("caption", "sentence", "text_transcription", "transcription", "ocr_text")
    details = DetailReader(options.policy, options.policy.predicted_details).columns
    return {"label": options.label_columns("labels", "class", "choice"), "text": text, **details}


class Listing:
    """Collects examples. A picture that is listed again counts once, and has no label if it is given two.

    Rows that say who gave the label are votes. Each person's last one counts, and the majority decides.
    """

    def __init__(self, options: LabelOptions) -> None:
        self.options = options
        self._splits: dict[str, dict[str, Example]] = defaultdict(dict)
        self._labels: dict[str, dict[int, str]] = defaultdict(dict)
        self._votes: dict[tuple[str, str], dict[str, tuple[Example, str]]] = defaultdict(dict)
        self._replaced_votes = 0
        self._abstentions: Counter[str] = Counter()
        self._details = DetailReader(options.policy, options.policy.predicted_details)

    def add(self, split: str, example: Example, where: str) -> None:
        """Add an example to a split, and record `where` its label came from."""
        listed = self._splits[split]
        if example.label != NO_LABEL:
            self._labels[example.name].setdefault(example.label, where)
        if example.name not in listed or listed[example.name].label == NO_LABEL:
            listed[example.name] = example

    def add_row(
        self, split: str, source: str, row: Record, name: str, content: Callable[[], bytes], file: str | None
    ) -> None:
        """Parse a table's row into an example and add it, as a vote if the row names its voter."""
        cells, label = row.cells, NO_LABEL
        where = f"{source}, {row.where}" + (f", at {file}" if file else "")
        voter = None if cells.get("worker") is None else normalise_voter(cells["worker"])
        if cells.get("label") is not None:
            word = normalise_label(cells["label"])
            if voter and self.options.is_abstention(word) and word not in self.options.meanings:
                self._abstentions[str(cells["label"])] += 1
            else:
                label = parse_label(cells["label"], where, self.options, row.found["label"])
        text = None if cells.get("text") is None else str(cells["text"])
        details = self._details.read(cells) if label == 1 else {}
        about = targets_as_written(cells.get("targets")) if self.options.policy.is_hate else ()
        example = Example(name, content, label, text, details, file, about)
        if voter:
            self._replaced_votes += voter in self._votes[split, name]
            self._votes[split, name][voter] = example, where
        self.add(split, replace(example, label=NO_LABEL) if voter else example, where)

    def check_columns(self, source: str, rows: Sequence[Record], needs_labels: bool) -> None:
        """Refuse a table whose label or caption column is missing or ambiguous, and report unused columns."""
        found = {name: heading for row in rows for name, heading in row.found.items()}
        headings = list(dict.fromkeys(heading for row in rows for heading in row.headings if heading))
        columns = f"Its columns are {', '.join(headings)}."
        if rows and self.options.text_column and "text" not in found:
            raise UsageError(f"{source} has no column {self.options.text_column!r}. {columns}")
        if rows and needs_labels and "label" not in found:
            raise MemeModelsError(
                f"{source} has no column {self.options.label_column or 'label'!r}. {columns} "
                "Name the one that holds the labels with --label-column."
            )
        mapped = [heading for heading in headings if normalise_heading(heading) in self.options.meanings]
        rivals = sorted({*mapped, found["label"]}) if "label" in found else []
        if len(rivals) > 1 and not self.options.label_column:
            raise UsageError(f"{source} has the columns {' and '.join(rivals)}. Choose with --label-column.")
        report_unused_columns(source, rows)

    def by_split(self) -> BySplit:
        """Count the votes and return the examples by split. A picture given both labels gets neither."""
        self._count_votes()
        positive = self.options.policy.positive
        for name, sources in self._labels.items():
            if len(sources) > 1:
                say(
                    f"{name} has two labels, and gets neither: "
                    f"{positive} in {sources[1]}; not in {sources[0]}."
                )
                for listed in self._splits.values():
                    if name in listed:
                        listed[name] = replace(listed[name], label=NO_LABEL)
        self._details.report()
        return {split: list(listed.values()) for split, listed in self._splits.items()}

    def _count_votes(self) -> None:
        """Give each voted meme its majority's label, or none for a tie, and report disagreements."""
        majorities = ties = 0
        for (split, _), votes in self._votes.items():
            sides = ([vote for vote in votes.values() if vote[0].label == label] for label in (0, 1))
            fewer, more = sorted(sides, key=len)
            if len(more) > len(fewer):
                agreed = _merge_votes([example for example, _ in more])
                self.add(split, replace(agreed, disputed=bool(fewer)), more[0][1])
            majorities += 0 < len(fewer) < len(more)
            ties += 0 < len(fewer) == len(more)
        if self._replaced_votes:
            say(f"{self._replaced_votes} labels were replaced by the same annotator's later one.")
        if self._abstentions:
            counts = ", ".join(f"{count} {label!r}" for label, count in self._abstentions.most_common())
            say(f"Left out answers that are no class: {counts}. If one is a class, say which with --map.")
        if majorities or ties:
            say(
                f"Annotators disagree on {majorities + ties} memes: {majorities} have a majority, "
                f"and {ties} are tied and get no label."
            )


def _merge_votes(votes: list[Example]) -> Example:
    """Merge votes for one label into one example, with the choices that half of them name."""

    def common_names(answers: list[tuple[str, ...]]) -> tuple[str, ...]:
        """Keep the names that at least half of the non-empty answers give."""
        counts = Counter(name for answer in answers for name in answer)
        return tuple(name for name, count in counts.items() if 2 * count >= sum(map(bool, answers)))

    ids = dict.fromkeys(id_ for vote in votes for id_ in vote.details)
    chosen = {id_: common_names([names_in(vote.details.get(id_)) for vote in votes]) for id_ in ids}
    return replace(
        votes[0],
        text=next((vote.text for vote in votes if vote.text), None),
        details={id_: names for id_, names in chosen.items() if names},
        about=common_names([vote.about for vote in votes]),
    )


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
        default_split, splits = parse_split(split) or UNSPLIT, []
        if len(loaded) == 1 and default_split != "test" and "split" in rows.column_names:
            splits = [parse_split(cell) for cell in _cells(rows, "split")]
        has_splits = bool(splits) and all(splits)
        used = {"picture": pictures[0]} | ({"split": "split"} if has_splits else {})
        records = _records(rows, listing.options, used)
        part = source if split == UNSPLIT else f"{source} {split}"
        listing.check_columns(part, records, needs_labels)
        for index, record in enumerate(records):
            name, named = f"{part} {record.where}", str(splits[index]) if has_splits else default_split
            content = partial(_read_picture, stored, index, name)
            listing.add_row(named, part, record, name, content, files[index])


def _records(rows: Any, options: LabelOptions, other_columns: Mapping[str, str]) -> list[Record]:
    """Read a dataset's label, caption and details as table records."""
    headings = rows.column_names
    found = {name: headings[at] for name, at in find_columns(headings, label_spellings(options)).items()}
    columns = {name: _cells(rows, heading) for name, heading in found.items()}
    if "label" in columns:
        blank = (None, "") if str(NO_LABEL) in options.meanings else (None, "", NO_LABEL)
        columns["label"] = [None if cell in blank else cell for cell in columns["label"]]
    found |= other_columns
    return [
        Record(f"row {index}", {name: cells[index] for name, cells in columns.items()}, found, headings)
        for index in range(len(rows))
    ]


def _cells(rows: Any, heading: str) -> list[Any]:
    """Read a dataset's column as a list, with names in place of a `ClassLabel`'s numbers."""
    kind = rows.features[heading]
    names = dict(enumerate(getattr(getattr(kind, "feature", kind), "names", ())))
    if not names:
        return list(rows[heading])
    return [[*map(names.get, cell)] if isinstance(cell, list) else names.get(cell) for cell in rows[heading]]


def _read_picture(pictures: Any, index: int, name: str) -> bytes:
    """Read the bytes of one row's picture, which the dataset holds or points to."""
    (stored,) = pictures[index].values()
    return read_bytes(stored["bytes"] or stored["path"] or b"" if stored else b"", name)
