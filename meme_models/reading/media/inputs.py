"""Accept the pictures that a caller gives, one or many: paths, bytes, open files, images and arrays."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from meme_models.sources.files import MAX_CLIP_BYTES, File, NamedBytes, UnreadableFile
from meme_models.sources.folders import find_pictures
from meme_models.sources.kinds import is_system_file

# The mapping is an undecoded `datasets` image: {"bytes": ..., "path": ...}.
Source = File | Image.Image | bytearray | memoryview | IO[bytes] | np.ndarray | Mapping[str, Any]


class WrongType(UnreadableFile, TypeError):
    """The error for an input that is no kind of `Source`."""


def name_of(source: Source) -> str | None:
    """Give a source's file name or path, or None if it has none."""
    if isinstance(source, NamedBytes):
        return source.name
    name: object = source
    if isinstance(source, Mapping):
        name = source.get("path")
    elif not isinstance(source, os.PathLike) and hasattr(source, "read"):
        name = getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, str | os.PathLike) else None


def snapshot_source(source: Source) -> File | Image.Image:
    """Convert a source to a form that stays readable once the caller closes the file or reuses the array."""
    if isinstance(source, str | os.PathLike | bytes | NamedBytes | Image.Image):
        return source
    name = name_of(source)
    try:
        if isinstance(source, np.ndarray):
            return _image_from_array(source)
        content = _content_of(source, name)
    except (OSError, ValueError) as error:
        raise UnreadableFile(name, str(error)) from error
    if name is None:
        return content or b""
    return name if content is None else NamedBytes(name, content)


def _content_of(source: object, name: str | None) -> bytes | None:
    """Give the bytes of a buffer, an open file or a `datasets` image, or None if that has only a path."""
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, Mapping):
        if not source or not source.keys() <= {"bytes", "path"}:
            cause = "a dict must have only 'bytes' and 'path'; of a dataset's row, pass the image column"
            raise WrongType(name, cause)
        return None if source.get("bytes") is None else _content_of(source["bytes"], name)
    if hasattr(source, "read"):
        return _read_stream(source, MAX_CLIP_BYTES + 1)
    kinds = "a path, bytes, a binary file, a PIL image, a NumPy array or a datasets image"
    raise WrongType(name, f"expected {kinds}, not {type(source).__name__}")


def expand_sources(images: Source | Iterable[Source | UnreadableFile]) -> Iterator[Source | UnreadableFile]:
    """Yield single sources from one or many, searching folders and skipping system files.

    A wrong type is passed on, for the decoder to report in its place.
    """
    for source in as_iterable(images):
        if not isinstance(source, str | os.PathLike):
            yield source
        elif os.path.isdir(source):  # noqa: PTH112 (To pathlib, "" is the current folder.)
            yield from find_pictures([source])
        elif not is_system_file(Path(source).name):
            yield source


def as_iterable(images: object) -> Any:
    """Wrap a single picture in a list, and leave a collection of them as it is."""
    return [images] if _is_single(images) else images


def _is_single(images: object) -> bool:
    """Say whether an input is one picture, and not a collection of them."""
    if isinstance(images, str | bytes | bytearray | memoryview | Mapping) or hasattr(images, "read"):
        return True
    # An array of one dimension is a column of paths, and one of four is a stack of pictures.
    return getattr(images, "ndim", 1) not in (1, 4) or not isinstance(images, Iterable)


def _image_from_array(array: np.ndarray) -> Image.Image:
    """Copy an array of uint8, or of floats from 0 to 1, to an image. Raises `ValueError` for any other."""
    pixels = array[..., 0] if array.shape[2:] == (1,) else array
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)) or not pixels.size:
        raise ValueError(f"an array's shape must be (H, W), (H, W, 3) or (H, W, 4), not {array.shape}")
    if pixels.dtype.kind in "fb":
        pixels = np.rint(pixels * np.float32(255))
        if not 0 <= pixels.min() <= pixels.max() <= 255:
            raise ValueError(f"an array's floats must be from 0 to 1, not {array.min():g} to {array.max():g}")
    elif pixels.dtype != np.uint8:
        raise ValueError(f"an array must hold uint8, or floats from 0 to 1, not {array.dtype}")
    return Image.fromarray(pixels.astype(np.uint8))


def _read_stream(file: Any, limit: int) -> bytes:
    """Read up to `limit` bytes of an open file. One that can seek is read from its start, and put back."""
    file = getattr(file, "buffer", file)  # The bytes beneath a file opened as text.
    if getattr(file, "closed", False):
        raise ValueError("the file is closed")
    if hasattr(file, "readable") and not file.readable():
        raise ValueError("the file is not open for reading")
    if not (hasattr(file, "seekable") and file.seekable()):
        if content := _read_up_to(file, limit):
            return content
        raise ValueError("the stream is empty, or was already read to its end")
    position = file.tell()
    file.seek(0)
    try:
        return _read_up_to(file, limit)
    finally:
        file.seek(position)


def _read_up_to(file: Any, limit: int) -> bytes:
    """Read until `limit` bytes or the end, since a pipe or a socket may give less than was asked for."""
    content = bytearray()
    while len(content) < limit and (part := file.read(limit - len(content))):
        if not isinstance(part, bytes | bytearray):
            raise ValueError(f"the file gives {type(part).__name__}, not bytes; open it in binary mode")
        content += part
    return bytes(content)
