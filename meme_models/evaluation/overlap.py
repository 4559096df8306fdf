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
from meme_models.models.model import Model

_SAME_PICTURE = 8
_SAME_CAPTION = 12


def digests_of(examples: Sequence[Example], captions: Sequence[str]) -> tuple[str, ...]:
    """Of memes that can be read."""
    hashes = heads([str(encoded) for encoded in fingerprints(examples)])["pdq"]
    return tuple(
        example.digest[:16] + pdq.tobytes().hex()[::4] + sketch(caption.encode(errors="replace").decode())
        for example, pdq, caption in zip(examples, hashes, captions, strict=True)
    )


def match_digests(digests: Sequence[str], known: Sequence[str]) -> np.ndarray:
    stored = _numbers(known)

    def is_known(digest: np.ndarray) -> bool:
        file, picture, caption = np.bitwise_count(stored ^ digest).T
        return bool(((file == 0) | (picture <= _SAME_PICTURE) & (caption <= _SAME_CAPTION)).any())

    return np.array([is_known(digest) for digest in _numbers(digests)], bool)


def seen_by(
    model: Model, data: LabelledSet, examples: Sequence[Example], captions: Sequence[str]
) -> np.ndarray | None:
    """For each example, whether the model was fitted or calibrated on it. None if there is no telling."""
    seen = None if model.digests is None else match_digests(digests_of(examples, captions), model.digests)
    if seen is None and model.config.training_set_digest == data.digest:
        used = {data.groups[one] for one in data.splits["train"] + data.splits["validation"]}
        return np.array([data.groups[one] in used for one in examples])
    return seen


def _numbers(digests: Sequence[str]) -> np.ndarray:
    return np.frombuffer(bytes.fromhex("".join(digests)), np.uint64).reshape(-1, 3)
