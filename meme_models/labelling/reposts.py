"""Find a meme's reposts in the pool, and take them down. Any thread may call these, outside a transaction."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TypeVar

from PIL.Image import Transpose

from meme_models.common.errors import MemeModelsError
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import Facts, Takedown
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.store import Store
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.hashes import turned_hashes
from meme_models.matching.index import CANDIDATES, Found, Frames, Index
from meme_models.reading.media.decode import decode
from meme_models.reading.media.picture import Picture
from meme_models.reading.ocr import DEFAULT_ENGINE
from meme_models.reading.reader import read
from meme_models.reading.words import Passage, Reading, Word
from meme_models.sources.files import UnreadableFile

Receipt = TypeVar("Receipt")
_TAKEDOWN_NEIGHBOURS = 200
_UNREAD = Reading(())


def look_up(pool: Pool, picture: Picture, fingerprint: Fingerprint, reading: Reading = _UNREAD) -> Found:
    """Find the pool's memes that a picture repeats. `fingerprint` is `Fingerprint.of(picture, reading)`.

    With no `reading`, a watermark counts as an addition. A picture that is only on the Hub is fetched.
    A frame says nothing of the rest of a clip, so a clip is never a plain copy, and is never repeated.
    """

    def frames_of(meme: str) -> Frames:
        return _decode_frames(pool.picture(meme), reading.turn) if pool.store.memes.state(meme) else ()

    def lettering_of(meme: str) -> Sequence[Word]:
        return read(decode(pool.picture(meme)), DEFAULT_ENGINE).lettering

    nearest = Index(pool.store.fingerprints.nearest(fingerprint).items())
    frames = picture.turned(reading.turn)
    found = nearest.look_up(fingerprint, frames, frames_of, reading.lettering, lettering_of)
    found = replace(
        found, reposts=tuple(one for one in found.reposts if not pool.store.pictures.has_clip(one.id))
    )
    if picture.has_every_frame and not picture.clip:
        return found
    # Anything may be on the frames that were not kept.
    unseen = (replace(one, changes=replace(one.changes, adds=True)) for one in found.reposts)
    return replace(found, reposts=tuple(unseen))


def frames_as_memes(picture: Picture, reading: Reading) -> Iterator[tuple[Picture, Reading]]:
    """Yield each judged frame of an animation or a clip as a still picture with its own reading."""
    passages = {one.frame: one for one in reversed(reading.passages)}
    for at, frame in enumerate(picture.stream(reading.turn) if picture.is_animated else ()):
        if at in passages:
            yield _frame_as_meme(replace(picture, frames=(frame.image,)), reading, passages[at])


def as_still(picture: Picture, reading: Reading) -> tuple[Picture, Reading]:
    """Give the frame that stands for a clip in the pool, with its reading. Anything else stays as it is."""
    if not (picture.clip and picture.is_animated):
        return picture, reading
    frame = next(islice(picture.stream(reading.turn), reading.frame, None))
    return _frame_as_meme(replace(picture, frames=(frame.image,)), reading, reading.passages[0])


def _frame_as_meme(frame: Picture, reading: Reading, passage: Passage) -> tuple[Picture, Reading]:
    lines = tuple(reading.lines[line] for line in passage.lines)
    lettering = tuple(replace(word, frame=0) for word in reading.lettering if word.frame == passage.frame)
    return frame, Reading(lines, lettering=lettering, passages=(Passage(tuple(range(len(lines)))),))


def is_taken_down(store: Store, meme: str, fingerprint: Fingerprint, picture: Picture) -> bool:
    """Return whether a takedown covers a picture. `meme` is the id that it has in the pool, or would get."""
    takedowns = store.log.of_kind(Takedown)
    if store.log.is_taken_down(meme) or any(takedown.covers(meme, fingerprint) for takedown in takedowns):
        return True
    # These hold only a hash, and a fingerprint cannot say what its own would be the other ways up.
    hashed = [takedown for takedown in takedowns if takedown.pdq]
    turned = (replace(fingerprint, pdq=one) for one in (turned_hashes(picture.image) if hashed else ()))
    return any(takedown.covers(meme, one) for one in turned for takedown in hashed)


def take_down(store: Store, state: MemeState, record: Callable[[Takedown], Receipt]) -> Receipt:
    """Take a meme down, with its reposts in the pool, even those that are turned or add something around it.

    A meme that lacks a part of it, or is drawn on it, is spared. Nothing waits for the Hub.
    """
    began, facts = store.reserve_time(), _facts_with_fingerprint(store, state)
    tombstone, fingerprint = Takedown.of(state.meme, facts, ()), facts.decoded_fingerprint()
    frames = _local_upright_frames(store, state.meme, fingerprint)
    original = Index([(state.meme, fingerprint.encode())])
    turns = {turn.name: fingerprint.turned(turn) for turn in Transpose}
    turned = Index((name, one.encode()) for name, one in turns.items())

    def neighbours() -> dict[str, Fingerprint]:
        nearest = store.fingerprints.nearest(fingerprint, _TAKEDOWN_NEIGHBOURS)
        for one in turns.values():
            nearest |= store.fingerprints.nearest(one)
        return {meme: Fingerprint.decode(one) for meme, one in nearest.items() if meme != state.meme}

    def turned_frames(name: str) -> Frames:
        return [frame.transpose(Transpose[name]) for frame in frames]

    reposts, spared = [], []
    for rank, (meme, other) in enumerate(neighbours().items()):
        if (is_covered := tombstone.covers(meme, other)) or rank < CANDIDATES:
            theirs = _local_upright_frames(store, meme, other)
            if _is_whole_repost(original.look_up(other, theirs, lambda _: frames)) or (
                is_covered and _is_whole_repost(turned.look_up(other.turned(None), theirs, turned_frames))
            ):
                reposts.append(meme)
            elif is_covered:
                spared.append(meme)
    takedown = replace(tombstone, spared=tuple(sorted(spared)), reposts=tuple(reposts) or None)
    receipt = record(takedown)
    # One may have been imported while these were compared.
    for meme, other in neighbours().items():
        if takedown.covers(meme, other) and any(one.imports[0].at > began for one in store.states_of([meme])):
            record(Takedown(meme=meme))
    return receipt


def _is_whole_repost(found: Found) -> bool:
    """Return whether the match shows the whole original, with nothing drawn on it."""
    return bool(found.repost and found.repost.is_whole and not found.repost.changes.is_stamped)


def _facts_with_fingerprint(store: Store, state: MemeState) -> Facts:
    """Return a meme's facts, adding a fingerprint if it has only 0.1.0's hash, which misses most reposts."""
    if not state.facts.fingerprint and (content := store.pictures.get(store.pictures.sharpest(state.meme))):
        with suppress(MemeModelsError):
            picture = decode(content)
            encoded = Fingerprint.of(picture, read(picture, DEFAULT_ENGINE)).encode()
            return replace(state.facts, fingerprint=encoded)
    return state.facts


def _local_upright_frames(store: Store, meme: str, fingerprint: Fingerprint) -> Frames:
    """Decode a meme's picture from this disk, turned as its fingerprint is. Nothing is fetched."""
    frames = _decode_frames(store.pictures.get(store.pictures.sharpest(meme)) or b"")
    turn = fingerprint.turn_from(frames[0]) if frames else None
    return frames if turn is None else [frame.transpose(turn) for frame in frames]


def _decode_frames(content: bytes, turn: Transpose | None = None) -> Frames:
    """Decode a file into its frames, turned if asked. An unreadable file has none."""
    try:
        return decode(content).turned(turn)
    except UnreadableFile:
        return ()
