"""Put a meme that the model stopped in the shared queue, with its post."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import replace

from meme_models.labelling.importing.finds import MAX_FILE_NAME, GivenInfo, clean_text
from meme_models.labelling.importing.placing import Arrival, place, place_known_file
from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import FileInfo, Queued
from meme_models.reading.media.decode import decode
from meme_models.scoring.judging import Result
from meme_models.sources.files import NamedBytes


def entry_for(
    result: Result, is_flagged: bool, source: str | None, caller: str | None, ref: str | None
) -> Queued:
    """Make the entry of a scored meme. `source` says where its verdict comes from, if not from the score."""
    row = result.row
    return Queued(
        meme="",
        caller=caller,
        ref=ref,
        post=result.post,
        name=clean_text(row["path"], MAX_FILE_NAME) or "meme",
        row=json.dumps(row),
        flagged=is_flagged,
        score=row["score"] or 0.0,
        source=source,
        seconds=result.seconds,
        post_alone=result.stopped_by_post or None,
    )


def enqueue(
    pool: Pool, file: NamedBytes, result: Result, entry: Queued, is_cleared: Callable[[str], bool]
) -> Queued | None:
    """Store a meme and its entry at once, and give the entry. A meme that was taken down gives None.

    The same entry is stored only once, however often it is sent. `is_cleared` is as for `place`.
    """
    given = GivenInfo(entry=entry)
    file_info = FileInfo(sha256=hashlib.sha256(file.content).hexdigest(), from_queue=True)
    if not (placed := place_known_file(pool.store, file_info, given)):
        arrival = Arrival.of(decode(file), result.meme.reading, file_info, given)
        placed = place(
            pool, replace(arrival, score=result.alone["score"], model=result.row["model"]), is_cleared
        )
    entries = (one for state in pool.store.states_of([placed.meme]) for one in state.queue.entries)
    return next(filter(entry.repeats, entries), None)
