"""Files, folders and zips as finds, each with the sidecar that gallery-dl may have left beside it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from zipfile import ZipInfo

from meme_models.labelling.importing.finds import MAX_SIDECAR_BYTES, Find, Skipped, find
from meme_models.sources.files import UnreadableFile
from meme_models.sources.folders import walk

MAX_ZIP_BYTES = 4 * 2**30
MAX_ZIP_FILES = 100_000
_SIDECAR = ".json"


def finds_at(path: Path, name: str | None = None) -> Iterator[Find | Skipped]:
    """`name` stands for the path in messages."""
    for file in walk(path, name, over_the_limit):
        if isinstance(file, UnreadableFile):
            yield Skipped(str(file.name), file.cause, failed=True)
        elif not file.is_beside_another(_SIDECAR):
            sidecar = file.beside(_SIDECAR)
            found = find(file.name, file.read, sidecar.start(MAX_SIDECAR_BYTES) if sidecar else None)
            # The folders above the one that was named are this computer's business.
            within = PurePath(file.name).parts[0 if name else len(path.parent.parts) :]
            yield replace(found, file_name="/".join(within)) if isinstance(found, Find) else found


def over_the_limit(members: list[ZipInfo]) -> str | None:
    # zipfile stops at the size that a member declares, so the declared sizes are the real ones.
    if len(members) > MAX_ZIP_FILES or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
        return f"the zip is over the limit of {MAX_ZIP_FILES:,} files or {MAX_ZIP_BYTES >> 30} GB unpacked"
    return None
