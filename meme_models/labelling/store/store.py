"""The pool: events go in, in any order, and the tables that the queue reads follow from them."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from meme_models.labelling.store.database import Database, Notes, ShardLedger
from meme_models.labelling.store.event_log import E, EventLog
from meme_models.labelling.store.events import WITHDRAWABLE, Block, Event, Import, Rules, Takedown, Withdraw
from meme_models.labelling.store.meme_index import MemeIndex, OpenMemes
from meme_models.labelling.store.meme_state import MemeState, state_of
from meme_models.labelling.store.pictures import Pictures
from meme_models.matching.fingerprint import Fingerprint
from meme_models.matching.index import CANDIDATES, Index
from meme_models.runtime.cache import forget

_ROWS_AT_ONCE = 500


class Fingerprints:
    """Threads may share it. Ask outside a transaction: it waits for the database while it holds its lock."""

    def __init__(self, database: Database, log: EventLog) -> None:
        self._database = database
        self._log = log
        self._lock = threading.Lock()
        self._index = Index()
        self._revisions: dict[str, int] = {}
        self._read_to = 0

    def nearest(self, new: Fingerprint, each_way: int = CANDIDATES) -> dict[str, str]:
        """As `Index.nearest`."""
        with self._lock:
            self._catch_up()
            return self._index.nearest(new, each_way)

    def _catch_up(self) -> None:
        # What erases rows is itself a newer row, so SQLite never uses a row's number twice.
        last = self._log.last_row()
        changed: dict[str, str | None] = {}
        for start in range(self._read_to, last, _ROWS_AT_ONCE):
            for event in self._log.arrivals_and_takedowns(start, min(start + _ROWS_AT_ONCE, last)):
                if not isinstance(event, Import):
                    changed[event.meme] = None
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
        self.log = EventLog(database)
        self.memes = MemeIndex(database)
        self.open_memes = OpenMemes(database)
        self.pictures = Pictures(database, self.log)
        self.fingerprints = Fingerprints(database, self.log)
        self.shards = ShardLedger(database)
        self.notes = Notes(database)
        self._clock = self.log.last_time()
        self._clock_lock = threading.Lock()

    def close(self) -> None:
        self._database.close()

    def transaction(self) -> AbstractContextManager[None]:
        return self._database.transaction()

    def snapshot(self) -> AbstractContextManager[None]:
        return self._database.snapshot()

    def tick(self, span: int = 1) -> int:
        """The first of `span` unused times, later than any event seen, even from a fast clock elsewhere."""
        with self._clock_lock:
            start = max(time.time_ns() // 1000, self._clock + 1)
            self._clock = start + span - 1
            return start

    def quorum(self) -> int:
        return self.log.rules().votes_per_meme

    def states_of(self, memes: Sequence[str]) -> list[MemeState]:
        """Read at one moment, in the order of their ids. A meme that is not in the pool is left out."""
        with self.snapshot():
            histories, quorum, blocked = self.log.histories(memes), self.quorum(), self.log.blocked()
        states = (state_of(meme, own, quorum, blocked) for meme, own in histories.items())
        return [state for state in states if state.imports]

    def record(self, event: E) -> E:
        """Add an event that happens now. Returns it with its time and era.

        Whoever makes an import or a takedown has compared it with the pool, pixels and all.
        """
        with self.transaction():
            era = self.log.era(event.annotator) if isinstance(event, WITHDRAWABLE) else 0
            stamped = replace(event, at=self.tick(), era=era)
            self._apply([stamped], None)
        return stamped

    def merge(self, arrivals: Iterable[Event], shard: str | None = None) -> None:
        """Add events, which `shard` on the Hub holds if it is given. Known and erased events add nothing."""
        with self.transaction():
            self._bury_reposts(self._apply(arrivals, shard), is_from_hub=bool(shard))

    def _apply(self, arrivals: Iterable[Event], shard: str | None) -> list[Event]:
        """Returns those that were new."""
        new = []
        touched: set[str] = set()
        for event in arrivals:
            with self._clock_lock:
                self._clock = max(self._clock, event.at)
            if self.log.is_erased(event):
                if shard:
                    self.shards.taint(shard)
            elif self.log.insert(event, shard):
                new.append(event)
                touched.update(self._take_effect(event))
        quorum, blocked = self.quorum(), self.log.blocked()
        for meme in touched.union(*map(self.log.holders_of, touched)):
            self.memes.write(state_of(meme, self.log.histories([meme]).get(meme, ()), quorum, blocked))
        return new

    def _bury_reposts(self, new: list[Event], is_from_hub: bool) -> None:
        """Compare the memes and tombstones that have not met.

        Two that are both on the Hub have: whoever sent the later had read the earlier, and buried the meme.
        A takedown that a browser resends after a wipe has met none of the memes that were added since.
        """
        if imports := [event for event in new if isinstance(event, Import) and not event.facts.revision]:
            stones = self.log.unsent_takedowns() if is_from_hub else self.log.of_kind(Takedown)
            self._bury_covered(imports, stones)
        if stones := [event for event in new if isinstance(event, Takedown) and event.has_tombstone]:
            since = [] if is_from_hub else self.log.imports_of_memes_since(min(one.at for one in stones))
            self._bury_covered(self.log.imports_of_unsent_memes() + since, stones)

    def _bury_covered(self, imports: list[Import], stones: list[Takedown]) -> None:
        for event in imports if stones else ():
            fingerprint = event.facts.decoded_fingerprint()
            covering = (stone for stone in stones if stone.covers(event.meme, fingerprint))
            if any(self.log.file_ids(event.meme).isdisjoint(stone.spared or ()) for stone in covering):
                self._bury([event.meme])

    def _bury(self, reposts: Sequence[str]) -> None:
        """Every instance makes these same events."""
        self._apply([Takedown(meme=meme) for meme in reposts], None)

    def _take_effect(self, event: Event) -> list[str]:
        """Erase what a new event erases, and return the memes whose state it may change."""
        match event:
            case Takedown():
                # After a wipe, the meme and its answers may go by the id of any of its files.
                aliases = self.log.file_ids(event.meme).union(self.log.holders_of(event.meme))
                self._erase_meme(event.meme)
                self._bury([*(event.reposts or ()), *sorted(aliases - {event.meme, *(event.spared or ())})])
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

    def _erase_meme(self, meme: str) -> None:
        forget(self.path.parent.parent, [meme])
        self.log.erase_meme(meme)
        self.pictures.erase(meme)
        self.memes.erase(meme)
