"""Which split a meme belongs to. It follows from hashes, so it is the same on every machine."""

import hashlib

HELD_OUT_SHARE = 0.2
VALIDATION_SHARE = 0.15
TRAIN, VALIDATION, TEST, UNSETTLED = "train", "validation", "test", "unsettled"


def is_sampled(draw: str, family: str, share: float) -> bool:
    return int(hashlib.sha256(f"{draw}:{family}".encode()).hexdigest()[:8], 16) < share * 16**8


def split_of(family: str, held_out: bool) -> str:
    if held_out:
        return TEST
    return VALIDATION if is_sampled(VALIDATION, family, VALIDATION_SHARE) else TRAIN
