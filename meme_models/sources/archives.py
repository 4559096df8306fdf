"""Open what a PATH names: a file, a folder, a zip, an export or a Hub dataset."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from meme_models.common.errors import UsageError
from meme_models.sources.exports import open_export
from meme_models.sources.files import Archive, Content, Entry, NamedBytes, UnreadableFile
from meme_models.sources.folders import DiskFile, Found, is_meme, walk
from meme_models.sources.hub import HubDataset, hub_name_in


def open_archive(address: str, subset: str | None = None, split: str | None = None) -> Archive:
    """Open a PATH as a Hub dataset, an export, or a file, folder or zip on disk."""
    if not address:
        raise UsageError("A PATH is empty.")
    if on_hub := hub_name_in(address):
        return HubDataset.pinned(on_hub.name, on_hub.revision, subset, split)
    if not subset and (export := open_export(Path(address))):
        return export.only(split) if split else export
    if subset or split:
        raise UsageError(f"--subset and --split are for Hub datasets, and {address} is not one.")
    return OnDisk(str(Path(address)))


@dataclass(frozen=True)
class OnDisk:
    """The archive for a local file, folder or zip."""

    address: str

    def entries(self) -> Iterator[Entry]:
        """Yield each meme, and a directly named file of any kind. Read each before taking the next."""
        for found in walk(Path(self.address)):
            if isinstance(found, UnreadableFile) or found.name == self.address or is_meme(found):
                yield Entry(str(found.name), partial(_content, found))

    def count(self) -> int:
        return sum(1 for _ in self.entries())


def _content(found: Found | UnreadableFile) -> Content:
    """Return a disk file's path, a zip member's bytes, or the error that stops it being read."""
    if isinstance(found, UnreadableFile):
        return found
    try:
        return found.name if isinstance(found, DiskFile) else NamedBytes(found.name, found.read())
    except UnreadableFile as error:
        return error
