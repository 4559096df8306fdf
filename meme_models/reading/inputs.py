"""The pictures that a caller gave, one or many."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from meme_models.common.terminal import say
from meme_models.reading.decode import Source, decode
from meme_models.sources.files import UnreadableFile
from meme_models.sources.folders import find_pictures
from meme_models.sources.kinds import is_system_file


def sources_in(images: Source | Iterable[Source | UnreadableFile]) -> Iterator[Source | UnreadableFile]:
    """Single sources, lazily, from one or from many. Folders are searched and litter is passed over.

    A wrong type is passed on, for the decoder to report in its place.
    """
    for source in as_many(images):
        if not isinstance(source, str | os.PathLike):
            yield source
        elif os.path.isdir(source):  # noqa: PTH112 (To pathlib, "" is the current folder.)
            yield from find_pictures([source])
        elif not is_system_file(Path(source).name):
            yield source


def only_readable(files: Iterable[Path]) -> Iterator[Path]:
    """Those that decode. Each of the others is reported."""

    for file in files:
        try:
            decode(file)
        except UnreadableFile as error:
            say(f"Left out: {error}")
        else:
            yield file


def as_many(images: object) -> Any:
    return [images] if _is_single(images) else images


def _is_single(images: object) -> bool:
    if isinstance(images, str | bytes | bytearray | memoryview | Mapping) or hasattr(images, "read"):
        return True
    # An array of one dimension is a column of paths, and one of four is a stack of pictures.
    return getattr(images, "ndim", 1) not in (1, 4) or not isinstance(images, Iterable)
