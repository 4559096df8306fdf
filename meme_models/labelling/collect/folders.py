"""Files, folders and zips. A zip is read in place and never unpacked, so its names can write nowhere."""

import os
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

from meme_models.errors import MemeModelsError
from meme_models.labelling.collect.finds import MAX_SIDECAR_BYTES, Find, Skipped, find
from meme_models.reading.decode import UnreadableFile, read_bytes
from meme_models.reading.kinds import is_litter
from meme_models.reading.zipped import read_member

MAX_ZIP_BYTES = 4 * 2**30
MAX_ZIP_FILES = 100_000


def finds_at(path: Path, name: str | None = None) -> Iterator[Find | Skipped]:
    """`name` stands for the path in messages."""
    if is_litter(Path(name or path).name):
        return
    if not path.is_dir():
        yield from _finds_in_file(path, name or str(path))
        return
    unreadable: list[OSError] = []
    for folder, subfolders, names in os.walk(path, onerror=unreadable.append):
        subfolders[:] = sorted(name for name in subfolders if not is_litter(name))
        present = set(names)
        for file in (Path(folder, name) for name in sorted(names) if not is_litter(name)):
            if not (file.suffix == ".json" and file.stem in present):
                yield from _finds_in_file(file, str(file))
    yield from (
        Skipped(str(error.filename), str(error.strerror).lower(), failed=True) for error in unreadable
    )


def _finds_in_file(path: Path, name: str) -> Iterator[Find | Skipped]:
    try:
        if name.lower().endswith(".zip") and path.is_file():
            yield from _finds_in_zip(path, name)
            return
        sidecar = None
        if (beside := Path(f"{path}.json")).is_file():
            with beside.open("rb") as file:
                sidecar = file.read(MAX_SIDECAR_BYTES)
        yield find(name, partial(read_bytes, path, name), sidecar)
    except (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError) as error:
        yield Skipped(name, f"not a zip, or a damaged one ({error})", failed=True)
    except (MemeModelsError, OSError) as error:
        yield Skipped(name, str(error), failed=True)


def _finds_in_zip(path: Path, name: str) -> Iterator[Find | Skipped]:
    with zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.filename.endswith("/")]
        # zipfile stops at the size that a member declares, so the declared sizes are the real ones.
        if len(members) > MAX_ZIP_FILES or sum(member.file_size for member in members) > MAX_ZIP_BYTES:
            raise MemeModelsError(
                f"the zip is over the limit of {MAX_ZIP_FILES:,} files or {MAX_ZIP_BYTES >> 30} GB unpacked"
            )
        by_name = {member.filename: member for member in members}
        for member in members:
            inner, shown = member.filename, f"{name}/{member.filename}"
            is_sidecar = inner.endswith(".json") and inner.removesuffix(".json") in by_name
            if is_sidecar or any(map(is_litter, PurePosixPath(inner).parts)):
                continue
            try:
                beside = by_name.get(f"{inner}.json")
                sidecar = read_member(archive, beside, MAX_SIDECAR_BYTES) if beside else None
            except UnreadableFile:
                sidecar = b""
            yield find(shown, partial(read_member, archive, member), sidecar)
