"""The pool: events go in, in any order, and the tables that the queue reads follow from them."""

import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from meme_models.labelling.store.database import Database, Notes, ShardLedger
from meme_models.labelling.store.event_log import E, EventLog
from meme_models.labelling.store.events import (
    WITHDRAWABLE,
    Block,
    Event,
    Expired,
    Guidelines,
    Import,
    Rules,
    Takedown,
    Withdraw,
)
from meme_models.labelling.store.meme_index import MemeIndex
from meme_models.labelling.store.meme_state import MemeState, state_of
from meme_models.labelling.store.pictures import Pictures
from meme_models.labelling.store.policy_history import PolicyHistory, history_of
from meme_models.labelling.store.queue_index import QueueIndex
from meme_models.labelling.store.queue_state import QueueState
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.index import CANDIDATES, Index
from meme_models.policies import Policy
from meme_models.runtime.cache import forget

_BATCH_ROWS = 500


class FingerprintIndex:
    """The memes' fingerprints in memory, kept in step with the events of every process.

    Threads may share it. Ask outside a transaction: it waits for the database while it holds its lock.
    """

    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._lock = threading.Lock()
        self._index = Index()
        self._revisions: dict[str, int] = {}
        self._read_to = 0

    def nearest(self, new: Fingerprint, each_way: int = CANDIDATES) -> dict[str, str]:
        """Return the nearest memes by picture and by caption, with their encoded fingerprints."""
        with self._lock:
            self._update()
            return self._index.nearest(new, each_way)

    def _update(self) -> None:
        """Add to the index the memes imported since the last call, and remove those that were erased."""
        # What erases rows is itself a newer row, so SQLite never uses a row's number twice.
        last = self._log.last_row()
        changed: dict[str, str | None] = {}
        for start in range(self._read_to, last, _BATCH_ROWS):
            for event in self._log.imports_and_erasures(start, min(start + _BATCH_ROWS, last)):
                if not isinstance(event, Import):
                    if not self._log.has_import(event.meme):
                        changed[event.meme] = None
                        self._revisions.pop(event.meme, None)
                elif (revision := event.facts.revision or 0) > self._revisions.get(event.meme, -1):
                    self._revisions[event.meme] = revision
                    changed[event.meme] = event.facts.encoded_fingerprint()
        if not self._index:
            self._index = Index((meme, encoded) for meme, encoded in changed.items() if encoded)
        else:
            for meme, encoded in changed.items():
                if encoded:
                    self._index.add(meme, encoded)
                else:
                    self._index.remove(meme)
        self._read_to = last


