"""Anyone's votes, from a table of task, worker and label."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import NamedTuple

from meme_models.common.errors import MemeModelsError
from meme_models.common.tables import Columns, NoHeader, Record, normalise_heading, report_unused_columns
from meme_models.common.terminal import say
from meme_models.datasets.details import DetailReader
from meme_models.datasets.label_studio import read_labels
from meme_models.datasets.labels import (
    FILE_COLUMNS,
    INVISIBLE,
    NO_LABEL,
    NO_OPTIONS,
    WHOLE_NUMBER,
    LabelOptions,
    normalise_id,
    normalise_label,
    normalise_voter,
    voter_columns,
)
from meme_models.labelling.consensus.agreement import Agreement, agreement_on, agreement_on_details
from meme_models.labelling.vocabulary import SKIP

_FILE = ("file_name", "file", "image", "img", "picture", *FILE_COLUMNS)
_TASK = ("task", "task_id", "meme", "item", "item_id")
# In a table of posts, these are the people who posted.
_USER = ("user", "user_id", "user_name")
_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+[1-9]\d")


class TableVote(NamedTuple):
    """A voter's last vote on a task, and the `row` that gave it."""

    task: Hashable
    voter: str
    label: Hashable
    row: Record


# The second has each way in which a voter's name was typed.
VotesAndSpellings = tuple[list[TableVote], dict[str, list[str]]]


def read_votes(
    path: Path, options: LabelOptions = NO_OPTIONS, details: Columns | None = None
) -> list[TableVote]:
    """Read each worker's last vote on each task from a table, and report what is left out.

    "Not hateful." and not_hateful are one label, as 1 and true are, spelt as at first. A label that is no
    class still replaces the worker's earlier vote. `details` are further columns to read.
    """
    return _merge_spellings(_read_records(path, options, _TASK + _FILE, details or {}), options)[0]


def read_votes_on_memes(path: Path, options: LabelOptions, details: Columns) -> VotesAndSpellings:
    """Read a table of votes to import, with its rows' `details` and `user`, if it has them.

    Unlike in `read_votes`, a file's name outranks a task's number.
    """
    records = _read_records(path, options, ("meme", *_FILE, *_TASK), {**details, "user": ("user",)})
    return _merge_spellings(records, options)


def _merge_spellings(records: list[Record], options: LabelOptions) -> VotesAndSpellings:
    """Turn rows into votes, merging the spellings of a task, voter or label, and report what is left out."""
    tasks: dict[str, Hashable] = {}
    written: dict[str, Hashable] = {}
    spellings: dict[str, list[str]] = defaultdict(list)
    latest: dict[tuple[Hashable, str], tuple[str, Record]] = {}
    replaced = 0
    for record in records:
        cells = record.cells
        task = tasks.setdefault(normalise_id(INVISIBLE.sub("", str(cells["task"]))), cells["task"])
        if cells["worker"] is None and cells["label"] is None:  # Nobody has come to this task yet.
            continue
        label: Hashable = "" if cells["label"] is None else cells["label"]
        if (mapped := options.mapped.get(normalise_label(label))) is not None:
            label = SKIP if mapped == NO_LABEL else options.policy.classes[mapped]
        if whole := WHOLE_NUMBER.fullmatch(normalise_id(label)):
            label = int(whole[1])
        written.setdefault(word := normalise_label(label), label)
        if (name := normalise_id(cells["worker"])) not in spellings[voter := normalise_voter(name)]:
            spellings[voter].append(name)
        replaced += (task, voter) in latest
        latest[task, voter] = word, record
    classes = _class_labels(written, options)
    votes = [TableVote(*key, classes[word], row) for key, (word, row) in latest.items() if word in classes]
    if merged := [" = ".join(names) for names in spellings.values() if len(names) > 1]:
        say(f"Names that differ only in letter case or spacing are one voter: {_first_few(merged)}")
    if replaced:
        say(f"{replaced} votes were replaced by the same voter's later vote on the same task.")
    if unused := Counter(str(written[word]) for word, _ in latest.values() if word not in classes):
        counts = ", ".join(f"{count} {label or 'empty'!r}" for label, count in unused.most_common())
        hint = "" if unused.keys() <= {"", SKIP} else " If one is a class, say which with --map."
        say(f"Left out votes that are no class: {counts}.{hint}")
    voted = {vote.task for vote in votes}
    if empty := [task for task in tasks.values() if task not in voted]:
        names = _first_few(empty)
        say(f"{len(empty)} of {len(tasks)} tasks have no vote for a class, and get no label: {names}")
    return votes, spellings


