"""Each meme's state, kept in tables so that memes can be found and counted without reading their events."""

import json
from collections.abc import Mapping, Sequence
from enum import Enum

from meme_models.labelling.store.database import Database
from meme_models.labelling.store.event_log import imports_of_file
from meme_models.labelling.store.events import Vote
from meme_models.labelling.store.meme_state import FRESH, GOLD, REPORTED, STARTED, STATES, MemeState

_DECIDED = f"""SELECT ifnull(
    (SELECT id FROM memes WHERE id = events.meme),
    ifnull((SELECT meme FROM {imports_of_file("events.meme")} ORDER BY at, id LIMIT 1), meme)
) FROM events WHERE kind IN ('ruling', 'gold', 'decision')"""
_AVAILABLE = (
    "topics & {mask} = 0 AND NOT EXISTS "
    "(SELECT 1 FROM answers WHERE meme = memes.id AND annotator = {person})"
)
_AVAILABLE_TO_ONE = _AVAILABLE.format(mask="?", person="?")


class Lane(Enum):
    """A part of the queue, as the SQL that selects its memes and the SQL that orders them."""

    # The nearest to finished first.
    STARTED = "INDEXED BY memes_started WHERE state = 'started'", "wanted, id"
    FRESH = "WHERE state = 'fresh' AND held_out = 0", "sureness, id"
    HELD_OUT = "WHERE state = 'fresh' AND held_out = 1", "sureness, id"
    GOLD = "WHERE state = 'gold'", "random()"


