"""The files that a source hands to the importer, and how they are found in folders and zips."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath, PurePosixPath
from zipfile import ZipInfo

from meme_models.common.tables import TABLE_SUFFIXES
from meme_models.labelling.store.events import Queued
from meme_models.policies import Answers
from meme_models.sources import pinterest
from meme_models.sources.files import UnreadableFile
from meme_models.sources.folders import walk
from meme_models.sources.kinds import PICTURE, looks_like_meme

MAX_ZIP_BYTES = 4 * 2**30
MAX_ZIP_FILES = 100_000
_SIDECAR = ".json"
MAX_SIDECAR_BYTES = 2**20
MAX_DESCRIPTION = 2000
MAX_KEYWORD = 100
MAX_FILE_NAME = 1000
IMPORTED = "import"


@dataclass(frozen=True)
class GivenInfo:
    """The label and details that came with a meme. A label with no `source` is an owner's own ruling.

    `origin` names the set. `meme` and `family` are the ids that another pool gave it. An `entry` of the
    shared queue is stored with the meme.
    """

    label: str | None = None
    source: str | None = None
    origin: str | None = None
    ruled_by: str | None = None
    confidence: float | None = None
    details: Answers = field(default_factory=dict)
    caption: str | None = None
    held_out: bool = False
    noisy_label: str | None = None
    meme: str | None = None
    family: str | None = None
    entry: Queued | None = None


@dataclass(frozen=True)
class FoundFile:
    """One file to import. `name` is for messages, and `file_name` is stored."""

    name: str
    read: Callable[[], bytes]
    address: str | None = None
    description: str | None = None
    keyword: str | None = None
    file_name: str | None = None
    given: GivenInfo = GivenInfo()


@dataclass(frozen=True)
class Skipped:
    """A file that is not imported. A `failed` one could not be fetched; the others are just not memes."""

    name: str
    reason: str
    failed: bool = False


def clean_text(value: object, limit: int) -> str | None:
    """Trim text to `limit` and replace lone surrogates, which Parquet refuses. No text gives None."""
    text = value.strip()[:limit] if isinstance(value, str) else ""
    return text.encode(errors="replace").decode() or None


def is_table(path: PurePosixPath) -> bool:
    """Return whether a file's name is that of a table. A JSON file named for a picture is its sidecar."""
    suffix = path.suffix.lower()
    return suffix in TABLE_SUFFIXES or (suffix == ".json" and not looks_like_meme(path.stem))


def _with_sidecar(name: str, read: Callable[[], bytes], sidecar: bytes | None) -> FoundFile | Skipped:
    """Describe a file with the pin's details from its gallery-dl JSON sidecar, or say why it is skipped."""
    path = PurePosixPath(name)
    if is_table(path):
        return Skipped(name, "a table, whose labels were not read; give it to `meme-models import` by name")
    address = pinterest.address_in_file_name(path.name)
    if sidecar is None:
        return FoundFile(name, read, address)
    try:
        pin = json.loads(sidecar)
    except (ValueError, RecursionError):
        pin = None
    if not isinstance(pin, dict):
        reason = f"{path.name}.json is damaged or over 1 MB; remove it to import the picture alone"
        return Skipped(name, reason)
    if pin.get("videos") and PICTURE.names(name):
        return Skipped(name, "the cover of a video")
    is_pin = pin.get("category", "pinterest") == "pinterest"
    address = (pinterest.pin_address(pin.get("id")) if is_pin else None) or address
    texts = (clean_text(pin.get(key), MAX_DESCRIPTION) for key in ("description", "title", "grid_title"))
    description = next(filter(None, texts), None)
    return FoundFile(name, read, address, description, clean_text(pin.get("search"), MAX_KEYWORD))


def find_files(path: Path, name: str | None = None) -> Iterator[FoundFile | Skipped]:
    """Yield the files to import from a file, folder or zip. `name` stands for the path in messages."""
    for file in walk(path, name, zip_limit_problem):
        if isinstance(file, UnreadableFile):
            yield Skipped(str(file.name), file.cause, failed=True)
        elif not file.is_beside_another(_SIDECAR):
            sidecar = file.beside(_SIDECAR)
            found = _with_sidecar(file.name, file.read, sidecar.start(MAX_SIDECAR_BYTES) if sidecar else None)
            # The folders above the one that was named are this computer's business.
            within = PurePath(file.name).parts[0 if name else len(path.parent.parts) :]
            yield replace(found, file_name="/".join(within)) if isinstance(found, FoundFile) else found


def zip_limit_problem(members: list[ZipInfo]) -> str | None:
    """Say why a zip is too large to import, or return None if it is within the limits."""
    # zipfile stops at the size that a member declares, so the declared sizes are the real ones.
    if len(members) > MAX_ZIP_FILES or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
        return f"the zip is over the limit of {MAX_ZIP_FILES:,} files or {MAX_ZIP_BYTES >> 30} GB unpacked"
    return None
