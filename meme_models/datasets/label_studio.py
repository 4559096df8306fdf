"""Label Studio's exports, read as a table with a row for each annotation.

Its CSV, TSV and JSON-MIN are such tables already, but each project names its own columns. Its JSON holds
tasks, each with `data`, `annotations` and `predictions`.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from meme_models.common.errors import UsageError
from meme_models.common.tables import (
    Columns,
    Line,
    NoHeader,
    Record,
    Row,
    UnreadableTable,
    find_columns,
    normalise_heading,
    pick_columns,
    read_lines,
    read_records,
)
from meme_models.common.terminal import say
from meme_models.datasets.details import DetailReader
from meme_models.datasets.file_names import path_in
from meme_models.datasets.labels import LabelOptions, are_class_names, normalise_label
from meme_models.sources.kinds import PICTURE

_EXPORT_COLUMNS = {name: (name,) for name in ("annotation_id", "annotator", "lead_time")}
_KINDS_OF_ANSWER = ("choices", "taxonomy", "text", "rating", "number")


def is_export(path: Path) -> bool:
    """Check from its first row whether a table is a Label Studio export."""
    try:
        first = next(read_lines(path, _EXPORT_COLUMNS))
    except (NoHeader, StopIteration):
        return False
    return _is_task(first) or len(find_columns(list(first.cells), _EXPORT_COLUMNS)) == len(_EXPORT_COLUMNS)


def read_labels(
    path: Path, spellings: Columns, optional: Collection[str], options: LabelOptions
) -> list[Record]:
    """Read the wanted columns of a table of labels, which may be a Label Studio export.

    The first of the `spellings` names what is labelled, and they include `label` and `worker`.
    """
    if not is_export(path):
        return read_records(path, spellings, optional)
    lines, questions = list(read_lines(path, _EXPORT_COLUMNS)), None
    try:
        if _is_task(lines[0]):
            lines, questions = _flatten_tasks(path, lines)
        lines = [
            Line(where, {key: _simplify_cell(row[key]) for key in row}) for where, row in _oldest_first(lines)
        ]
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise UnreadableTable(f"{path}: its annotations are not as Label Studio writes them") from error
    spellings = _detect_columns(path, lines, questions, spellings, options)
    records = pick_columns(path, lines, spellings, (*optional, "worker"))
    _resolve_choices(path, records, options)
    return records


def _is_task(line: Line) -> bool:
    """Check whether a JSON object is a Label Studio task, with data and annotations."""
    return isinstance(line.cells.get("data"), dict) and bool({"annotations", "completions"} & set(line.cells))


def _flatten_tasks(path: Path, tasks: list[Line]) -> tuple[list[Line], set[str]]:
    """Flatten JSON tasks into a row for each annotation, and return those with the questions' names.

    Cancelled annotations and predictions are left out. Every task gets at least one row.
    """
    answered: list[tuple[str, Any, dict[str, Any]]] = []
    questions: set[str] = set()
    cancelled = predictions = 0
    task: Any
    for where, task in tasks:
        annotations = task.get("annotations") or task.get("completions") or []
        kept = [one for one in annotations if not one.get("was_cancelled") and not one.get("skipped")]
        cancelled += len(annotations) - len(kept)
        predictions += len(task.get("predictions") or ())
        for annotation in sorted(kept, key=_created_at) or [{}]:
            answers = defaultdict(list)
            for result in annotation.get("result") or ():
                if result.get("from_name"):
                    answers[result["from_name"]].append(result["value"])
            questions.update(answers)
            annotator = annotation.get("completed_by")
            if isinstance(annotator, dict):
                annotator = annotator.get("email") or annotator.get("id")
            answered.append((where, task, {**answers, "annotator": annotator}))
    if cancelled or predictions:
        say(f"{path}: {cancelled} cancelled annotations and {predictions} predictions are not read.")
    lines = [
        Line(where, {"id": task.get("id"), **task["data"], **dict.fromkeys(sorted(questions)), **answers})
        for where, task, answers in answered
    ]
    return lines, questions


def _oldest_first(lines: list[Line]) -> Iterator[Line]:
    """Sort each task's rows oldest first, so that a person's newest annotation is the one that counts."""
    tasks = defaultdict(list)
    for line in lines:
        tasks[_cell(line.cells, "id")].append(line)
    for of_task in tasks.values():
        yield from sorted(of_task, key=lambda line: _created_at(line.cells))


def _created_at(annotation: Row) -> str:
    return _cell(annotation, "createdat")


def _cell(row: Row, name: str) -> str:
    """Get a row's cell as text by its normalised heading, or "" if it has none."""
    return next((str(row[heading] or "") for heading in row if normalise_heading(heading) == name), "")


