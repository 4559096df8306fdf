"""Put one meme in the pool: as a new one, as a copy of one that is there, or not at all.

Each is one transaction. Threads and processes take turns, a meme at a time.
"""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from filelock import FileLock
from PIL import Image

from meme_models.labelling.importing.finds import MAX_FILE_NAME, GivenInfo, clean_text
from meme_models.labelling.pool import Pool
from meme_models.labelling.queue.decisions import following_the_ruling
from meme_models.labelling.reposts import as_still, is_taken_down, look_up
from meme_models.labelling.splits import HELD_OUT_SHARE, is_sampled
from meme_models.labelling.store.events import Facts, FileInfo, Import, Queued, Ruling, Takedown, id_of_file
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.pictures import CLIP
from meme_models.labelling.store.store import Store
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.index import Found
from meme_models.reading.media.picture import Picture
from meme_models.reading.media.transcode import transcode
from meme_models.reading.words import Reading

MAX_CAPTION = 5000
_LONGEST_SIDE = 16_000
_FRAME_MILLISECONDS, _LOOP_MILLISECONDS = 1500, 24_000


@dataclass(frozen=True)
class Arrival:
    """A decoded and read meme, ready to import. `caption` is what was read or heard.

    `stored` is the picture to keep. A clip's `picture` is one of its frames, and `stored_clip` is kept too.
    """

    picture: Picture
    reading: Reading
    fingerprint: Fingerprint
    caption: str
    stored: bytes
    file_info: FileInfo
    given: GivenInfo
    stored_clip: bytes | None = None
    score: float | None = None
    model: str | None = None

    @classmethod
    def of(cls, picture: Picture, reading: Reading, file_info: FileInfo, given: GivenInfo) -> "Arrival":
        """Prepare a meme for import: clean its caption, fingerprint it and re-encode its picture."""
        caption = clean_text(f"{reading.text} {reading.transcript}", MAX_CAPTION) or ""
        picture, reading = as_still(picture, reading)
        fingerprint, stored = Fingerprint.of(picture, reading), _encode_without_metadata(picture)
        clip = transcode(picture.clip.content) if picture.clip else None
        return cls(picture, reading, fingerprint, caption, stored, file_info, given, clip)


def make_file_info(sha256: str, given: GivenInfo, **details: Any) -> FileInfo:
    """Record a file's hash with the label and caption that came with it, and any other `details`."""
    caption = clean_text(given.caption, MAX_CAPTION)
    return FileInfo(sha256=sha256, given_label=given.label, given_caption=caption, **details)


