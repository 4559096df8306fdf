"""The decisions on the shared queue: how one is made, how a bot reads them, and what nobody decides."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from meme_models.labelling.pool import Pool
from meme_models.labelling.store.events import Decision, Expired, Queued
from meme_models.labelling.store.meme_state import MemeState
from meme_models.labelling.store.queue_state import KEEP, REMOVE, SETTLING, UNDO, VIOLATION, QueueState
from meme_models.labelling.store.store import Store
from meme_models.runtime.threads import batches

PAGE_SIZE = 200
DAY = 24 * 3600 * 10**6


def decision_on(queue: QueueState, entries: Sequence[Queued], choice: str, **fields: Any) -> Decision:
    """Make the event for a choice on these entries. It lists the refs that it settles or opens again."""
    changed = [entry for entry in entries if choice in SETTLING or queue.choice_on(entry)]
    return Decision(
        meme=entries[0].meme,
        choice=choice,
        entries=tuple(entry.id for entry in entries),
        refs=tuple((entry.caller, entry.ref) for entry in changed),
        **fields,
    )


def following_the_ruling(state: MemeState, ruled_by: str | None = None) -> Decision | None:
    """Make the decision that brings a meme's entries into line with its ruling, if they are not.

    A positive ruling removes them all. Without one, those that were removed for it go back to a person, who
    has their posts to read.
    """
    queue, ruling = state.queue, state.owners_decision
    is_positive = bool(ruling and ruling.label == state.policy.classes[1])
    entries = [entry for entry in queue.entries if (queue.choice_on(entry) == VIOLATION) != is_positive]
    return (
        decision_on(queue, entries, VIOLATION if is_positive else UNDO, ruled_by=ruled_by)
        if entries
        else None
    )


def removal_of(states: Sequence[MemeState]) -> Decision | None:
    """Make the decision that tells bots to remove memes which are being taken down. It outlasts them."""
    refs = tuple((entry.caller, entry.ref) for state in states for entry in state.queue.entries)
    return Decision(meme="", choice=REMOVE, entries=(), refs=refs) if refs else None


class Page(NamedTuple):
    decisions: list[dict[str, Any]]
    cursor: int
    more: bool


def decisions_after(pool: Pool, cursor: int, caller: str | None, lag_seconds: float) -> Page:
    """Give the next saved decisions on a caller's entries, in order. An owner, who is None, gets them all.

    With a dataset, the last `lag_seconds` are held back, since a server that is being replaced may yet save
    an earlier one.
    """
    listed: list[dict[str, Any]] = []
    horizon = time.time_ns() // 1000 - lag_seconds * 10**6
    with pool.store.snapshot():
        events = pool.store.log.after(Decision, cursor, PAGE_SIZE)
        for event in events:
            if pool.mirror and not (event.at <= horizon and pool.is_saved(event)):
                return Page(listed, cursor, more=False)
            cursor = event.at
            if refs := [ref for sender, ref in event.refs if caller in (None, sender)]:
                listed.append(
                    {
                        "cursor": str(cursor),
                        "meme": event.meme or None,
                        "decision": {KEEP: KEEP, VIOLATION: REMOVE, REMOVE: REMOVE}.get(
                            event.choice, "reopen"
                        ),
                        "breaks_policy": event.choice == VIOLATION,
                        "refs": list(dict.fromkeys(filter(None, refs))),
                    }
                )
    return Page(listed, cursor, more=len(events) == PAGE_SIZE)


def erase_undecided(store: Store, days: int) -> int:
    """Erase the entries that nobody has decided in this many days, and count their memes.

    A meme goes too if they were all that kept it in the pool. It may be queued again.
    """
    cutoff, count = max(0, store.reserve_time() - days * DAY), 0
    for memes in batches(store.queue.waiting_since_before(cutoff), PAGE_SIZE):
        with store.transaction():
            for state in store.states_of(memes):
                if stale := tuple(entry.id for entry in state.queue.never_settled if entry.at < cutoff):
                    is_wanted = not state.is_private or state.ruling or state.gold or state.answers
                    is_whole = not is_wanted and len(stale) == len(state.queue.entries)
                    store.record(Expired(meme=state.meme, entries=None if is_whole else stale))
                    count += 1
    return count