def _simplify_cell(cell: object) -> object:
    """Unwrap a cell's nested JSON into its one answer, a list of several, or None."""
    if isinstance(cell, str) and cell.startswith(('{"', '[{"')):
        with suppress(ValueError):
            cell = json.loads(cell)
    answers = list(_answers(cell))
    return answers if len(answers) > 1 else next(iter(answers), None)


def _answers(value: object) -> Iterator[object]:
    """Yield the plain values inside Label Studio's nested results."""
    if isinstance(value, dict):
        value = [value[kind] for kind in _KINDS_OF_ANSWER if kind in value]
    if isinstance(value, list):
        for item in value:
            yield from _answers(item)
    elif value is not None:
        yield value


def _detect_columns(
    path: Path, lines: list[Line], questions: set[str] | None, spellings: Columns, options: LabelOptions
) -> Columns:
    """Find an export's picture, label and voter columns by what they hold, and add them to `spellings`.

    Only JSON says which columns are `questions`. Several possible label columns are an error.
    """
    columns: dict[str, set[str]] = defaultdict(set)
    for line in lines:
        for heading, cell in line.cells.items():
            columns[heading].update(map(str, _answers(cell)))
    subject = next(iter(spellings))
    pictures = [name for name in columns if any(PICTURE.names(path_in(cell)) for cell in columns[name])]
    plain_pictures = set(map(normalise_heading, pictures))
    usual = [name for name in spellings[subject] if normalise_heading(name) in plain_pictures]
    detected = {**spellings, subject: (*usual, *pictures, *spellings[subject], *["id"] * (subject == "task"))}
    if not options.voter_column:
        detected["worker"] = ("annotator",)
    if options.label_column:
        return detected
    others = {normalise_heading(word) for name in detected.keys() - {"label"} for word in detected[name]}
    candidates = [
        name
        for name, cells in columns.items()
        if normalise_heading(name) not in others
        and (questions is None or name in questions)
        and (
            find_columns([name], {"label": detected["label"]})
            or any(are_class_names([cell], options) for cell in cells)
        )
    ]
    if len(candidates) > 1:
        raise UsageError(
            f"{path}: the labels may be in any of {', '.join(candidates)}. Choose with --label-column."
        )
    return detected | {"label": candidates or detected["label"]}


def _resolve_choices(path: Path, records: list[Record], options: LabelOptions) -> None:
    """Reduce several ticked choices to one label, in place. The rest may be the choices of details."""
    contradictions = unused = 0
    reader = DetailReader(options.policy, options.policy.predicted_details)
    for _, cells, *_ in records:
        if isinstance(typed := cells.get("text"), list):
            cells["text"] = " ".join(map(str, typed))
        if not isinstance(choices := cells["label"], list):
            continue
        meanings = {choice: _meaning(choice, options) for choice in choices}
        labels = {meaning: choice for choice, meaning in meanings.items() if meaning is not None}
        rest = [choice for choice, meaning in meanings.items() if meaning is None]
        if len(labels) > 1:
            cells["label"] = None
            contradictions += 1
        elif details := [detail for detail in reader.details if detail.id in cells]:
            cells["label"] = next(iter(labels.values()), choices[0])
            for choice in rest:
                # The first detail takes what is no other's, and reports it if it is not its own either.
                owner = next((one for one in details[1:] if reader.parse(one, choice).names), details[0])
                cells[owner.id] = [cells[owner.id], choice]
        elif labels:
            (cells["label"],) = labels.values()
            unused += len(rest)
    if contradictions:
        say(f"{path}: {contradictions} annotations have choices that contradict each other, and no label.")
    if unused:
        say(f"{path}: {unused} choices that were ticked beside a label are not used.")


def _meaning(choice: object, options: LabelOptions) -> int | None:
    """Return the label that a choice stands for, by `--map` or by its plain meaning, or else None."""
    word = normalise_label(choice)
    return options.mapped.get(word, options.known_label(word))
