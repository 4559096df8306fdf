"""The pool's SQLite file, shared by threads and by processes. Only this folder may use it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock

from meme_models.common.errors import MemeModelsError
from meme_models.common.refusals import Closed
from meme_models.labelling.store.events import check_format

# Each takes a pool to the next format.
_SCHEMAS = ("schema.sql", "format_2.sql", "format_3.sql", "format_4.sql")


class DiskError(Closed):
    status = 507

    def __init__(self, cause: object) -> None:
        super().__init__(f"The pool's disk is full or failing, so the change was not stored ({cause}).")


class _ThreadState(threading.local):
    writing = False
    reader: sqlite3.Connection | None = None


class Database:
    def __init__(self, path: Path) -> None:
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._lock = threading.RLock()
        self._thread = _ThreadState()
        self._connection = self._connect()
        self._erased = False
        try:
            with FileLock(path.with_suffix(".open.lock")):
                self._migrate()
        except MemeModelsError:
            self.close()
            raise
        except sqlite3.DatabaseError as error:
            self.close()
            raise MemeModelsError(f"The pool at {path} cannot be opened: {error}") from error

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)

    def _migrate(self) -> None:
        """Set the connection's pragmas, and create or upgrade the schema."""
        version = self.value("PRAGMA user_version")
        if version:
            check_format(version, f"The pool at {self.path}")
        self._connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;"
        )
        for number, name in enumerate(_SCHEMAS[version:], version + 1):
            schema = Path(__file__).with_name(name).read_text()
            self._connection.executescript(f"BEGIN; {schema}; PRAGMA user_version = {number}; COMMIT;")

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _write_lock(self) -> Iterator[None]:
        """Hold the connection's lock, and turn errors about a full or failing disk into `DiskError`."""
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            # Python 3.10 gives no error code. A quota shows as "disk I/O error".
            if "disk" in str(error):
                raise DiskError(error) from error
            raise

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Open an exclusive write transaction. A nested one is part of the outer one."""
        if self._thread.writing:
            yield
            return
        with self._write_lock():
            self._connection.execute("BEGIN IMMEDIATE")
            self._thread.writing = True
            try:
                with self._connection:
                    yield
            finally:
                self._thread.writing = False
            if self._erased:
                self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
                self._erased = False

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let this thread read the pool as it is at one moment, without blocking any writer."""
        if self._thread.writing or self._thread.reader:
            yield
            return
        with closing(self._connect()) as reader:
            reader.execute("BEGIN")
            self._thread.reader = reader
            try:
                yield
            finally:
                self._thread.reader = None

    def erase(self, sql: str, *values: object) -> None:
        """Run a DELETE, and have its rows cleared from the write-ahead log after the commit."""
        self._erased |= bool(self.run(sql, *values))

    def erase_rows(self, table: str, where: str, *values: object) -> None:
        """Delete rows here at once, and mark their shards on the Hub for rewriting."""
        self.taint_shards_holding(table, where, *values)
        self.erase(f"DELETE FROM {table} WHERE {where}", *values)

    def taint_shards_holding(self, table: str, where: str, *values: object) -> None:
        """Mark for rewriting every shard that holds a row of `table` which matches `where`."""
        holding = f"SELECT shard FROM {table} WHERE {where}"
        self.run(f"UPDATE shards SET tainted = 1 WHERE path IN ({holding})", *values)

    def run(self, sql: str, *values: object) -> int:
        """Run a statement that writes, and return the number of rows that it changed."""
        with self._write_lock():
            return self._connection.execute(sql, values).rowcount

    def rows(self, sql: str, *values: object) -> list[Any]:
        """Run a query, on this thread's snapshot if it has one, and return all of its rows."""
        if self._thread.reader and not self._thread.writing:
            return self._thread.reader.execute(sql, values).fetchall()
        with self._lock:
            return self._connection.execute(sql, values).fetchall()

    def column(self, sql: str, *values: object) -> list[Any]:
        """Run a query and return its first column."""
        return [row[0] for row in self.rows(sql, *values)]

    def value(self, sql: str, *values: object) -> Any:
        """Run a query and return its first value, or None if it has no rows."""
        return next(iter(self.column(sql, *values)), None)


class ShardLedger:
    """The files on the Hub that this pool has read. A tainted one holds something that was since erased."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def paths(self) -> set[str]:
        return set(self._database.column("SELECT path FROM shards"))

    def tainted(self) -> list[str]:
        return self._database.column("SELECT path FROM shards WHERE tainted ORDER BY path")

    def smaller_than(self, rows: int, folder: str) -> list[str]:
        """List the shards in a folder that have fewer than this many rows."""
        return self._database.column(
            "SELECT path FROM shards WHERE path LIKE ? AND rows < ?", f"{folder}/%", rows
        )

    def add(self, path: str, rows: int, tainted: bool = False) -> None:
        self._database.run("INSERT OR REPLACE INTO shards VALUES (?, ?, ?)", path, rows, tainted)

    def taint(self, path: str) -> None:
        """Mark a shard as holding erased data, so that the next sync rewrites it."""
        self._database.run("UPDATE shards SET tainted = 1 WHERE path = ?", path)

    def forget(self, path: str) -> None:
        """Remove a shard that has left the Hub, and mark the rows that were in it as unsent."""
        with self._database.transaction():
            self._database.run("UPDATE events SET shard = NULL WHERE shard = ?", path)
            self._database.run("UPDATE pictures SET shard = NULL WHERE shard = ?", path)
            self._database.run("DELETE FROM shards WHERE path = ?", path)


# The key's fingerprint; the dataset's name; the file that marks an unfinished erasure of its history.
NoteName = Literal["key", "dataset", "erasing"]


class Notes:
    """Named values about this copy of a pool. They are not events, and never leave the disk."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: NoteName) -> str | None:
        return self._database.value("SELECT value FROM notes WHERE name = ?", name)

    def set(self, name: NoteName, value: str) -> None:
        self._database.run("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)