class MemeIndex:
    """Queries on the tables that are derived from the events. `avoided` is always a bit mask of topics."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def ids(self) -> list[str]:
        return self._database.column("SELECT id FROM memes ORDER BY id")

    def in_state(self, state: str) -> list[str]:
        return self._database.column("SELECT id FROM memes WHERE state = ? ORDER BY id", state)

    def suggested(self, question: str) -> list[str]:
        """List the memes that have a suggestion under the policy of this id, in the queue's order."""
        return self._database.column(
            "SELECT id FROM memes WHERE id IN (SELECT meme FROM events WHERE kind = 'suggestion' "
            "AND json_extract(data, '$.question') = ?) ORDER BY sureness, id",
            question,
        )

    def answered(self) -> list[str]:
        return self._database.column("SELECT DISTINCT meme FROM answers")

    def answered_or_decided(self) -> list[str]:
        """List the memes that have a vote, a report, a ruling or a gold label."""
        return self._database.column(f"SELECT meme FROM answers UNION {_DECIDED}")

    def more_answered_or_decided_than(self, count: int) -> bool:
        """Return whether over `count` memes have an answer or a decision, without counting them all."""
        query = f"SELECT DISTINCT meme FROM answers UNION ALL {_DECIDED} LIMIT 1 OFFSET ?"
        return self._database.value(query, count) is not None

    def count_lost(self) -> int:
        """Count the memes that have answers but whose import was lost in a disk wipe."""
        return self._database.value(
            "SELECT count(DISTINCT meme) FROM answers WHERE meme NOT IN (SELECT id FROM memes)"
        )

    def answered_by(self, annotator: str) -> list[str]:
        return self._database.column("SELECT meme FROM answers WHERE annotator = ?", annotator)

    def search(self, text: str) -> list[str]:
        """List the memes with `text` in their id, caption, address or file name, newest first."""
        return self._database.column(
            "SELECT meme FROM events WHERE kind = 'import' AND instr(lower(meme || ' ' || "
            "json_extract(data, '$.caption') || ' ' || ifnull(json_extract(data, '$.address'), '') "
            "|| ' ' || ifnull(json_extract(data, '$.file_name'), '')), "
            "lower(?)) GROUP BY meme ORDER BY min(at) DESC",
            text,
        )

    def state(self, meme: str) -> str | None:
        """Return a meme's state in the queue, or None if it is not in the pool."""
        return self._database.value("SELECT state FROM memes WHERE id = ?", meme)

    def caption(self, meme: str) -> str:
        return self._database.value("SELECT caption FROM memes WHERE id = ?", meme)

    def count_by_state(self) -> dict[str, int]:
        return dict.fromkeys(STATES, 0) | dict(self._database.rows("SELECT * FROM tallies"))

    def count(self) -> int:
        return sum(self.count_by_state().values())

    def count_votes_by(self, annotator: str) -> int:
        return self._database.value("SELECT count(label) FROM answers WHERE annotator = ?", annotator)

    def count_reports_by(self, annotator: str, since: int) -> int:
        """Count an annotator's reports after `since`, and older ones that no owner has reviewed."""
        return self._database.value(
            "SELECT count(*) FROM events LEFT JOIN memes ON memes.id = meme "
            "WHERE kind = 'report' AND annotator = ? AND (at > ? OR state = ?)",
            *(annotator, since, REPORTED),
        )

    def without_fingerprint(self) -> list[str]:
        """List the memes that 0.1.0 stored without a fingerprint, if their pictures are on this disk."""
        return self._database.column(
            "SELECT meme FROM pictures WHERE content NOT NULL AND meme IN (SELECT meme FROM events "
            "WHERE kind = 'import' GROUP BY meme HAVING count(json_extract(data, '$.fingerprint')) = 0)"
        )

    def file_names(self) -> list[tuple[str, str]]:
        """List each name that a file was imported under, with its meme."""
        return self._database.rows(
            "SELECT DISTINCT json_extract(data, '$.file_name') AS name, meme FROM events "
            "WHERE kind = 'import' AND name NOT NULL"
        )

    def is_available_to(self, meme: str, annotator: str, avoided: int) -> bool:
        """Return whether a meme is in the queue, and the annotator has neither answered it nor avoids it."""
        query = f"SELECT 1 FROM memes WHERE id = ? AND state IN {FRESH, STARTED, GOLD}"
        return bool(self._database.value(f"{query} AND {_AVAILABLE_TO_ONE}", meme, avoided, annotator))

    def unavailable_to_all(self, avoided: Mapping[str, int], among: Sequence[str] | None) -> list[str]:
        """List the memes that want votes and that none of these people can get. With none, started ones."""
        return self._database.column(
            f"""WITH people AS (SELECT key AS person, value AS mask FROM json_each(?))
            SELECT id FROM memes WHERE state IN {FRESH if avoided else STARTED, STARTED}
            {"" if among is None else "AND id IN (SELECT value FROM json_each(?))"}
            AND NOT EXISTS (SELECT 1 FROM people WHERE {_AVAILABLE.format(person="person", mask="mask")})
            ORDER BY wanted, id""",
            *map(json.dumps, [avoided] if among is None else [avoided, among]),
        )

    def first_available(self, lane: Lane, annotator: str, avoided: int, limit: int) -> dict[str, int]:
        """Return a lane's first memes that the annotator can get, each with the votes that it wants."""
        which, order = lane.value
        query = f"SELECT id, wanted FROM memes {which} AND {_AVAILABLE_TO_ONE} ORDER BY {order} LIMIT ?"
        return dict(self._database.rows(query, avoided, annotator, limit))

    # The rest is for `Store.merge`.

    def write(self, state: MemeState) -> None:
        """Replace a meme's rows in the derived tables."""
        run = self._database.run
        run("DELETE FROM answers WHERE meme = ?", state.meme)
        for person, answer in state.answers.items():
            label = answer.label if isinstance(answer, Vote) else None
            run("INSERT INTO answers VALUES (?, ?, ?, ?)", state.meme, person, answer.id, label)
        run("DELETE FROM memes WHERE id = ?", state.meme)
        if state.imports:
            facts = state.facts
            run(
                "INSERT INTO memes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(state.meme, facts.pdq, facts.quality, facts.caption, facts.family, facts.held_out),
                *(state.sureness, state.state, state.wanted, state.topics),
            )

    def set_wanted_everywhere(self, votes: int) -> None:
        """Set how many more votes every meme wants."""
        self._database.run("UPDATE memes SET wanted = ?", votes)

    def erase(self, meme: str) -> None:
        self._database.erase("DELETE FROM memes WHERE id = ?", meme)
        self._database.erase("DELETE FROM answers WHERE meme = ?", meme)