def _encode_without_metadata(picture: Picture) -> bytes:
    """Encode only a picture's pixels. An animation keeps the frames that were read, shown slowly."""
    width, height = (min(side, _LONGEST_SIDE) for side in picture.image.size)
    first, *rest = (frame.resize((width, height)) for frame in picture.frames)
    file = io.BytesIO()
    if rest:
        duration = min(_FRAME_MILLISECONDS, _LOOP_MILLISECONDS // len(picture.frames))
        first.save(file, "WEBP", save_all=True, append_images=rest, duration=duration, quality=90)
    else:
        first.save(file, "JPEG", quality=90)
    return file.getvalue()


class Placed(NamedTuple):
    """What became of an imported file. `conflict` says how its label goes against the pool's.

    The label of a meme that was added stands all the same.
    """

    meme: str
    how: Literal["added", "merged", "known", "taken down"]
    conflict: str | None = None


def place_known_file(store: Store, file_info: FileInfo, given: GivenInfo) -> Placed | None:
    """Merge a file that the pool knows by its hash, without decoding it. Return None for an unknown file."""
    with store.transaction():
        meme = store.log.meme_with_file(file_info.sha256) or given.meme or id_of_file(file_info.sha256)
        if store.log.is_taken_down(meme):
            return Placed(meme, "taken down")
        return next((_merge_copy(store, state, file_info, given) for state in store.states_of([meme])), None)


def place(pool: Pool, arrival: Arrival, is_cleared: Callable[[str], bool] = lambda _: False) -> Placed:
    """Add a meme, or merge it with one that it is a plain copy of. Call it outside a transaction.

    `is_cleared` judges the words of a watermark that only one of them has. By default they stay two memes.
    """
    store = pool.store
    with FileLock(store.path.with_suffix(".place.lock")):
        if placed := place_known_file(store, arrival.file_info, arrival.given):
            return placed
        found = look_up(pool, arrival.picture, arrival.fingerprint, arrival.reading)
        plain = (one for one in found.reposts if one.is_plain)
        copy = next((one for one in plain if not (text := one.changes.watermarks) or is_cleared(text)), None)
        with store.transaction():
            if not copy:
                return _add_new_meme(store, arrival, found)
            for state in store.states_of([copy.id]):
                is_shareable = state.is_private or not arrival.file_info.from_queue
                is_better = (
                    copy.is_sharper and is_shareable and _may_replace_picture(store, state.meme, arrival)
                )
                sharper = arrival if is_better else None
                return _merge_copy(store, state, arrival.file_info, arrival.given, sharper)
            return Placed(copy.id, "taken down")


def _add_new_meme(store: Store, arrival: Arrival, found: Found) -> Placed:
    """Store a new meme with its picture and any given label, unless a takedown covers it."""
    file_info, given = arrival.file_info, arrival.given
    meme = given.meme or id_of_file(file_info.sha256)
    if is_taken_down(store, meme, arrival.fingerprint, arrival.picture):
        if store.log.of_meme(meme):
            # A wipe took it, and its answers would wait for it for ever.
            store.merge([Takedown(meme=meme)])
        return Placed(meme, "taken down")
    family, held_out = (given.family, False) if given.family else _choose_family(store, meme, found)
    facts = Facts(
        caption=file_info.given_caption or arrival.caption,
        pdq=arrival.fingerprint.pdq,
        quality=arrival.fingerprint.quality,
        family=family,
        held_out=held_out or given.held_out,
        score=arrival.score,
        model=arrival.model,
        fingerprint=arrival.fingerprint.encode(),
    )
    store.record(Import(meme=meme, facts=facts, file_info=file_info))
    store.pictures.add(meme, arrival.stored)
    if arrival.stored_clip:
        store.pictures.add(meme + CLIP, arrival.stored_clip)
    if given.entry:
        store.record(replace(given.entry, meme=meme))
    if given.label:
        store.record(_ruling_from(meme, given))
        for near in store.states_of([repost.id for repost in found.reposts]):
            if (decision := near.owners_decision) and decision.label != given.label:
                conflict = f"it is nearly the same as meme {near.meme}, which is {decision.label}"
                return Placed(meme, "added", f"{conflict}; both labels stand")
    return Placed(meme, "added")


def _merge_copy(
    store: Store, state: MemeState, file_info: FileInfo, given: GivenInfo, sharper: Arrival | None = None
) -> Placed:
    """Record a file as a copy of a meme, with its caption and label, and its picture if it is `sharper`."""
    is_new = not any(file_info.adds_nothing_to(earlier) for earlier in state.files)
    facts = replace(state.facts, held_out=state.facts.held_out or given.held_out)
    if sharper:
        store.pictures.add_sharper(state.meme, sharper.stored, store.reserve_time())
        facts = replace(facts, fingerprint=sharper.fingerprint.encode())
        if sharper.model:
            facts = replace(facts, score=sharper.score, model=sharper.model)
        if not any(earlier.given_caption for earlier in state.files):
            facts = replace(facts, caption=sharper.caption)
    if is_new and file_info.given_caption:
        facts = replace(facts, caption=file_info.given_caption)
    if facts != state.facts:
        facts, is_new = facts.next_revision(), True
    if is_new:
        store.record(Import(meme=state.meme, facts=facts, file_info=file_info))
    if given.entry:
        _add_entry(store, state, given.entry)
    conflict = _apply_given_label(store, state, given) if given.label else None
    return Placed(state.meme, "merged" if is_new else "known", conflict)


def _add_entry(store: Store, state: MemeState, entry: Queued) -> None:
    """Queue a known meme once more, unless this is a resend. A positive ruling settles it at once."""
    if any(map(entry.repeats, state.queue.entries)):
        return
    store.record(replace(entry, meme=state.meme))
    if (ruling := state.owners_decision) and ruling.label == state.policy.classes[1]:
        (queued,) = store.states_of([state.meme])
        if decision := following_the_ruling(queued):
            store.record(decision)


def _apply_given_label(store: Store, state: MemeState, given: GivenInfo) -> str | None:
    """Record the label that came with a copy, and return the conflict if it does not stand.

    An imported label overrides nobody, and two that differ cancel.
    """
    ruling = state.ruling
    if given.source is None:
        if ruling and ruling.source is None and ruling.label == state.policy.classes[1] != given.label:
            return (
                f"it or a copy was ruled {ruling.label}, which stands until that is changed on the Manage tab"
            )
        store.record(_ruling_from(state.meme, given))
    if state.gold or (given.source and ruling and ruling.source is None):
        decided = state.gold or (ruling and ruling.label)
        if not decided:
            return "an owner took its ruling back, so it stays without one"
        return None if decided == given.label else f"an owner made it {decided}, which stands"
    if given.source is None:
        return None
    earlier = {file_info.given_label for file_info in state.files} | {ruling and ruling.label}
    if earlier & set(state.policy.classes) - {given.label}:
        if ruling and ruling.label:
            store.record(Ruling(meme=state.meme, source=given.source))
        return "it was also imported with the other label, so it gets neither"
    if ruling:
        return None
    against = sum(vote.label != given.label for vote in state.decided_votes)
    if against and 2 * against >= len(state.decided_votes):
        return f"{against} of its {len(state.decided_votes)} votes say otherwise, so the votes decide"
    store.record(_ruling_from(state.meme, given))
    return None


def _ruling_from(meme: str, given: GivenInfo) -> Ruling:
    return Ruling(
        meme=meme,
        label=given.label,
        ruled_by=given.ruled_by,
        source=given.source,
        origin=clean_text(given.origin, MAX_FILE_NAME),
        confidence=given.confidence,
        details=given.details,
    )


def _choose_family(store: Store, meme: str, found: Found) -> tuple[str, bool]:
    """Return a new meme's look-alike group and whether it is held out, which the whole group shares."""
    known = {state.meme: state.facts for state in store.states_of(found.family)}
    relatives = [known[other] for other in found.family if other in known]
    if not relatives:
        return meme, is_sampled("held-out", meme, HELD_OUT_SHARE)
    nearest = relatives[0] if found.repost else max(relatives, key=lambda facts: facts.held_out)
    return nearest.family, nearest.held_out


def _may_replace_picture(store: Store, meme: str, arrival: Arrival) -> bool:
    """Return whether a copy has more pixels than the stored picture, and no takedown covers it."""
    kept = store.pictures.get(store.pictures.sharpest(meme))
    if not kept or is_taken_down(store, meme, arrival.fingerprint, arrival.picture):
        return False
    # Noise and sharpening look like detail, so detail alone is not enough.
    return math.prod(arrival.picture.image.size) > math.prod(Image.open(io.BytesIO(kept)).size)
