"""Which split a meme belongs to. It follows from hashes, so it is the same on every machine."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache

from meme_models.labelling.store.events import Facts
from meme_models.labelling.store.meme_state import MemeState
from meme_models.matching.hashes import HashIndex
from meme_models.matching.index import Index

HELD_OUT_SHARE = 0.2
VALIDATION_SHARE = 0.15
TRAIN, VALIDATION, TEST, UNSETTLED = "train", "validation", "test", "unsettled"


def is_sampled(salt: str, family: str, share: float) -> bool:
    """Return whether a family is in a pseudo-random `share` of all families, by a salted hash of its id."""
    return int(hashlib.sha256(f"{salt}:{family}".encode()).hexdigest()[:8], 16) < share * 16**8


def split_of(family: str, held_out: bool) -> str:
    """Choose a meme's split: test if it is held out, or else train or validation by its family's hash."""
    if held_out:
        return TEST
    return VALIDATION if is_sampled(VALIDATION, family, VALIDATION_SHARE) else TRAIN


def held_out_with_look_alikes(states: Sequence[MemeState], candidates: Iterable[MemeState]) -> set[str]:
    """Return the `candidates` that are held out, or look like one of `states` that is.

    Imports on two machines, or a meme between two families, can put look-alikes on both sides.
    """
    held_out = {state.meme: facts for state in states if (facts := state.facts).held_out}
    families = {facts.family for facts in held_out.values()}
    hashes = HashIndex(facts.pdq for facts in held_out.values())
    index = cache(lambda: Index((meme, facts.encoded_fingerprint()) for meme, facts in held_out.items()))

    def is_look_alike(facts: Facts) -> bool:
        if facts.family in families or hashes.has_match(facts.pdq):
            return True
        return bool(facts.fingerprint and index().family(facts.decoded_fingerprint()))

    return {state.meme for state in candidates if is_look_alike(state.facts)}
