"""Read an export's folder in place, since `datasets` would copy private pictures to its cache."""

import json
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from typing import Any

from meme_models.common.errors import MemeModelsError, UsageError
from meme_models.policies import HATE, Policy
from meme_models.policies.files import parse_policy
from meme_models.sources.files import Entry, NamedBytes

MANIFEST, CARD, POLICY, DATA = "meme-models.json", "README.md", "policy.yaml", "data"
RELEASE, EXPORT = "release", "export"
# Format 1 is for hate, and may lack a policy. Its readers would take any other labels for hate.
HATE_FORMAT, FORMAT = 1, 2


def manifest_kind(manifest: bytes, where: str) -> object:
    """Return whether a manifest describes an `EXPORT` or a `RELEASE`. Raise if its format is unknown."""
    try:
        content = dict(json.loads(manifest))
    except (ValueError, TypeError, RecursionError) as error:
        raise MemeModelsError(f"{MANIFEST} in {where} is damaged") from error
    if content.get("format") not in (HATE_FORMAT, FORMAT):
        raise MemeModelsError(
            f"{where} is in format {content.get('format')}, and this meme-models reads up to {FORMAT}. "
            "Upgrade it."
        )
    return content.get("holds")


def policy_in(names: Collection[str], read: Callable[[str], bytes], where: str) -> Policy:
    """Read the policy of an export or a release, from its file names and a reader."""
    if POLICY in names:
        return parse_policy(read(POLICY), f"{POLICY} in {where}")
    if json.loads(read(MANIFEST))["format"] != HATE_FORMAT:
        raise MemeModelsError(
            f"{where} lacks its {POLICY}, which says what its labels mean. Export it again."
        )
    return HATE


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
    """List an export's policy and the files in its data folder, as paths relative to the export."""
    return [path.relative_to(folder).as_posix() for path in (*folder.glob(POLICY), *folder.glob(f"{DATA}/*"))]


@dataclass(frozen=True)
class Export:
    """The archive for an export. `splits` lists each split's Parquet files, and `read` fetches one."""

    address: str
    splits: dict[str, list[str]]
    read: Callable[[str], bytes]
    policy: Policy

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
        return cls(address, splits, read, policy_in(names, read, address))

    def only(self, split: str) -> "Export":
        """Return this export limited to one split."""
        if split not in self.splits:
            raise UsageError(f"{self.address} has no split {split!r}, only {', '.join(self.splits)}.")
        return replace(self, splits={split: self.splits[split]})

    def rows(self, *columns: str, optional: Collection[str] = ()) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield (split, row) for every meme, with these Parquet columns and any of the `optional`."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        for split, files in self.splits.items():
            for name in files:
                try:
                    file = pq.ParquetFile(pa.BufferReader(self.read(name)))
                    wanted = [*columns, *(one for one in optional if one in file.schema_arrow.names)]
                    rows = file.read(wanted, use_threads=False).select(wanted).to_pylist()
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
    return replace(export, splits=splits)


def _read_in_folder(folder: Path, name: str) -> bytes:
    return (folder / name).read_bytes()
