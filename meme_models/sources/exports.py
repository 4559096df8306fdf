"""Read an export's folder in place, since `datasets` would copy private pictures to its cache."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.sources.files import Entry, NamedBytes

MANIFEST, CARD, DATA = "meme-models.json", "README.md", "data"
RELEASE, EXPORT = "release", "export"
FORMAT = 1


def manifest_kind(manifest: bytes, where: str) -> object:
    """Return whether a manifest describes an `EXPORT` or a `RELEASE`. Raise if its format is unknown."""
    try:
        content = dict(json.loads(manifest))
    except (ValueError, TypeError, RecursionError) as error:
        raise MemeModelsError(f"{MANIFEST} in {where} is damaged") from error
    if content.get("format") != FORMAT:
        raise MemeModelsError(
            f"{where} is in format {content.get('format')}, and this meme-models reads {FORMAT}. Upgrade it."
        )
    return content.get("holds")


def tables_in(card: bytes, names: Collection[str], where: str) -> dict[tuple[str, str], list[str]]:
    """Map each (config, split) in a dataset card to those of `names` that match its file pattern."""
    import yaml

    try:
        configs = next(yaml.safe_load_all(card))["configs"]
        return {
            (config["config_name"], files["split"]): sorted(n for n in names if fnmatchcase(n, files["path"]))
            for config in configs
            for files in config["data_files"]
        }
    except (yaml.YAMLError, StopIteration, KeyError, TypeError) as error:
        raise MemeModelsError(f"{CARD} in {where} no longer lists the export's files.") from error


def data_files(folder: Path) -> list[str]:
    """List the files in an export's data folder, as paths relative to the export."""
    return [path.relative_to(folder).as_posix() for path in folder.glob(f"{DATA}/*")]


@dataclass(frozen=True)
class Export:
    """The archive for an export. `splits` lists each split's Parquet files, and `read` fetches one."""

    address: str
    splits: dict[str, list[str]]
    read: Callable[[str], bytes]

    @classmethod
    def of(cls, address: str, names: Collection[str], read: Callable[[str], bytes]) -> "Export":
        """Open an export from its file names and a reader. Refuse a release, or one with files missing."""
        if manifest_kind(read(MANIFEST), address) == RELEASE:
            raise UsageError(
                f"{address} is a release, which has labels and no pictures. "
                f"`meme-models import {address}` fetches those that are still up into your pool."
            )
        tables = tables_in(read(CARD), names, address)
        splits = {split: files for (config, split), files in tables.items() if config == "memes"}
        if lacking := [split for split, files in splits.items() if not files]:
            raise MemeModelsError(f"{address} lacks the files of its {lacking[0]} split. Export it again.")
        return cls(address, splits, read)

    def only(self, split: str) -> "Export":
        """Return this export limited to one split."""
        if split not in self.splits:
            raise UsageError(f"{self.address} has no split {split!r}, only {', '.join(self.splits)}.")
        return Export(self.address, {split: self.splits[split]}, self.read)

    def rows(self, *columns: str) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield (split, row) for every meme, reading only the given Parquet columns."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        for split, files in self.splits.items():
            for name in files:
                try:
                    file = pq.ParquetFile(pa.BufferReader(self.read(name)))
                    rows = file.read(list(columns), use_threads=False).select(columns).to_pylist()
                except (pa.ArrowException, KeyError) as error:
                    raise MemeModelsError(f"{name} in {self.address} is damaged: {error}") from error
                yield from ((split, row) for row in rows)

    def name_of(self, split: str, meme: str) -> str:
        """Build the path under which a meme of this export is reported."""
        return f"{self.address}/{split}/{meme}"

    def entries(self) -> Iterator[Entry]:
        """Yield each meme's name and picture."""
        for split, row in self.rows("meme", "image"):
            name = self.name_of(split, row["meme"])
            yield Entry(name, partial(NamedBytes, name, row["image"]["bytes"]))

    def count(self) -> int:
        return sum(1 for _ in self.rows("meme"))


def export_folder(path: Path) -> Path | None:
    """Find the export's root folder, given it, its data folder or one of its tables. Otherwise None."""
    folder = path.parent if path.suffix == ".parquet" and path.is_file() else path
    folders = (path, folder.parent) if folder.name == DATA else (path,)
    return next((one for one in folders if (one / MANIFEST).is_file()), None)


def open_export(path: Path) -> Export | None:
    """Open the export at a local path, or one table of it. Return None if the path is not in an export."""
    if not (folder := export_folder(path)):
        return None
    if not (folder / CARD).is_file():
        raise MemeModelsError(f"{folder} is an export that was never finished. Export it again.")
    export = Export.of(str(folder), data_files(folder), partial(_read_in_folder, folder))
    if path.is_dir():
        return export
    name = f"{DATA}/{path.name}"
    splits = {split: [name] for split, files in export.splits.items() if name in files}
    if not splits:
        raise UsageError(f"{path} holds no memes. Name the export's folder, {folder}.")
    return Export(export.address, splits, export.read)


def _read_in_folder(folder: Path, name: str) -> bytes:
    return (folder / name).read_bytes()