class Store:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = database = Database(path)
        self.transaction, self.snapshot, self.close = database.transaction, database.snapshot, database.close
        self.log = EventLog(database)
        self.memes = MemeIndex(database)
        self.queue = QueueIndex(database)
        self.pictures = Pictures(database, self.log)
        self.fingerprints = FingerprintIndex(self.log)
        self.shards = ShardLedger(database)
        self.notes = Notes(database)
        self._clock = self.log.last_time()
        self._clock_lock = threading.Lock()

    def reserve_time(self, span: int = 1) -> int:
        """Reserve `span` timestamps, later than any event seen from any clock, and return the first."""
        with self._clock_lock:
            start = max(time.time_ns() // 1000, self._clock + 1)
            self._clock = start + span - 1
            return start

    def quorum(self) -> int:
        """Return how many votes a meme needs."""
        return self.log.rules().votes_per_meme

    def policies(self) -> PolicyHistory:
        return history_of(tuple(self.log.of_kind(Guidelines)))

    def policy(self) -> Policy:
        return self.policies().current.policy

    def states_of(self, memes: Sequence[str]) -> list[MemeState]:
        """Return these memes' states at one moment, sorted by id. Unknown memes are left out."""
        with self.snapshot():
            histories, quorum, blocked = self.log.histories(memes), self.quorum(), self.log.blocked()
            asked = self.policies().asked
        states = (state_of(meme, own, quorum, blocked, asked) for meme, own in histories.items())
        return [state for state in states if state.imports]

    def record(self, event: E) -> E:
        """Add an event that happens now, and return it with its time and era filled in.

        The caller must already have compared an import or a takedown with the pool, pixels and all.
        """
        with self.transaction():
            era = self.log.era(event.annotator) if isinstance(event, WITHDRAWABLE) else 0
            timestamped = replace(event, at=self.reserve_time(), era=era)
            self._apply([timestamped], None)
        return timestamped

    def merge(self, events: Iterable[Event], shard: str | None = None) -> None:
        """Add events, which `shard` on the Hub holds if it is given. Known and erased events add nothing."""
        with self.transaction():
            self._take_down_new_reposts(self._apply(events, shard), is_from_hub=bool(shard))

    def _apply(self, events: Iterable[Event], shard: str | None) -> list[Event]:
        """Store events, update the derived tables, and return the events that were new."""
        new = []
        touched: set[str] = set()
        before = self.policies().asked
        for event in events:
            with self._clock_lock:
                self._clock = max(self._clock, event.at)
            if self.log.is_erased(event):
                if shard:
                    self.shards.taint(shard)
            elif self.log.insert(event, shard):
                new.append(event)
                touched.update(self._apply_side_effects(event))
        quorum, blocked, asked = self.quorum(), self.log.blocked(), self.policies().asked
        if (asked.policy.id, asked.at) != (before.policy.id, before.at):
            touched.update(self.memes.ids())
        for meme in touched.union(*map(self.log.memes_with_file_id, touched)):
            state = state_of(meme, self.log.histories([meme]).get(meme, ()), quorum, blocked, asked)
            self.memes.write(state)
            self.queue.write(meme, state.queue if state.imports else QueueState())
        return new

    def _take_down_new_reposts(self, new: list[Event], is_from_hub: bool) -> None:
        """Take down the memes that a tombstone covers, where the two have not been compared yet.

        Two that are both on the Hub have been, by whoever sent the later. A takedown that a browser resends
        after a wipe has been compared with none of the memes that were added since.
        """
        if imports := [event for event in new if isinstance(event, Import) and not event.facts.revision]:
            takedowns = self.log.unsent_takedowns() if is_from_hub else self.log.of_kind(Takedown)
            self._take_down_covered(imports, takedowns)
        if takedowns := [event for event in new if isinstance(event, Takedown) and event.has_tombstone]:
            since = [] if is_from_hub else self.log.imports_of_memes_since(min(one.at for one in takedowns))
            self._take_down_covered(self.log.imports_of_unsent_memes() + since, takedowns)

    def _take_down_covered(self, imports: list[Import], takedowns: list[Takedown]) -> None:
        """Take down each imported meme that one of the tombstones covers and does not spare."""
        for event in imports if takedowns else ():
            fingerprint = event.facts.decoded_fingerprint()
            covering = (takedown for takedown in takedowns if takedown.covers(event.meme, fingerprint))
            if any(self.log.file_ids(event.meme).isdisjoint(takedown.spared or ()) for takedown in covering):
                self._take_down([event.meme])

    def _take_down(self, reposts: Sequence[str]) -> None:
        """Erase memes with timeless takedown events, so that every instance makes the same ones."""
        self._apply([Takedown(meme=meme) for meme in reposts], None)

    def _apply_side_effects(self, event: Event) -> list[str]:
        """Erase what a new event erases, and return the memes whose state it may change."""
        match event:
            case Takedown():
                # After a wipe, the meme and its answers may go by the id of any of its files.
                aliases = self.log.file_ids(event.meme).union(self.log.memes_with_file_id(event.meme))
                forget(self.path.parent.parent, [event.meme])  # Its cached training features.
                self.log.erase_meme(event.meme)
                self.pictures.erase(event.meme)
                self.memes.erase(event.meme)
                unspared = aliases - {event.meme, *(event.spared or ())}
                self._take_down([*(event.reposts or ()), *sorted(unspared)])
            case Expired():
                self.log.erase_expired(event)
                if not self.log.has_import(event.meme):
                    self.pictures.erase(event.meme)
                    self.memes.erase(event.meme)
            case Import():
                return [event.meme, event.file_id]
            case Rules():
                self.memes.set_wanted_everywhere(self.quorum())
                return self.memes.answered()
            case Block():
                return self.memes.answered_by(event.annotator)
            case Withdraw():
                self.log.erase_withdrawn(event)
                return self.memes.answered_by(event.annotator)
        return [event.meme] if event.meme else []
