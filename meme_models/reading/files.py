"""Find the memes under the paths that a user gave."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from meme_models.reading.kinds import SIGNATURE_BYTES, is_litter, looks_like_meme

if TYPE_CHECKING:
    from meme_models.reading.decode import Source, UnreadableFile


def find_pictures(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Path]:
    """Folders go in order, and yield videos too, so that these are reported.

    So is a wrong file that is named outright, unless it is litter, which a shell's `*` takes in.
    """
    for path in map(Path, paths):
        if is_litter(path.name):
            continue
        if not path.is_dir():
            yield path
            continue
        for folder, subfolders, names in os.walk(path, onerror=_raise):
            subfolders[:] = sorted(name for name in subfolders if not is_litter(name))
            files = (Path(folder, name) for name in sorted(names) if not is_litter(name))
            yield from filter(_is_meme, files)


def sources_in(images: Source | Iterable[Source | UnreadableFile]) -> Iterator[Source | UnreadableFile]:
    """Single sources, lazily, from one or from many. Folders are searched and litter is passed over.

    A wrong type is passed on, for the decoder to report in its place.
    """
    many: Any = [images] if _is_single(images) else images
    for source in many:
        if not isinstance(source, str | os.PathLike):
            yield source
        elif os.path.isdir(source):  # noqa: PTH112 (To pathlib, "" is the current folder.)
            yield from find_pictures([source])
        elif not is_litter(Path(source).name):
            yield source


def only_readable(files: Iterable[Path]) -> Iterator[Path]:
    """Those that decode. Each of the others is reported."""
    from meme_models.progress import say
    from meme_models.reading.decode import UnreadableFile, decode

    for file in files:
        try:
            decode(file)
        except UnreadableFile as error:
            say(f"Left out: {error}")
        else:
            yield file


def _is_single(images: object) -> bool:
    if isinstance(images, str | bytes | bytearray | memoryview | Mapping) or hasattr(images, "read"):
        return True
    # An array of one dimension is a column of paths, and one of four is a stack of pictures.
    return getattr(images, "ndim", 1) not in (1, 4) or not isinstance(images, Iterable)


def _is_meme(path: Path) -> bool:
    if looks_like_meme(path.name):
        return True
    if not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return looks_like_meme(path.name, file.read(SIGNATURE_BYTES))


def _raise(error: OSError) -> None:
    raise error
