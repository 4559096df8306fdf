"""Tell which memes a model was trained on, from 24 bytes for each, which cannot rebuild or show a meme.

A digest is 64 bits each of the file's SHA-256, of the picture's PDQ hash and of the caption's SimHash. The
last two find a copy that was resized or saved again. Both must be near, since many memes share a template.
"""

from collections.abc import Sequence

import numpy as np

from meme_models.datasets.duplicates import fingerprints
from meme_models.datasets.examples import Example
from meme_models.datasets.sets import LabelledSet
from meme_models.matching.fingerprint import heads
from meme_models.matching.takedowns import sketch
from meme_models.models.contract import Classifier

_MAX_PICTURE_BITS = 8
_MAX_CAPTION_BITS = 12


def make_digests(examples: Sequence[Example], captions: Sequence[str]) -> tuple[str, ...]:
    """Make each meme's 24-byte digest, in hexadecimal. Every meme must be readable."""
    hashes = heads([str(fingerprint) for fingerprint in fingerprints(examples)])["pdq"]
    return tuple(
        example.digest[:16] + pdq.tobytes().hex()[::4] + sketch(caption.encode(errors="replace").decode())
        for example, pdq, caption in zip(examples, hashes, captions, strict=True)
    )


def match_digests(digests: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Mark each digest that matches a `known` one: the same file, or a near picture and a near caption."""
    stored = _as_integers(known)

    def matches_any_known(digest: np.ndarray) -> bool:
        file, picture, caption = np.bitwise_count(stored ^ digest).T
        return bool(((file == 0) | (picture <= _MAX_PICTURE_BITS) & (caption <= _MAX_CAPTION_BITS)).any())

    return np.array([matches_any_known(digest) for digest in _as_integers(digests)], bool)


def mark_seen(
    model: Classifier, data: LabelledSet, examples: Sequence[Example], captions: Sequence[str]
) -> np.ndarray | None:
    """Mark each example that the model was fitted or calibrated on, or return None if that is unknown."""
    if model.digests is not None:
        return match_digests(make_digests(examples, captions), model.digests)
    if model.config.training_set_digest != data.digest:
        return None
    used = {data.groups[example] for example in data.splits["train"] + data.splits["validation"]}
    return np.array([data.groups[example] in used for example in examples])


def _as_integers(digests: Sequence[str]) -> np.ndarray:
    """Parse digests into rows of three 64-bit integers: file, picture and caption."""
    return np.frombuffer(bytes.fromhex("".join(digests)), np.uint64).reshape(-1, 3)
