"""The SQLite file that is an index's one source of truth. Imports neither Haystack nor FAISS."""

import errno
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.errors import StoreError, UnavailableError
from haystack_fbc.stores.folder.full_text import remove_tokens
from haystack_fbc.stores.folder.schema import APPLICATION_ID, FORMAT, format_of, upgrade
from haystack_fbc.stores.provenance import Provenance

FILE_NAME = "index.sqlite"

_LOCK_WAIT_SECONDS = 60
_PROVENANCE_NAMES = json.dumps([field.name for field in fields(Provenance)])


class _FileState(NamedTuple):
    identity: tuple[int, int]
    is_writable: bool
    frozen_at: int | None
    """The time of the last change, for a file that we cannot write and that no writer has open."""


class Database:
    """The connection to an index's SQLite file, which threads use one at a time.

    It opens on first use, and the first write creates the file. Once it has held an index, a missing one is an error
    until ``close``: the folder may be away for a swap, and a write to a new index in its place would be lost.
    """

    def __init__(self, folder: Path | None, on_reopening: Callable[[], None] = lambda: None) -> None:
        """:param on_reopening: Called when another file has replaced this one."""
        self.folder = folder
        self._on_reopening = on_reopening
        self._opened: _FileState | None = None
        self.lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._must_exist = False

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
        """Open a read transaction, which sees one consistent state. An index that does not exist yet reads as empty."""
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
        """Open a write transaction. Either all of the block's changes are stored, or none is."""
        with self.lock, self._explaining():
            connection = self._connect(create=True)
            assert connection is not None
            with _transaction(connection, "BEGIN IMMEDIATE"):
                upgrade(connection)
                yield connection
                connection.execute("UPDATE properties SET value = value + 1 WHERE name = 'revision'")
                # The open file follows a folder that is moved, so the change would be stored where nobody reads it.
                if self.folder and _state_of(self.folder / FILE_NAME) != self._opened:
                    raise self._gone()

    def close(self) -> None:
        with self.lock:
            self._disconnect()
            self._must_exist = False

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _gone(self) -> UnavailableError:
        return UnavailableError(f"{self} was moved or deleted while in use. Try again when an index is in its place.")

    def _connect(self, *, create: bool) -> sqlite3.Connection | None:
        if self._connection and self._connection.in_transaction:
            return self._connection
        state = _state_of(self.folder / FILE_NAME) if self.folder else None
        if self._connection:
            if state == self._opened:
                return self._connection
            self._disconnect()
            self._on_reopening()
        if self.folder and not state:
            if self._must_exist:
                raise self._gone()
            self._check_vacant(self.folder)
            if not create:
                return None
            self.folder.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            _address(self.folder / FILE_NAME, state) if self.folder else ":memory:",
            uri=True,
            timeout=_LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        self._opened = state or (_state_of(self.folder / FILE_NAME) if self.folder else None)
        try:
            if self._prepare(connection, create=create):
                self._connection, self._must_exist = connection, True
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
            if self._must_exist:
                raise self._gone()
            if not create:
                return False
            # A row's text or vector takes kilobytes, and would leave much of a smaller page empty.
            connection.execute("PRAGMA page_size = 16384")
            _use_write_ahead_log(connection)
            with _transaction(connection, "BEGIN IMMEDIATE"):
                if _is_blank(connection):
                    upgrade(connection)
        if scalar(connection, "PRAGMA application_id") != APPLICATION_ID:
            raise StoreError(f"{self} is not an index: its {FILE_NAME} belongs to another program.")
        if (found := format_of(connection)) > FORMAT:
            raise StoreError(f"{self} has format {found}, and this version reads up to {FORMAT}. Upgrade haystack-fbc.")
        connection.execute("PRAGMA foreign_keys = ON")
        return True

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self} {_trouble(error)}.") from error


def _state_of(file: Path) -> _FileState | None:
    if not file.exists():
        return None
    status, is_writable = file.stat(), os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
    is_frozen = not is_writable and not file.with_name(f"{file.name}-wal").exists()
    return _FileState((status.st_dev, status.st_ino), is_writable, status.st_mtime_ns if is_frozen else None)


def _address(file: Path, state: _FileState | None) -> str:
    """Return the address to open.

    A reader must create the write-ahead log's files, unless the file is marked immutable.
    """
    if not state:
        return file.absolute().as_uri()
    options = "mode=rw" if state.is_writable else "mode=ro" if state.frozen_at is None else "immutable=1"
    return f"{file.absolute().as_uri()}?{options}"


def _trouble(error: sqlite3.Error | OSError) -> str:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return f"is held by another writer, for over {_LOCK_WAIT_SECONDS} seconds. Try again when that has ended"
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")) or getattr(error, "errno", 0) in (errno.ENOSPC, errno.EFBIG):
        return f"cannot be written ({error}). Is the disk full? All that was stored before is kept"
    if name.startswith("SQLITE_READONLY"):
        return "can be read, but not written. Check its owner, and that its volume is not read-only"
    return f"cannot be used as an index: {error}"


def scalar(connection: sqlite3.Connection, query: str, *parameters: object) -> Any:
    row = connection.execute(query, parameters).fetchone()
    return row[0] if row else None


def get_property(connection: sqlite3.Connection, name: str) -> Any:
    return scalar(connection, "SELECT value FROM properties WHERE name = ?", name)


def set_property(connection: sqlite3.Connection, name: str, value: object) -> None:
    connection.execute("INSERT OR REPLACE INTO properties VALUES (?, ?)", (name, value))


def read_provenance(connection: sqlite3.Connection) -> Provenance:
    query = "SELECT name, properties.value FROM json_each(?) AS wanted JOIN properties ON name = wanted.value"
    return Provenance(**dict(connection.execute(query, (_PROVENANCE_NAMES,))))


def write_provenance(connection: sqlite3.Connection, provenance: Provenance) -> None:
    for name, value in asdict(provenance).items():
        set_property(connection, name, value)


def rows_of(connection: sqlite3.Connection, ids: Iterable[Any]) -> dict[str, int]:
    """Map those of ``ids`` that are stored to their rows."""
    query = "SELECT documents.id, row FROM json_each(?) AS wanted JOIN documents ON documents.id = wanted.value"
    return dict(connection.execute(query, (json.dumps([id_ for id_ in ids if isinstance(id_, str)]),)))


def ids_of(connection: sqlite3.Connection, rows: list[int]) -> dict[int, str]:
    query = "SELECT row, id FROM documents WHERE row IN (SELECT value FROM json_each(?))"
    return dict(connection.execute(query, (json.dumps(rows),)))


def delete_rows(connection: sqlite3.Connection, rows: list[int]) -> None:
    remove_tokens(connection, rows)
    connection.execute("DELETE FROM documents WHERE row IN (SELECT value FROM json_each(?))", (json.dumps(rows),))


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch to the write-ahead log.

    SQLite does not wait for locks on this statement, so two new writers could collide.
    """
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
