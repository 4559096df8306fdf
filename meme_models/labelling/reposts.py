"""Which of the pool's memes does a meme repeat? Any thread may ask, outside a transaction."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import TypeVar

from PIL.Image import Transpose

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import Event, Facts, Takedown
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.store import Store
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.hashes import HashIndex, turned_hashes
from meme_models.matching.index import CANDIDATES, Found, Frames, Index
from meme_models.reading.media.decode import decode
from meme_models.reading.media.picture import Picture
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.reading.reader import read
from meme_models.reading.words import Reading, Word
from meme_models.sources.files import UnreadableFile

Receipt = TypeVar("Receipt")
_NEIGHBOURS_OF_A_TAKEDOWN = 200
_UNREAD = Reading(())


def look_up(pool: Pool, picture: Picture, fingerprint: Fingerprint, reading: Reading = _UNREAD) -> Found:
    """Find the pool's memes that a picture repeats. `fingerprint` is `Fingerprint.of(picture, reading)`.

    With no `reading`, a watermark counts as an addition. A picture that is only on the Hub is fetched.
    """

    def frames_of(meme: str) -> Frames:
        return _frames(pool.picture(meme), reading.turn) if pool.store.memes.state(meme) else ()

    nearest = Index(pool.store.fingerprints.nearest(fingerprint).items())
    frames = picture.turned(reading.turn)
    found = nearest.look_up(
        fingerprint, frames, frames_of, reading.lettering, lambda meme: _lettering(pool.picture(meme))
    )
    if picture.has_every_frame:
        return found
    # Anything may be on the frames that were not kept.
    unseen = (replace(one, changes=replace(one.changes, adds=True)) for one in found.reposts)
    return replace(found, reposts=tuple(unseen))


def is_taken_down(store: Store, meme: str, fingerprint: Fingerprint, picture: Picture) -> bool:
    """Whether a takedown covers a picture. `meme` is the id that it has in the pool, or would get."""
    stones = store.log.of_kind(Takedown)
    if store.log.is_taken_down(meme) or any(stone.covers(meme, fingerprint) for stone in stones):
        return True
    # These hold only a hash, and a fingerprint cannot say what its own would be the other ways up.
    hashed = [stone for stone in stones if stone.pdq]
    turned = (replace(fingerprint, pdq=one) for one in (turned_hashes(picture.image) if hashed else ()))
    return any(stone.covers(meme, one) for one in turned for stone in hashed)


def take_down(store: Store, state: MemeState, record: Callable[[Event], Receipt]) -> Receipt:
    """Take a meme down, with its reposts in the pool, even those that are turned or add something around it.

    A meme that lacks a part of it, or is drawn on it, is spared. Nothing waits for the Hub.
    """
    began, facts = store.tick(), _with_fingerprint(store, state)
    unspared, doomed = Takedown.of(state.meme, facts, ()), facts.decoded_fingerprint()
    frames = _upright_frames_at_hand(store, state.meme, doomed)
    original = Index([(state.meme, doomed.encode())])
    turns = {turn.name: doomed.turned(turn) for turn in Transpose}
    turned = Index((name, one.encode()) for name, one in turns.items())

    def neighbours() -> dict[str, Fingerprint]:
        nearest = store.fingerprints.nearest(doomed, _NEIGHBOURS_OF_A_TAKEDOWN)
        for one in turns.values():
            nearest |= store.fingerprints.nearest(one)
        return {meme: Fingerprint.decode(one) for meme, one in nearest.items() if meme != state.meme}

    def turned_frames(name: str) -> Frames:
        return [frame.transpose(Transpose[name]) for frame in frames]

    reposts, spared = [], []
    for at, (meme, other) in enumerate(neighbours().items()):
        if (is_covered := unspared.covers(meme, other)) or at < CANDIDATES:
            theirs = _upright_frames_at_hand(store, meme, other)
            if _shows_all(original.look_up(other, theirs, lambda _: frames)) or (
                is_covered and _shows_all(turned.look_up(other.turned(None), theirs, turned_frames))
            ):
                reposts.append(meme)
            elif is_covered:
                spared.append(meme)
    takedown = replace(unspared, spared=tuple(sorted(spared)), reposts=tuple(reposts) or None)
    receipt = record(takedown)
    # One may have been imported while these were compared.
    for meme, other in neighbours().items():
        if takedown.covers(meme, other) and _came_after(store, meme, began):
            record(Takedown(meme=meme))
    return receipt


def _shows_all(found: Found) -> bool:
    return bool(found.repost and found.repost.is_whole and not found.repost.changes.is_stamped)


def _came_after(store: Store, meme: str, time: int) -> bool:
    return any(state.imports[0].at > time for state in store.states_of([meme]))


def kept_from_training(states: Sequence[MemeState], asked: Iterable[MemeState]) -> set[str]:
    """Of `asked`, those that are held out or are kin to one of `states` that is.

    Imports on two machines, or a meme between two families, can put look-alikes on both sides.
    """
    held_out = {state.meme: facts for state in states if (facts := state.facts).held_out}
    families = {facts.family for facts in held_out.values()}
    hashes = HashIndex(facts.pdq for facts in held_out.values())
    index = cache(lambda: Index((meme, facts.encoded_fingerprint()) for meme, facts in held_out.items()))

    def is_kin(facts: Facts) -> bool:
        if facts.family in families or hashes.near(facts.pdq):
            return True
        return bool(facts.fingerprint and index().family(facts.decoded_fingerprint()))

    return {state.meme for state in asked if is_kin(state.facts)}


def _with_fingerprint(store: Store, state: MemeState) -> Facts:
    """A tombstone made from 0.1.0's hash alone would miss most reposts."""
    if not state.facts.fingerprint and (content := store.pictures.get(store.pictures.sharpest(state.meme))):
        with suppress(MemeModelsError):
            picture = decode(content)
            encoded = Fingerprint.of(picture, read(picture, DEFAULT_ENGINE)).encode()
            return replace(state.facts, fingerprint=encoded)
    return state.facts


def _lettering(content: bytes) -> Sequence[Word]:
    return read(decode(content), DEFAULT_ENGINE).lettering


def _upright_frames_at_hand(store: Store, meme: str, fingerprint: Fingerprint) -> Frames:
    frames = _frames(store.pictures.get(store.pictures.sharpest(meme)) or b"")
    turn = fingerprint.turn_from(frames[0]) if frames else None
    return frames if turn is None else [frame.transpose(turn) for frame in frames]


def _frames(content: bytes, turn: Transpose | None = None) -> Frames:
    try:
        return decode(content).turned(turn)
    except UnreadableFile:
        return ()
