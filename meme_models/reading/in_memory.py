"""Arrays and open files from a Python caller. A `ValueError` says what is wrong with one."""

from typing import Any

import numpy as np
from PIL import Image


def image_from_array(array: np.ndarray) -> Image.Image:
    """A copy, so that the caller may refill the array."""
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


def read_stream(file: Any, limit: int) -> bytes:
    """Up to `limit` bytes. A file that can seek is read from its start, and left where it was."""
    file = getattr(file, "buffer", file)  # The bytes beneath a file opened as text.
    if getattr(file, "closed", False):
        raise ValueError("the file is closed")
    if hasattr(file, "readable") and not file.readable():
        raise ValueError("the file is not open for reading")
    if not (hasattr(file, "seekable") and file.seekable()):
        if content := _read_on(file, limit):
            return content
        raise ValueError("the stream is empty, or was already read to its end")
    position = file.tell()
    file.seek(0)
    try:
        return _read_on(file, limit)
    finally:
        file.seek(position)


def _read_on(file: Any, limit: int) -> bytes:
    """A pipe or a socket may give less than was asked for."""
    content = bytearray()
    while len(content) < limit and (part := file.read(limit - len(content))):
        if not isinstance(part, bytes | bytearray):
            raise ValueError(f"the file gives {type(part).__name__}, not bytes; open it in binary mode")
        content += part
    return bytes(content)
