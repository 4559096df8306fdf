"""The files on the Hub that this pool has read. A tainted one holds something that has since been erased."""

from typing import Literal

from meme_models.labelling.store.database import Database


class ShardLedger:
    def __init__(self, database: Database) -> None:
        self._database = database

    def paths(self) -> set[str]:
        return set(self._database.column("SELECT path FROM shards"))

    def tainted(self) -> list[str]:
        return self._database.column("SELECT path FROM shards WHERE tainted ORDER BY path")

    def smaller_than(self, rows: int, folder: str) -> list[str]:
        return self._database.column(
            "SELECT path FROM shards WHERE path LIKE ? AND rows < ?", f"{folder}/%", rows
        )

    def add(self, path: str, rows: int, tainted: bool = False) -> None:
        self._database.run("INSERT OR REPLACE INTO shards VALUES (?, ?, ?)", path, rows, tainted)

    def taint(self, path: str) -> None:
        self._database.run("UPDATE shards SET tainted = 1 WHERE path = ?", path)

    def forget(self, path: str) -> None:
        """The shard has left the Hub, so the rows that were in it count as unsent."""
        with self._database.transaction():
            self._database.run("UPDATE events SET shard = NULL WHERE shard = ?", path)
            self._database.run("UPDATE pictures SET shard = NULL WHERE shard = ?", path)
            self._database.run("DELETE FROM shards WHERE path = ?", path)


def taint_holders(database: Database, table: str, where: str, *values: object) -> None:
    database.run(
        f"UPDATE shards SET tainted = 1 WHERE path IN (SELECT shard FROM {table} WHERE {where})", *values
    )


def erase_rows(database: Database, table: str, where: str, *values: object) -> None:
    """Here at once, and on the Hub when their shards are rewritten."""
    taint_holders(database, table, where, *values)
    database.erase(f"DELETE FROM {table} WHERE {where}", *values)


# The key's fingerprint; the dataset's name; the file that marks an unfinished erasure of its history.
Name = Literal["key", "dataset", "erasing"]


class Notes:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: Name) -> str | None:
        return self._database.value("SELECT value FROM notes WHERE name = ?", name)

    def set(self, name: Name, value: str) -> None:
        self._database.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)
