"""The table of events. Lists come oldest first."""

import json
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, TypeVar

from meme_models.labelling.keys import FINGERPRINT_LENGTH
from meme_models.labelling.store import events
from meme_models.labelling.store.database import Database
from meme_models.labelling.store.events import Block, Event, Expired, Import, Rules, Takedown, Withdraw

E = TypeVar("E", bound=Event)

_LISTED = "(SELECT value FROM json_each(?))"


def imports_of_file(id_: str) -> str:
    """Return the SQL, after FROM, for the imports of the file whose id is the SQL expression `id_`."""
    sha256 = "json_extract(holder.data, '$.sha256')"
    return (
        "events AS holder INDEXED BY imports_by_file "
        f"WHERE holder.kind = 'import' AND {sha256} BETWEEN {id_} || '' AND {id_} || 'g'"
    )


def _kind_in(*event_types: type[Event]) -> str:
    """Return an SQL condition that matches events of these types."""
    return f"kind IN ({', '.join(repr(event_type.kind) for event_type in event_types)})"


class EventLog:
    """Queries on the events. A + before a column keeps SQLite from choosing that column's index."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def _select(self, where: str, *values: object, order: str = "at, id", limit: int = -1) -> list[Any]:
        """Return the events that match an SQL condition."""
        rows = self._database.rows(
            f"SELECT * FROM events WHERE {where} ORDER BY {order} LIMIT ?", *values, limit
        )
        return [
            events.from_stored(id_, kind, at, meme, annotator, era, json.loads(data))
            for id_, kind, at, meme, annotator, era, data, _shard in rows
        ]

    def _exists(self, where: str, *values: object) -> bool:
        return bool(self._database.value(f"SELECT 1 FROM events WHERE {where} LIMIT 1", *values))

    def of_kind(self, event_type: type[E]) -> list[E]:
        return self._select("kind = ?", event_type.kind)

    def after(self, event_type: type[E], time: int, limit: int = -1) -> list[E]:
        """List the events of a type that name no annotator, from just after a time."""
        where = "kind = ? AND annotator IS NULL AND at > ?"
        return self._select(where, event_type.kind, time, order="at", limit=limit)

    def memes_with(self, *event_types: type[Event]) -> list[str]:
        return self._database.column(
            f"SELECT DISTINCT meme FROM events WHERE {_kind_in(*event_types)} ORDER BY meme"
        )

    def memes_last_decided(self, limit: int) -> list[str]:
        """List the meme of each of the last decisions that a person made on the shared queue."""
        return self._database.column(
            "SELECT meme FROM events WHERE kind = 'decision' AND annotator IS NULL "
            "AND json_extract(data, '$.holder') NOT NULL ORDER BY at DESC LIMIT ?",
            limit,
        )

    def of_meme(self, meme: str) -> list[Event]:
        return self._select("meme = ?", meme)

    def histories(self, memes: Sequence[str]) -> dict[str, list[Event]]:
        """Return each meme's events, with those filed under a lost id that it has replaced."""
        own = self._by_meme(memes)
        files = {one.file_id for history in own.values() for one in history if isinstance(one, Import)}
        found = own | self._by_meme(list(files - own.keys()))
        for lost, history in found.items():
            successor = lost if any(isinstance(one, Import) for one in history) else self.current_id(lost)
            if successor == lost:
                continue
            own.pop(lost, None)
            if successor in own:
                inherited = [events.with_meme(one, successor) for one in history]
                own[successor] = sorted(own[successor] + inherited, key=attrgetter("at", "id"))
        return own

    def _by_meme(self, memes: Sequence[str]) -> dict[str, list[Event]]:
        """Fetch these memes' events, grouped by meme."""
        found = self._select(f"meme IN {_LISTED}", json.dumps(memes), order="meme, at, id") if memes else []
        return {meme: list(history) for meme, history in groupby(found, attrgetter("meme"))}

    def current_id(self, meme: str) -> str:
        """Return the meme's id or, if a disk wipe lost its import, that of the meme which now has its file.

        Which of several copies gives a meme its id depends on the order of import. Answers must not.
        """
        if self.has_import(meme):
            return meme
        return next(iter(self.memes_with_file_id(meme)), meme)

    def has_import(self, meme: str) -> bool:
        return self._exists("meme = ? AND +kind = 'import'", meme)

    def memes_with_file_id(self, file_id: str) -> list[str]:
        return self._database.column(f"SELECT meme FROM {imports_of_file('?1')} ORDER BY at, id", file_id)

    def file_ids(self, meme: str) -> set[str]:
        """Return the ids of all files that were imported as this meme."""
        return {one.file_id for one in self._select("meme = ? AND +kind = 'import'", meme)}

    def answers_to(self, meme: str, annotator: str) -> list[Event]:
        """List one annotator's votes, undos and reports on a meme."""
        return self._select("meme = ? AND +annotator = ?", meme, annotator)

    def latest(self, event_type: type[E], annotator: str | None = None) -> E | None:
        """Return the newest event of a type for an annotator or, with none given, for the whole pool."""
        where = "kind = ? AND annotator IS ?"
        newest = self._select(where, event_type.kind, annotator, order="at DESC, id DESC", limit=1)
        return newest[0] if newest else None

    def imports_and_erasures(self, after_row: int, to_row: int) -> list[Import | Takedown | Expired]:
        where = f"rowid > ? AND rowid <= ? AND +{_kind_in(Import, Takedown, Expired)}"
        return self._select(where, after_row, to_row, order="rowid")

    def meme_with_file(self, sha256: str) -> str | None:
        return self._database.value(
            "SELECT meme FROM events INDEXED BY imports_by_file "
            "WHERE kind = 'import' AND json_extract(data, '$.sha256') = ? ORDER BY at, id LIMIT 1",
            sha256,
        )

    def unsent_takedowns(self) -> list[Takedown]:
        return self._select("shard IS NULL AND kind = 'takedown'")

    def imports_of_unsent_memes(self) -> list[Import]:
        return self._select(
            "shard IS NULL AND kind = 'import' AND NOT EXISTS (SELECT 1 FROM events AS sent "
            "WHERE sent.meme = events.meme AND +sent.kind = 'import' AND +sent.shard NOT NULL)"
        )

    def imports_of_memes_since(self, time: int) -> list[Import]:
        """List the imports of the memes that were first imported after `time`."""
        return self._select(
            "kind = 'import' AND at > ?1 AND NOT EXISTS (SELECT 1 FROM events AS older "
            "WHERE older.meme = events.meme AND +older.kind = 'import' AND older.at <= ?1)",
            time,
        )

    def last_time(self) -> int:
        return self._database.value("SELECT max(at) FROM events") or 0

    def last_row(self) -> int:
        """Return the highest row number, which rises with each event that is added."""
        return self._database.value("SELECT max(rowid) FROM events") or 0

    def has(self, event: Event) -> bool:
        return self._exists("id = ?", event.id)

    def rules(self) -> Rules:
        return self.latest(Rules) or Rules()

    def era(self, annotator: str) -> int:
        """Return the time of the annotator's last withdrawal, or 0."""
        withdrawal = self.latest(Withdraw, annotator)
        return withdrawal.at if withdrawal else 0

    def blocked(self) -> set[str]:
        """Return the annotators who are blocked now."""
        latest = {block.annotator: block.blocked for block in self.of_kind(Block)}
        return {person for person, blocked in latest.items() if blocked}

    def annotators_with(self, *event_types: type[Event]) -> set[str]:
        return set(self._database.column(f"SELECT annotator FROM events WHERE {_kind_in(*event_types)}"))

    def has_annotator(self, annotator: str) -> bool:
        return self._exists("annotator = ?", annotator)

    def has_withdrawable(self, annotator: str) -> bool:
        """Return whether the annotator has any event that a withdrawal would erase."""
        return self._exists(f"{_kind_in(*events.WITHDRAWABLE)} AND annotator = ?", annotator)

    def is_taken_down(self, meme: str) -> bool:
        """Return whether a meme was taken down. It takes the meme's id or one of its pictures' names."""
        return self._exists("meme = ? AND +kind = 'takedown'", meme.partition("+")[0])

    def is_picture_erased(self, name: str) -> bool:
        """Return whether a picture's meme was taken down, or has expired and not come again."""
        meme = name.partition("+")[0]
        has_expired = any(expiry.entries is None for expiry in self._expiries(meme))
        return self.is_taken_down(meme) or (has_expired and not self.has_import(meme))

    def _expiries(self, meme: str) -> list[Expired]:
        return self._select("meme = ? AND +kind = 'expired'", meme)

    def is_erased(self, event: Event) -> bool:
        """Return whether a takedown, an expiry or a withdrawal means that this event must not be stored."""
        if event.meme and not isinstance(event, Takedown) and self.is_taken_down(event.meme):
            return True
        if event.meme and any(expiry.erases(event) for expiry in self._expiries(event.meme)):
            return True
        return isinstance(event, events.WITHDRAWABLE) and event.era < self.era(event.annotator)

    def is_in_a_shard(self, event: Event) -> bool:
        return self._exists("id = ? AND shard NOT NULL", event.id)

    def is_meme_in_shards(self, meme: str) -> bool:
        """Return whether the Hub has a meme's import and its picture. A lost id counts by its successor."""
        if (successor := self.current_id(meme)) != meme:
            query = f"SELECT 1 FROM {imports_of_file('?1')} AND meme = ?2 AND shard NOT NULL"
            return bool(self._database.value(query, meme, successor)) and self.is_meme_in_shards(successor)
        has_picture = "EXISTS (SELECT 1 FROM pictures WHERE meme = events.meme AND shard NOT NULL)"
        return self._exists(f"meme = ? AND +kind = 'import' AND +shard NOT NULL AND {has_picture}", meme)

    def has_unsent(self, annotator: str, *event_types: type[Event]) -> bool:
        return self._exists(f"{_kind_in(*event_types)} AND annotator = ? AND +shard IS NULL", annotator)

    def uploads(self, ids: Sequence[str]) -> list[events.Uploaded]:
        """Return the events that mark these uploads as wholly imported."""
        where = f"kind = 'uploaded' AND json_extract(data, '$.upload') IN {_LISTED}"
        return self._select(where, json.dumps(ids))

    def in_shards(self, paths: Sequence[str]) -> list[Event]:
        """List the events that these files on the Hub hold."""
        return self._select(f"shard IN {_LISTED}", json.dumps(paths))

    def count_unsent(self) -> int:
        return self._database.value("SELECT count(*) FROM events WHERE shard IS NULL")

    def ready_to_send(
        self, fingerprint: str | None, pictures_going: Iterable[str], limit: int
    ) -> list[Event]:
        """List the unsent events that may go in the next commit, urgent ones first.

        Nothing made under another key goes. An import, an entry or a decision waits for its picture, and
        the end of an upload for every import before it.
        """
        waits = f"""kind IN ('import', 'queued', 'decision') AND EXISTS (
            SELECT 1 FROM pictures WHERE meme BETWEEN events.meme AND events.meme || ','
            AND +shard IS NULL AND content IS NOT NULL AND meme NOT IN {_LISTED})"""
        going = json.dumps(list(pictures_going))
        return self._select(
            f"""shard IS NULL AND (annotator IS NULL OR substr(annotator, 1, {FINGERPRINT_LENGTH}) IS ?)
            AND NOT ({waits})
            AND (kind != 'uploaded' OR at <= ifnull(
                (SELECT min(at) FROM events WHERE shard IS NULL AND {waits}), at))""",
            *(fingerprint, going, going),
            order=f"NOT {_kind_in(*events.URGENT)}, at",
            limit=limit,
        )

    # The rest is for `Store.merge`, which keeps the other tables in step.

    def insert(self, event: Event, shard: str | None) -> bool:
        """Store an event and the shard that holds it. Return False if it was already known."""
        row = (event.id, event.kind, event.at, event.meme, event.annotator, event.era)
        insert = "INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
        if self._database.run(insert, *row, json.dumps(event.to_data()), shard):
            return True
        if shard:
            # An erasure must find every copy, so an event may stay in one shard only.
            self._database.taint_shards_holding("events", "id = ? AND shard != ?", event.id, shard)
            self._database.run("UPDATE events SET shard = ? WHERE id = ?", shard, event.id)
        return False

    def erase_meme(self, meme: str) -> None:
        """Erase all of a meme's events but its takedown."""
        self._database.erase_rows("events", "meme = ? AND kind != 'takedown'", meme)

    def erase_expired(self, expiry: Expired) -> None:
        erased = [event.id for event in self.of_meme(expiry.meme) if expiry.erases(event)]
        self._database.erase_rows("events", f"id IN {_LISTED}", json.dumps(erased))

    def erase_withdrawn(self, withdrawal: Withdraw) -> None:
        """Erase the annotator's votes, name, consent and preferences from before a withdrawal."""
        where = f"{_kind_in(*events.WITHDRAWABLE)} AND annotator = ? AND era < ?"
        self._database.erase_rows("events", where, withdrawal.annotator, withdrawal.at)
