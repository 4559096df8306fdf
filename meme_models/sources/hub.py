"""Tell Hugging Face Hub names from local paths, and stream a Hub dataset's pictures."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.sources.files import MAX_CLIP_BYTES, Entry, NamedBytes, UnreadableFile
from meme_models.sources.kinds import looks_like_meme

_NAME = re.compile(r"(?P<name>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>.+))?", re.ASCII)
_OTHER_FILES = (".zip", ".csv", ".tsv", ".json", ".jsonl", ".parquet", ".xlsx")


class HubName(NamedTuple):
    name: str
    revision: str | None


def hub_name_in(text: str, scheme: str = "hf://datasets/") -> HubName | None:
    """Parse `OWNER/NAME[@REVISION]`, or return None if the text could be a local path.

    So a mistyped file's name is never sent to the Hub. Text that starts with `scheme` is never a path.
    """
    match, path = _NAME.fullmatch(text.removeprefix(scheme)), Path(text)
    if not match:
        return None
    is_local = path.parent.exists() or path.suffix.lower() in _OTHER_FILES or looks_like_meme(path.name)
    return None if is_local and not text.startswith(scheme) else HubName(match["name"], match["revision"])


def check_hub_name(name: str, kind: str) -> None:
    """Raise `UsageError` unless the name is a valid `OWNER/NAME`. `kind` is what the message calls it."""
    from huggingface_hub.errors import HFValidationError
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(name)
    except HFValidationError as error:
        raise UsageError(f"{name!r} is not the name of a {kind}: {error}") from None
    if "/" not in name:
        raise UsageError(f"Give the {kind} as OWNER/NAME, not {name!r}")


@dataclass(frozen=True)
class HubDataset:
    """The archive for a Hub dataset, streamed from one commit and never stored."""

    name: str
    revision: str
    subset: str | None
    split: str | None

    @classmethod
    def pinned(cls, name: str, revision: str | None, subset: str | None, split: str | None) -> "HubDataset":
        """Open a dataset at its revision's current commit, since rows are named by their index in it."""
        from huggingface_hub import HfApi

        problem = f"There is no file or folder {name}, and no Hub dataset of that name could be opened"
        with _reraise_as(problem):
            return cls(name, str(HfApi().dataset_info(name, revision=revision).sha), subset, split)

    @property
    def address(self) -> str:
        return f"hf://datasets/{self.name}@{self.revision}"

    def entries(self) -> Iterator[Entry]:
        """Yield an entry for each image or video column of each row."""
        with self._read_errors():
            for split, rows, columns in self._stream_splits():
                for index, row in enumerate(rows.decode(False)):
                    for column in columns:
                        stored = row[column] or {}
                        file = (stored.get("path") or "").split("::")[0].rpartition("/")[2]
                        parts = (self.name, split, str(index), column if len(columns) > 1 else "", file)
                        name = "hf://datasets/" + "/".join(filter(None, parts))
                        yield Entry(name, partial(self._read_image, name, stored))

    def count(self) -> int | None:
        """Count the pictures from the dataset's card, or return None if it does not give the sizes."""
        total = 0
        with self._read_errors():
            for split, rows, columns in self._stream_splits():
                if split not in (rows.info.splits or {}):
                    return None
                total += rows.info.splits[split].num_examples * len(columns)
        return total or None

    def _stream_splits(self) -> Iterator[tuple[str, Any, list[str]]]:
        """Yield the chosen split, or each one: its name, its streamed rows and its columns of memes."""
        import datasets

        splits = datasets.load_dataset(self.name, self.subset, revision=self.revision, streaming=True)
        if self.split and self.split not in splits:
            raise ValueError(f"it has no split '{self.split}', only {', '.join(splits)}")
        for split in (name for name in splits if self.split in (None, name)):
            features = splits[split].features or {}
            columns = [
                name for name, kind in features.items() if isinstance(kind, (datasets.Image, datasets.Video))
            ]
            if not columns:
                raise ValueError("it has no image column, and no video column")
            yield str(split), splits[split], columns

    def _read_image(self, name: str, stored: dict[str, Any]) -> NamedBytes | UnreadableFile:
        """Get an image cell's bytes, from the row or from a file inside the same dataset."""
        from datasets.utils.file_utils import xopen

        if stored.get("bytes") or not stored.get("path"):
            return NamedBytes(name, stored.get("bytes") or b"")
        # A stranger's dataset must not make us open a local file or another address.
        *within, file = stored["path"].split("::")
        inside = file.startswith(f"{self.address}/") and ".." not in file.split("/")
        if not inside or not all(step.startswith("zip://") for step in within):
            return UnreadableFile(name, "the row points outside the dataset")
        # A lost connection stops the run, or every later row would fail too.
        with self._read_errors():
            try:
                with xopen(stored["path"], "rb") as opened:
                    return NamedBytes(name, opened.read(MAX_CLIP_BYTES + 1))
            except FileNotFoundError:
                return UnreadableFile(name, "the dataset lacks this file")

    def _read_errors(self) -> Any:
        """Return a context that reports any error as a failure to read this dataset."""
        return _reraise_as(f"Could not read the dataset {self.name}")


@contextmanager
def _reraise_as(problem: str) -> Iterator[None]:
    """Turn any error in the block into a `MemeModelsError` whose message starts with `problem`."""
    try:
        yield
    except Exception as error:  # datasets, pyarrow and the Hub client each have their own types.
        raise MemeModelsError(f"{problem}: {' '.join(str(error).split())}") from error
