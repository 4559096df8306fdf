"""The shared queue's order, counts and claims, kept in tables so that its length costs nothing."""

import time

from meme_models.labelling.store.database import Database
from meme_models.labelling.store.queue_state import QueueState, worst_of

# A page renews its claims for as long as it is on screen.
CLAIM_SECONDS = 120
_WORST_FIRST = "stopped INDEXED BY stopped_worst_first WHERE outcome = 'waiting'"


class QueueIndex:
    """Queries on the shared queue. A `holder` is one person at one browser."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def outcomes(self) -> list[tuple[str, bool, int]]:
        """Count the memes by their outcome, and by whether the model flagged them."""
        return self._database.rows("SELECT outcome, flagged, memes FROM outcomes")

    def count_waiting(self) -> int:
        return self._database.value("SELECT sum(memes) FROM outcomes WHERE outcome = 'waiting'") or 0

    def seconds_waited(self) -> float:
        """Give how long the oldest meme has waited, or 0 if none waits."""
        since = self._database.value("SELECT min(since) FROM stopped WHERE outcome = 'waiting'")
        return max(0, time.time() - since / 10**6) if since else 0

    def waiting_since_before(self, moment: int) -> list[str]:
        return self._database.column(
            "SELECT meme FROM stopped WHERE outcome = 'waiting' AND since < ?", moment
        )

    def escalated(self, limit: int) -> list[str]:
        query = f"SELECT meme FROM {_WORST_FIRST} AND (escalator IS NULL) = 0 LIMIT ?"
        return self._database.column(query, limit)

    def next_for(self, holder: str) -> str | None:
        """Choose the worst meme that nobody holds. Those that others have escalated come first."""
        return self._database.value(
            f"SELECT meme FROM {_WORST_FIRST} AND escalator IS NOT ? "
            "AND NOT EXISTS (SELECT 1 FROM claims WHERE claims.meme = stopped.meme AND until > ?) "
            "ORDER BY escalator IS NULL, flagged DESC, score DESC, since LIMIT 1",
            *(holder, time.time()),
        )

    def holder_of(self, meme: str) -> str | None:
        return self._database.value(
            "SELECT holder FROM claims WHERE meme = ? AND until > ?", meme, time.time()
        )

    def renew_claims(self, holder: str) -> list[str]:
        """List the waiting memes that a holder has, and renew those claims that are half spent."""
        run, now = self._database.run, time.time()
        run(
            "DELETE FROM claims WHERE (SELECT outcome FROM stopped WHERE meme = claims.meme) IS NOT 'waiting'"
        )
        run(
            "UPDATE claims SET until = ? WHERE holder = ? AND until < ?",
            now + CLAIM_SECONDS,
            holder,
            now + CLAIM_SECONDS / 2,
        )
        return self._database.column("SELECT meme FROM claims WHERE holder = ?", holder)

    def claim(self, meme: str, holder: str) -> None:
        self._database.run(
            "INSERT OR REPLACE INTO claims VALUES (?, ?, ?)", meme, holder, time.time() + CLAIM_SECONDS
        )

    def release(self, meme: str) -> None:
        self._database.run("DELETE FROM claims WHERE meme = ?", meme)

    def write(self, meme: str, state: QueueState) -> None:
        """Replace a meme's row. It is for `Store.merge`."""
        self._database.run("DELETE FROM stopped WHERE meme = ?", meme)
        if entries := state.waiting or state.last_round or state.entries:
            worst = worst_of(entries)
            self._database.run(
                "INSERT INTO stopped VALUES (?, ?, ?, ?, ?, ?)",
                *(meme, state.outcome, worst.flagged, worst.score, entries[0].at, state.escalator),
            )
