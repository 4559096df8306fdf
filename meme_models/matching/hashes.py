"""PDQ, the perceptual hash that finds resized and recompressed copies of a picture."""

from collections.abc import Iterable

import numpy as np
import pdqhash
from PIL import Image

MATCH_DISTANCE = 31
MIN_QUALITY = 50


def picture_hash(image: Image.Image) -> tuple[str, int]:
    """Compute a picture's 256-bit PDQ hash in hex, and its quality from 0 to 100.

    It is taken at one size. PDQ's filter depends on the size, which alone puts 1 copy in 20 past a match.
    """
    bits, quality = pdqhash.compute(np.asarray(_resize_to_square(image)))
    return np.packbits(bits.astype(np.uint8)).tobytes().hex(), int(quality)


def turned_hashes(image: Image.Image) -> list[str]:
    """Hash each mirrored or turned form. Flipping the bits of one hash would be some 20 bits out."""
    square = _resize_to_square(image)
    return [picture_hash(square.transpose(turn))[0] for turn in Image.Transpose]


def _resize_to_square(image: Image.Image) -> Image.Image:
    return image.resize((512, 512), Image.Resampling.BICUBIC).convert("RGB")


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
