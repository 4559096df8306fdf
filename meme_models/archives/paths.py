"""Tell what a PATH names: a file or folder, a zip, or a Hub dataset."""

import re
from pathlib import Path

from meme_models.archives.entries import Archive
from meme_models.archives.folders import Folder
from meme_models.archives.zips import Zip, is_zip
from meme_models.errors import UsageError
from meme_models.reading.kinds import looks_like_meme

_DATASET = re.compile(
    r"(?P<scheme>hf://datasets/)?(?P<name>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>.+))?", re.ASCII
)


def open_archive(address: str, subset: str | None = None, split: str | None = None) -> Archive:
    if not address:
        raise UsageError("A PATH is empty.")
    path = Path(address)
    if (match := _DATASET.fullmatch(address)) and (match["scheme"] or not _looks_local(path)):
        from meme_models.archives.hub import HubDataset

        return HubDataset.pinned(match["name"], match["revision"], subset, split)
    if subset or split:
        raise UsageError(f"--subset and --split are for Hub datasets, and {address} is not one.")
    return Zip(str(path)) if is_zip(path) else Folder(str(path))


def _looks_local(path: Path) -> bool:
    """A mistyped file's name is not sent to the Hub."""
    return path.parent.exists() or path.suffix.lower() == ".zip" or looks_like_meme(path.name)
