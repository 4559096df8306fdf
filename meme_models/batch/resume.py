"""Resume an interrupted run: find the rows that it left, and check that this run's settings are the same."""

import csv
import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path, PurePath

from meme_models.batch.formats import FORMAT_VERSION, ResumableFormat
from meme_models.common.errors import UsageError
from meme_models.common.terminal import say
from meme_models.common.whole_files import atomic_write
from meme_models.reading.media.decode import decode
from meme_models.sources.files import Entry, UnreadableFile


@dataclass(frozen=True)
class EarlierRows:
    """The first `count` rows of `file`, which end at byte `length`. What follows was cut off."""

    file: Path
    format: ResumableFormat
    count: int
    failed: int
    length: int

    @classmethod
    def of(cls, file: Path, form: ResumableFormat, model: str) -> "EarlierRows":
        """Count an output file's complete and failed rows. Refuse a file of another model or program."""
        count = failed = length = 0
        with file.open("rb") as opened:
            try:
                for row, length in form.rows(opened):  # noqa: B007
                    if row["model"] != form.cell(model):
                        raise UsageError(f"{file} was scored by {row['model']}, so {model} cannot resume it.")
                    count += 1
                    failed += bool(row["error"])
            except (ValueError, RecursionError, csv.Error):
                raise UsageError(
                    f"{file} cannot be resumed: row {count + 1} is not what `score` writes in this format."
                ) from None
        return cls(file, form, count, failed, length)

    def drop_outdated_failures(self, entries: Iterable[Entry]) -> None:
        """Open each file that failed again, and remove its row from `file` unless it fails as before.

        This comes before any row is added, so that a kill at no point leaves a file with two rows.
        """
        say(f"Trying again what failed: {self.failed:,}.")
        if not (outdated := self._paths_with_changed_errors(entries)):
            return
        file = self.file.resolve()
        with atomic_write(file, file.stat().st_mode) as kept, file.open("rb") as rows, file.open("rb") as raw:
            kept.write(raw.read(len(self.format.header)))
            for row, end in self.format.rows(rows):
                line = raw.read(end - raw.tell())
                if row["path"] not in outdated:
                    kept.write(line)

    def _paths_with_changed_errors(self, entries: Iterable[Entry]) -> set[str]:
        """Retry the failed files, and return the paths that no longer fail in the same way."""
        before: dict[str, list[str]] = defaultdict(list)
        with self.file.open("rb") as opened:
            for row, _ in self.format.rows(opened):
                if row["error"]:
                    before[row["path"]].append(row["error"])
        now: dict[str, list[str]] = {}
        for entry in entries:
            # A folder or zip that would not open has a row under its own name.
            for parent in map(self.format.cell, map(str, PurePath(entry.name).parents)):
                if parent in before:
                    now.setdefault(parent, [])
            if (path := self.format.cell(entry.name)) in before:
                errors = now.setdefault(path, [])
                if error := _decode_error(entry):
                    errors.append(self.format.cell(str(error)))
        return {path for path, errors in now.items() if errors != before[path]}

    def remaining(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """Yield the entries that have no row yet, matched by name. The finished names are kept on disk."""
        with closing(sqlite3.connect("", check_same_thread=False)) as names, self.file.open("rb") as opened:
            names.execute("CREATE TABLE done (path TEXT PRIMARY KEY, times INTEGER) WITHOUT ROWID")
            names.executemany(
                "INSERT INTO done VALUES (?, 1) ON CONFLICT (path) DO UPDATE SET times = times + 1",
                ((row["path"],) for row, _ in islice(self.format.rows(opened), self.count)),
            )
            mark_done = "UPDATE done SET times = times - 1 WHERE path = ? AND times > 0"
            for entry in entries:
                if not names.execute(mark_done, (self.format.cell(entry.name),)).rowcount:
                    yield entry


def _decode_error(entry: Entry) -> UnreadableFile | None:
    """Try to read and decode an entry, and return its error, or None if it works."""
    if isinstance(content := entry.content(), UnreadableFile):
        return content
    try:
        decode(content, entry.name)
    except UnreadableFile as error:
        return error
    return None


@dataclass(frozen=True)
class RunRecord:
    """A run's inputs, kept beside its output. `options` holds each option that changes a row."""

    paths: list[str]
    options: dict[str, object]
    model_fingerprint: str
    format_version: int = FORMAT_VERSION

    def save(self, file: Path) -> None:
        """Write the record to a file as JSON."""
        with atomic_write(file) as opened:
            opened.write(json.dumps(asdict(self)).encode())

    def check_continues(self, file: Path, output: Path) -> None:
        """Raise `UsageError` unless this run has the model, options and paths that are recorded in `file`."""
        try:
            stored = json.loads(file.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{output} was started by a newer meme-models. Upgrade to resume it.")
            if stored["format_version"] < FORMAT_VERSION:
                raise UsageError(
                    f"{output} was started by meme-models 0.1.0, whose rows have other columns and whose "
                    "default is another model. Its rows still hold; score the rest into another --output."
                )
            earlier = RunRecord(list(stored["paths"]), dict(stored["options"]), stored["model_fingerprint"])
        except (ValueError, KeyError, TypeError):
            raise UsageError(f"{file} is damaged. Delete it to resume without its checks.") from None
        if earlier.model_fingerprint != self.model_fingerprint:
            raise UsageError(
                f"{output} was started with another model, or with other weights for this one, and the "
                "scores of two models do not compare. Choose another --output."
            )
        for option, value in earlier.options.items():
            if self.options.get(option) != value:
                raise UsageError(
                    f"{output} was started with {option} {'unset' if value is None else value}. "
                    "Resume it with the same, or choose another --output."
                )
        paths = set(self.paths)
        if missing := [path for path in earlier.paths if path not in paths]:
            raise UsageError(
                f"{output} was started with {missing[0]}. To resume, give that PATH as it is here."
            )


def fingerprint(folder: Path) -> str:
    """Hash a model's config and weights, to detect that it was trained again."""
    files = sorted([folder / "config.json", *folder.glob("*.safetensors")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]
