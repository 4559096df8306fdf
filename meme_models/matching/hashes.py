"""PDQ, Meta's perceptual hash, which finds resized and recompressed copies of a picture.

Sums are taken in fp32 and in the reference's order. On a plain picture the bits are rounding error, and
hashes that the reference made are stored in pools, tombstones and digests.
"""

from collections.abc import Iterable

import numpy as np
from PIL import Image

MATCH_DISTANCE = 31
MIN_QUALITY = 50

_SIDE, _GRID = 512, 64
_SAMPLED = slice(_SIDE // _GRID // 2, None, _SIDE // _GRID)
_WAVES = np.cos(np.pi / 2 / _GRID * np.arange(1, 17)[:, None] * np.arange(1, 2 * _GRID, 2))
_DCT = (np.float32(np.sqrt(2 / _GRID)) * _WAVES).astype(np.float32)
_WINDOW_SIZES = np.array([3, *[4] * (_SIDE - 3), 3, 2], np.float32)


def picture_hash(image: Image.Image) -> tuple[str, int]:
    """Compute a picture's 256-bit PDQ hash in hex, and its quality from 0 to 100.

    It is taken at one size. PDQ's filter depends on the size, which alone puts 1 copy in 20 past a match.
    """
    red, green, blue = map(np.asarray, _resize_to_square(image).split())
    luma = (red * 0.299 + green * 0.587 + blue * 0.114).astype(np.float32)
    grid = _blur_rows(_blur_rows(_blur_rows(_blur_rows(luma).T).T)[:, _SAMPLED].T).T[_SAMPLED]
    steps = sum(int(abs(np.diff(grid, axis=axis) * 100 / 255).astype(int).sum()) for axis in (0, 1))
    frequencies = _product(_product(_DCT, grid), _DCT.T).ravel()
    bits = frequencies > np.sort(frequencies)[len(frequencies) // 2 - 1]
    return np.packbits(bits[::-1]).tobytes().hex(), min(100, steps // 90)


def turned_hashes(image: Image.Image) -> list[str]:
    """Hash each mirrored or turned form. Flipping the bits of one hash would be some 20 bits out."""
    square = _resize_to_square(image)
    return [picture_hash(square.transpose(turn))[0] for turn in Image.Transpose]


def _resize_to_square(image: Image.Image) -> Image.Image:
    return image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC).convert("RGB")


def _blur_rows(rows: np.ndarray) -> np.ndarray:
    """Average each value with the one before and the two after, by a running sum."""
    terms = np.empty((len(rows), 2 * _SIDE - 2), np.float32)
    terms[:, :4], terms[:, 4:-2:2] = rows[:, :4], rows[:, 4:]
    terms[:, 5:-2:2], terms[:, -2:] = -rows[:, :-4], -rows[:, -4:-2]
    sums = terms.cumsum(axis=1)
    return np.hstack([sums[:, 2:3], sums[:, 3:-2:2], sums[:, -2:]]) / _WINDOW_SIZES


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Multiply two matrices, adding the terms one after another."""
    return (left[:, :, None] * right).cumsum(axis=1)[:, -1]


def distance(one: str, other: str) -> int:
    """Count the bits in which two hex hashes differ."""
    return (int(one, 16) ^ int(other, 16)).bit_count()


class HashIndex:
    """Hashes in memory, so that a new one is compared with all of them at once."""

    def __init__(self, hashes: Iterable[str]) -> None:
        self._bits = np.frombuffer(bytes.fromhex("".join(hashes)), np.uint64).reshape(-1, 4)

    def has_match(self, hex_hash: str) -> bool:
        """Return whether any of the hashes is within `MATCH_DISTANCE` bits of this one."""
        differing = np.bitwise_count(self._bits ^ np.frombuffer(bytes.fromhex(hex_hash), np.uint64))
        return bool((differing.sum(axis=1) <= MATCH_DISTANCE).any())
