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
from meme_models.datasets.file_names import path_in
from meme_models.datasets.harm_names import ATTACK_NAMES
from meme_models.datasets.labels import MEANINGS, LabelOptions, are_class_names, known_label, normalise_label
from meme_models.sources.kinds import PICTURE

_MARKS = {name: (name,) for name in ("annotation_id", "annotator", "lead_time")}
_KINDS_OF_ANSWER = ("choices", "taxonomy", "text", "rating", "number")


def is_export(path: Path) -> bool:
    try:
        first = next(read_lines(path, _MARKS), None)
    except NoHeader:
        return False
    return first is not None and (
        _is_task(first) or len(find_columns(list(first.cells), _MARKS)) == len(_MARKS)
    )


def read_labels(
    path: Path, spellings: Columns, optional: Collection[str], options: LabelOptions
) -> list[Record]:
    """As `read_records`, for a table of labels that may be an export.

    The first of the `spellings` names what is labelled, and they include `label` and `worker`.
    """
    if not is_export(path):
        return read_records(path, spellings, optional)
    lines, questions = list(read_lines(path, _MARKS)), None
    try:
        if _is_task(lines[0]):
            lines, questions = _annotations(path, lines)
        lines = [Line(where, {key: _plain(row[key]) for key in row}) for where, row in _oldest_first(lines)]
    except (AttributeError, KeyError, TypeError, RecursionError) as error:
        raise UnreadableTable(f"{path}: its annotations are not as Label Studio writes them") from error
    spellings = _own_spellings(path, lines, questions, spellings, options)
    records = pick_columns(path, lines, spellings, (*optional, "worker"))
    _settle_choices(path, records, options)
    return records


def _is_task(line: Line) -> bool:
    return isinstance(line.cells.get("data"), dict) and bool({"annotations", "completions"} & set(line.cells))


def _annotations(path: Path, tasks: list[Line]) -> tuple[list[Line], set[str]]:
    """The rows that JSON-MIN would have, and the names of the questions. Every task gets at least one row."""
    answered: list[tuple[str, Any, dict[str, Any]]] = []
    questions: set[str] = set()
    cancelled = predictions = 0
    task: Any
    for where, task in tasks:
        made = task.get("annotations") or task.get("completions") or []
        kept = [one for one in made if not one.get("was_cancelled") and not one.get("skipped")]
        cancelled += len(made) - len(kept)
        predictions += len(task.get("predictions") or ())
        for one in sorted(kept, key=_created) or [{}]:
            answers = defaultdict(list)
            for result in one.get("result") or ():
                if result.get("from_name"):
                    answers[result["from_name"]].append(result["value"])
            questions.update(answers)
            who = one.get("completed_by")
            who = who.get("email") or who.get("id") if isinstance(who, dict) else who
            answered.append((where, task, {**answers, "annotator": who}))
    if cancelled or predictions:
        say(f"{path}: {cancelled} cancelled annotations and {predictions} predictions are not read.")
    lines = [
        Line(where, {"id": task.get("id"), **task["data"], **dict.fromkeys(sorted(questions)), **answers})
        for where, task, answers in answered
    ]
    return lines, questions


def _oldest_first(lines: list[Line]) -> Iterator[Line]:
    """Within each task. Label Studio lists the newest first, but a person's last row is what counts."""
    tasks = defaultdict(list)
    for line in lines:
        tasks[_cell(line.cells, "id")].append(line)
    for of_task in tasks.values():
        yield from sorted(of_task, key=lambda line: _created(line.cells))


def _created(annotation: Row) -> str:
    return _cell(annotation, "createdat")


def _cell(row: Row, name: str) -> str:
    return next((str(row[heading] or "") for heading in row if normalise_heading(heading) == name), "")


def _plain(cell: object) -> object:
    """One answer as itself, and several as a list."""
    if isinstance(cell, str) and cell.startswith(('{"', '[{"')):
        with suppress(ValueError):
            cell = json.loads(cell)
    answers = list(_answers(cell))
    return answers if len(answers) > 1 else next(iter(answers), None)


def _answers(value: object) -> Iterator[object]:
    if isinstance(value, dict):
        value = [value[kind] for kind in _KINDS_OF_ANSWER if kind in value]
    if isinstance(value, list):
        for item in value:
            yield from _answers(item)
    elif value is not None:
        yield value


def _own_spellings(
    path: Path, lines: list[Line], questions: set[str] | None, spellings: Columns, options: LabelOptions
) -> Columns:
    """Find the pictures and the labels by what the columns hold. Only JSON says which are `questions`."""
    columns: dict[str, set[str]] = defaultdict(set)
    for line in lines:
        for heading, cell in line.cells.items():
            columns[heading].update(map(str, _answers(cell)))
    subject = next(iter(spellings))
    pictures = [name for name, cells in columns.items() if any(PICTURE.names(path_in(one)) for one in cells)]
    usual = [
        name for name in spellings[subject] if normalise_heading(name) in map(normalise_heading, pictures)
    ]
    own = {**spellings, subject: (*usual, *pictures, *spellings[subject], *["id"] * (subject == "task"))}
    if not options.voter_column:
        own["worker"] = ("annotator",)
    if options.label_column:
        return own
    others = {normalise_heading(word) for name, words in own.items() if name != "label" for word in words}
    about_hate = [
        name
        for name, cells in columns.items()
        if normalise_heading(name) not in others
        and (questions is None or name in questions)
        and (
            find_columns([name], {"label": own["label"]})
            or any(are_class_names([one], options) for one in cells)
        )
    ]
    if len(about_hate) > 1:
        raise UsageError(
            f"{path}: the labels may be in any of {', '.join(about_hate)}. Choose with --label-column."
        )
    return own | {"label": about_hate or own["label"]}


def _settle_choices(path: Path, records: list[Record], options: LabelOptions) -> None:
    """Where several choices were ticked, one is the label, and the rest may be targets and attacks."""
    contradictions = unused = 0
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
        elif "targets" in cells:
            cells["label"] = next(iter(labels.values()), choices[0])
            attacks = [choice for choice in rest if ATTACK_NAMES.read(choice).names]
            cells["attacks"] = [cells["attacks"], attacks]
            cells["targets"] = [cells["targets"], [choice for choice in rest if choice not in attacks]]
        elif labels:
            (cells["label"],) = labels.values()
            unused += len(rest)
    if contradictions:
        say(f"{path}: {contradictions} annotations have choices that contradict each other, and no label.")
    if unused:
        say(f"{path}: {unused} choices that were ticked beside a label are not used.")


def _meaning(choice: object, options: LabelOptions) -> int | None:
    word = normalise_label(choice)
    return MEANINGS[options.meanings[word]] if word in options.meanings else known_label(word)
