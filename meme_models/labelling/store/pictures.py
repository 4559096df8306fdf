"""Each meme's picture, or the shard on the Hub that it can be fetched from.

A picture is named by its meme's id, and a sharper copy by the id, a plus and the time. No name ever gets
other content, so instances cannot disagree about one. The last name is the picture that is shown.

A clip's picture is one of its frames. The clip itself has `+clip` after the id.
"""

from meme_models.labelling.store.database import Database
from meme_models.labelling.store.event_log import EventLog

# A comma is the character after a plus.
_OF_MEME = "meme BETWEEN ?1 AND ?1 || ','"
CLIP = "+clip"


class Pictures:
    def __init__(self, database: Database, log: EventLog) -> None:
        self._database = database
        self._log = log

    def get(self, meme: str) -> bytes | None:
        """Return a picture's bytes, or None if it is unknown or not yet fetched from the Hub."""
        return self._database.value("SELECT content FROM pictures WHERE meme = ?", meme)

    def add(self, meme: str, content: bytes) -> None:
        """Store a picture, unless its meme was erased."""
        with self._database.transaction():
            if not self._log.is_picture_erased(meme):
                self._database.run(
                    "INSERT INTO pictures (meme, content) VALUES (?, ?) "
                    "ON CONFLICT (meme) DO UPDATE SET content = excluded.content",
                    *(meme, content),
                )

    def add_sharper(self, meme: str, content: bytes, at: int) -> None:
        self.add(f"{meme}+{at:020d}", content)

    def sharpest(self, meme: str) -> str:
        """Return the name of the meme's sharpest picture, which is the one to show."""
        query = f"SELECT max(meme) FROM pictures WHERE {_OF_MEME} AND meme != ?2"
        return self._database.value(query, meme, meme + CLIP) or meme

    def has_clip(self, meme: str) -> bool:
        return bool(self._database.value("SELECT 1 FROM pictures WHERE meme = ?", meme + CLIP))

    def erase(self, meme: str) -> None:
        self._database.erase_rows("pictures", _OF_MEME, meme)

    def shard_of(self, meme: str) -> str | None:
        return self._database.value("SELECT shard FROM pictures WHERE meme = ?", meme)

    def set_shard(self, meme: str, path: str) -> None:
        self._database.run(
            "INSERT INTO pictures (meme, shard) VALUES (?, ?) "
            "ON CONFLICT (meme) DO UPDATE SET shard = excluded.shard",
            *(meme, path),
        )

    def any_unfetched_in(self, path: str) -> bool:
        query = "SELECT 1 FROM pictures WHERE shard = ? AND content IS NULL LIMIT 1"
        return bool(self._database.value(query, path))

    def fetched_from(self, path: str) -> dict[str, bytes]:
        """Return the pictures of a shard that are on this disk, by name."""
        query = "SELECT meme, content FROM pictures WHERE shard = ? AND content NOT NULL"
        return dict(self._database.rows(query, path))

    def unsent(self, awaited_only: bool = False) -> list[str]:
        """List the names of the pictures that the Hub lacks, starting with answered or decided memes.

        An answer is not saved without its picture, and `awaited_only` lists only those. The rest are in the
        queue's order, so that one download serves the next many memes.
        """
        return self._database.column(
            "SELECT meme, "
            "EXISTS (SELECT 1 FROM events WHERE meme = memes.id AND +kind != 'import') AS awaited "
            "FROM pictures JOIN memes ON memes.id = substr(meme, 1, instr(meme || '+', '+') - 1) "
            "WHERE shard IS NULL AND content NOT NULL "
            "AND awaited >= ? ORDER BY awaited DESC, held_out, sureness, id",
            awaited_only,
        )
