"""The SQLite file that is an index's one source of truth. Imports neither Haystack nor FAISS."""

import errno
import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from haystack_fbc.errors import StoreError

FORMAT = 1
FILE_NAME = "index.sqlite"

_APPLICATION_ID = int.from_bytes(b"hFBC")
_LOCK_WAIT_SECONDS = 60
# A row's number is never used twice: an overwrite is a delete and an insert. All that is derived relies on it.
_SCHEMA = (
    "CREATE TABLE properties (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    """CREATE TABLE documents (row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, meta TEXT NOT NULL,
                               written REAL NOT NULL)""",
    "CREATE TABLE tombstones (id TEXT PRIMARY KEY, revised REAL NOT NULL) WITHOUT ROWID",
    """CREATE TABLE bodies (row INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE,
                            content TEXT, digest TEXT, extras TEXT)""",
    "CREATE TABLE vectors (row INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE, vector BLOB NOT NULL)",
    """CREATE TABLE segments (number INTEGER PRIMARY KEY, first_row INTEGER NOT NULL, held INTEGER NOT NULL,
                              lengths BLOB NOT NULL)""",
    "CREATE TABLE postings (key INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    "CREATE TABLE deletions (turn INTEGER PRIMARY KEY, row INTEGER NOT NULL)",
    """CREATE TRIGGER log_deletion AFTER DELETE ON documents BEGIN
       INSERT INTO deletions VALUES (NULL, old.row); END""",
    "INSERT INTO properties VALUES ('revision', 0)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT}",
)


class Database:
    """Opens on first use, and creates its file on the first write. Threads take turns."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    def __str__(self) -> str:
        return str(self.folder or "The in-memory store")

    def require(self) -> None:
        """Raise unless the folder holds an index."""
        with self.lock, self._explaining():
            if self._connect(create=self.folder is None) is None:
                cause = "is not an index" if self.folder and self.folder.exists() else "does not exist"
                raise StoreError(f"{self} {cause}. Make one with: haystack-fbc index FILE --index DIR")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """One consistent view. An index that is not there yet reads as empty."""
        with self.lock, self._explaining():
            if connection := self._connect(create=self.folder is None):
                with _transaction(connection, "BEGIN"):
                    yield connection
                return
            empty = Database(None)
            with empty.reading() as connection:
                yield connection
            empty.close()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All of the block's changes are stored, or none."""
        with self.lock, self._explaining():
            connection = self._connect(create=True)
            assert connection is not None
            with _transaction(connection, "BEGIN IMMEDIATE"):
                yield connection
                connection.execute("UPDATE properties SET value = value + 1 WHERE name = 'revision'")

    def close(self) -> None:
        with self.lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _connect(self, *, create: bool) -> sqlite3.Connection | None:
        if self._connection:
            return self._connection
        if self.folder and not (self.folder / FILE_NAME).exists():
            self._check_vacant(self.folder)
            if not create:
                return None
            self.folder.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            self.folder / FILE_NAME if self.folder else ":memory:",
            timeout=_LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        try:
            if self._prepare(connection, create=create):
                self._connection = connection
        finally:
            if not self._connection:
                connection.close()
        return self._connection

    def _check_vacant(self, folder: Path) -> None:
        # Another process may be making the index at this very moment.
        if folder.exists() and (
            not folder.is_dir() or any(not path.name.startswith((".", FILE_NAME)) for path in folder.iterdir())
        ):
            kind = "holds other files" if folder.is_dir() else "is a file"
            raise StoreError(f"{self} is not an index: it {kind}. Name an index's folder, or a new one.")

    def _prepare(self, connection: sqlite3.Connection, *, create: bool) -> bool:
        if _is_blank(connection):
            if not create:
                return False
            # A row's text or vector takes kilobytes, and would leave much of a smaller page empty.
            connection.execute("PRAGMA page_size = 16384")
            _use_write_ahead_log(connection)
            with _transaction(connection, "BEGIN IMMEDIATE"):
                for statement in _SCHEMA if _is_blank(connection) else ():
                    connection.execute(statement)
        if scalar(connection, "PRAGMA application_id") != _APPLICATION_ID:
            raise StoreError(f"{self} is not an index: its {FILE_NAME} belongs to another program.")
        if (found := scalar(connection, "PRAGMA user_version")) > FORMAT:
            raise StoreError(f"{self} has format {found}, and this version reads up to {FORMAT}. Upgrade haystack-fbc.")
        connection.execute("PRAGMA foreign_keys = ON")
        return True

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self} {_trouble(error)}.") from error


def _trouble(error: sqlite3.Error | OSError) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return f"is held by another writer, for over {_LOCK_WAIT_SECONDS} seconds. Try again when that has ended"
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EFBIG):
        return f"cannot be written ({error}). Is the disk full? All that was stored before is kept"
    return f"cannot be used as an index: {error}"


def scalar(connection: sqlite3.Connection, query: str, *parameters: object) -> Any:
    row = connection.execute(query, parameters).fetchone()
    return row[0] if row else None


def get_property(connection: sqlite3.Connection, name: str) -> Any:
    return scalar(connection, "SELECT value FROM properties WHERE name = ?", name)


def set_property(connection: sqlite3.Connection, name: str, value: object) -> None:
    connection.execute("INSERT OR REPLACE INTO properties VALUES (?, ?)", (name, value))


def rows_of(connection: sqlite3.Connection, ids: Iterable[Any]) -> dict[str, int]:
    """Map those of ``ids`` that are stored to their rows."""
    query = "SELECT documents.id, row FROM json_each(?) AS wanted JOIN documents ON documents.id = wanted.value"
    return dict(connection.execute(query, (json.dumps([id_ for id_ in ids if isinstance(id_, str)]),)))


def ids_of(connection: sqlite3.Connection, rows: list[int]) -> dict[int, str]:
    query = "SELECT row, id FROM documents WHERE row IN (SELECT value FROM json_each(?))"
    return dict(connection.execute(query, (json.dumps(rows),)))


def delete_rows(connection: sqlite3.Connection, rows: list[int]) -> None:
    connection.execute("DELETE FROM documents WHERE row IN (SELECT value FROM json_each(?))", (json.dumps(rows),))


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite does not wait its turn for this one statement, so two new writers would collide."""
    deadline = time.monotonic() + _LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_blank(connection: sqlite3.Connection) -> bool:
    return not scalar(connection, "SELECT count(*) FROM sqlite_master")


@contextmanager
def _transaction(connection: sqlite3.Connection, begin: str) -> Iterator[None]:
    if connection.in_transaction:
        yield
        return
    connection.execute(begin)
    with connection:
        yield