def _read_records(
    path: Path, options: LabelOptions, task_columns: tuple[str, ...], more: Columns
) -> list[Record]:
    """Read a vote table's rows, and refuse one with missing columns or unusable cells."""
    labels = options.label_columns("vote", "answer", "class", "labels", "choice")
    spellings = {"task": task_columns, "worker": voter_columns(options, *_USER), "label": labels, **more}
    try:
        records = read_labels(path, spellings, ["label", *more], options)
    except NoHeader as error:
        hint = " If another holds the voters, name it with --voter-column." * ("worker" in error.missing)
        raise NoHeader(f"{error}.{hint}", error.missing) from None
    report_unused_columns(str(path), records, unread=["user"])
    if records and all(record.cells["label"] is None for record in records):
        raise MemeModelsError(
            f"{path} has no labels. Put them in a column named {labels[0]}, or use --label-column."
        )
    voters = records[0].found.get("worker", "") if records else ""
    if normalise_heading(voters) in map(normalise_heading, _USER) and not options.voter_column:
        say(f"{path}: the column {voters!r} is taken for the voters. If it is not, use --voter-column.")
    for where, cells, *_ in records:
        for column in ("task", "worker", "label"):
            if isinstance(value := cells[column], list | dict):
                raise MemeModelsError(f"{path}: the {column} in {where} is not one word or number")
            if isinstance(value, str) and _ROUNDED.fullmatch(value):
                raise MemeModelsError(
                    f"{path}: the {column} in {where}, {value}, is a long number that a spreadsheet has "
                    "rounded, so different ones may now look alike. Save that column as text."
                )
    return records


def _class_labels(written: dict[str, Hashable], options: LabelOptions) -> dict[str, Hashable]:
    """Map each normalised label to its class, without abstentions. Synonyms for an answer are merged."""
    classes = {word: label for word, label in written.items() if not options.is_abstention(word)}
    # With no policy named, the votes may be on anything, and "normal" may be a class of its own.
    are_ours = options.is_policy_named or all(word in ("0", "1") or "hate" in word for word in classes)
    if not are_ours or None in map(options.known_label, classes):
        return classes
    first: dict[int | None, Hashable] = {}
    return {word: first.setdefault(options.known_label(word), label) for word, label in classes.items()}


def _first_few(names: Iterable[Hashable]) -> str:
    """Join the first five names for a message, with an ellipsis if there are more."""
    listed = list(map(str, names))
    return ", ".join(listed[:5]) + (", ..." if len(listed) > 5 else ".")


def agreement_in(votes: list[TableVote], options: LabelOptions, details: DetailReader) -> list[Agreement]:
    """Measure a table's agreement on its label, and on each of the policy's details that it answers."""
    tasks: dict[Hashable, list[TableVote]] = defaultdict(list)
    for vote in votes:
        tasks[vote.task].append(vote)
    question = options.policy.question if options.is_policy_named else "The label"
    on_label = agreement_on(question, ([[vote.label] for vote in some] for some in tasks.values()))
    answers = [
        [details.read(one.row.cells) for one in some if options.known_label(normalise_label(one.label)) != 0]
        for some in tasks.values()
    ]
    details.report()
    return [on_label, *(one for one in agreement_on_details(options.policy, answers) if one["memes"])]
