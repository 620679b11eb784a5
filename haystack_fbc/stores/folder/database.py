"""The SQLite file that is an index's source of truth: its tables, its earlier formats, and its transactions.

An earlier format is read through stand-ins for the tables that it lacks. The first write changes its tables, and
``FolderIndex.upgrade`` then fills them, row by row. This module imports neither Haystack nor FAISS.
"""

import errno
import json
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

from haystack_fbc.errors import StoreError, UnavailableError
from haystack_fbc.stores.provenance import Provenance, newer_format

FILE_NAME = "index.sqlite"
APPLICATION_ID = int.from_bytes(b"hFBC")

_LOCK_WAIT_SECONDS = 60
_PROVENANCE_NAMES = json.dumps([field.name for field in fields(Provenance)])


# The tables, by the format that added them.

SEARCH_FIELDS = "title, text, about, title_forms, text_forms"
# The tokens are ours, so SQLite has only to part them at the spaces.
FULL_TEXT = f"""fts5({SEARCH_FIELDS}, content='', columnsize=0, tokenize="ascii tokenchars '+#._'")"""

_OF_A_ROW = "row INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE"
# Format 1 remembered only the revisions of deletions.
_TOMBSTONES_AS_NOTES = """SELECT id, printf('{"revised": %!.17g, "deleted": true}', revised) AS note FROM tombstones"""

# A row number is never reused: an overwrite is a delete and an insert. The caches and search indexes rely on it.
_TO_FORMAT_1 = (
    "CREATE TABLE properties (name TEXT PRIMARY KEY, value) WITHOUT ROWID",
    """CREATE TABLE documents (row INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, meta TEXT NOT NULL,
                               written REAL NOT NULL)""",
    "CREATE TABLE tombstones (id TEXT PRIMARY KEY, revised REAL NOT NULL) WITHOUT ROWID",
    f"CREATE TABLE bodies ({_OF_A_ROW}, content TEXT, digest TEXT, extras TEXT)",
    f"CREATE TABLE vectors ({_OF_A_ROW}, vector BLOB NOT NULL)",
    """CREATE TABLE segments (number INTEGER PRIMARY KEY, first_row INTEGER NOT NULL, held INTEGER NOT NULL,
                              lengths BLOB NOT NULL)""",
    "CREATE TABLE postings (key INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    "CREATE TABLE deletions (turn INTEGER PRIMARY KEY, row INTEGER NOT NULL)",
    """CREATE TRIGGER log_deletion AFTER DELETE ON documents BEGIN
       INSERT INTO deletions VALUES (NULL, old.row); END""",
    "INSERT INTO properties VALUES ('revision', 0)",
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_TO_FORMAT_2 = (
    "CREATE TABLE notes (id TEXT PRIMARY KEY, note TEXT NOT NULL) WITHOUT ROWID",
    f"CREATE TABLE features ({_OF_A_ROW}, data BLOB NOT NULL)",
)
_TO_FORMAT_3 = (
    """CREATE TABLE rulings (id TEXT NOT NULL, link TEXT NOT NULL, action TEXT NOT NULL, written REAL NOT NULL,
                             PRIMARY KEY (id, link)) WITHOUT ROWID""",
)
_TO_FORMAT_4 = (
    """CREATE TABLE link_keys (key TEXT NOT NULL, row INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
                               PRIMARY KEY (key, row)) WITHOUT ROWID""",
    "CREATE INDEX link_keys_by_row ON link_keys (row)",
)
_TO_FORMAT_5 = (
    f"CREATE VIRTUAL TABLE words USING {FULL_TEXT}",
    f"CREATE TABLE tokens ({_OF_A_ROW}, data BLOB NOT NULL)",
)
MARK_OUTDATED = (
    "INSERT OR REPLACE INTO properties SELECT 'outdated_up_to', coalesce(max(row), 0) FROM documents",
    "DELETE FROM properties WHERE name = 'upgraded_up_to'",
)
"""The rows so far have yet to be upgraded. That takes long, and so is done in batches, later."""
_TO_FORMAT_6 = (
    "CREATE TABLE summaries (number INTEGER PRIMARY KEY, data BLOB NOT NULL)",
    f"INSERT OR IGNORE INTO notes {_TOMBSTONES_AS_NOTES}",
    "DROP TABLE tombstones",
    *MARK_OUTDATED,
)
_STEPS = (_TO_FORMAT_1, _TO_FORMAT_2, _TO_FORMAT_3, _TO_FORMAT_4, _TO_FORMAT_5, _TO_FORMAT_6)
FORMAT = len(_STEPS)


def format_of(connection: sqlite3.Connection) -> int:
    """Return the file's format number, which is 0 for a blank file."""
    return connection.execute("PRAGMA user_version").fetchone()[0]


def add_stand_ins(connection: sqlite3.Connection, version: int) -> None:
    """Make a file of an earlier format read as today's, for this connection alone. The file is not changed."""
    for statement in (statement for step in _STEPS[version:] for statement in step):
        if statement.startswith("CREATE TABLE") and not statement.startswith("CREATE TABLE notes"):
            connection.execute(statement.replace("CREATE", "CREATE TEMP", 1))
    later = " WHERE id NOT IN (SELECT id FROM main.notes) UNION ALL SELECT * FROM main.notes" if version > 1 else ""
    connection.execute(f"CREATE TEMP VIEW notes AS {_TOMBSTONES_AS_NOTES}{later}")


def drop_stand_ins(connection: sqlite3.Connection) -> None:
    stand_ins = "SELECT type, name FROM sqlite_temp_master WHERE type IN ('table', 'view') AND name NOT LIKE 'interim%'"
    for kind, name in connection.execute(stand_ins).fetchall():
        connection.execute(f"DROP {kind} temp.{name}")


def migrate(connection: sqlite3.Connection) -> None:
    """Bring the tables to the current format. Call it in a write transaction, so that it cannot be left half done."""
    drop_stand_ins(connection)
    for statement in (statement for step in _STEPS[format_of(connection) :] for statement in step):
        connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {FORMAT}")


# Connections and transactions.


class _FileState(NamedTuple):
    identity: tuple[int, int]
    is_writable: bool
    frozen_at: int | None
    """The time of the last change, for a file that we cannot write and that no writer has open."""


class Connection(sqlite3.Connection):
    format: int
    """The file's format when this was opened."""
    file_state: _FileState | None
    cache: Any
    """What the index remembers of this file. All the connections to one file share it."""
    snapshot: Any = None
    """What the index remembers for the length of this transaction."""
    changes_before_writing: int | None = None

    @property
    def has_uncommitted_changes(self) -> bool:
        return self.changes_before_writing not in (None, self.total_changes)


class Database:
    """An index's SQLite file. Each thread's transaction has a connection of its own, so no reader waits for another.

    It opens on first use, and the first write creates the file. Once it has held an index, a missing one is an error
    until ``close``: the folder may be away for a swap, and a write to a new index in its place would be lost.
    """

    def __init__(self, folder: Path | None, new_cache: Callable[[], object] = object) -> None:
        """:param new_cache: Makes ``Connection.cache``, anew whenever another file has replaced this one."""
        self.folder, self._new_cache = folder, new_cache
        self._file = folder / FILE_NAME if folder else None
        self._lock = threading.RLock()
        self._idle: list[Connection] = []
        self._by_thread: dict[int, Connection] = {}
        self._opened: _FileState | None = None
        self._cache: object = None
        # It is read while the file does not exist. A search uses it over several calls, so it stays open.
        self._empty = Database(None, new_cache) if folder else None
        self._must_exist = False

    def __str__(self) -> str:
        return str(self.folder or "The in-memory store")

    def require(self) -> None:
        """Raise unless the folder holds an index."""
        with self._connected(create=False) as connection:
            if connection is None:
                cause = "is not an index" if self.folder and self.folder.exists() else "does not exist"
                raise StoreError(f"{self} {cause}. Make one with: haystack-fbc index FILE --index DIR")

    def current(self) -> Connection | None:
        """Return the connection of the transaction that this thread has open, if any."""
        return self._by_thread.get(threading.get_ident())

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """Open a read transaction, which sees one consistent state. An index that does not exist yet reads as empty."""
        with self._connected(create=False) as connection:
            if connection:
                with _transaction(connection, "BEGIN"):
                    # Another process may have made its first write since this connection was taken.
                    if connection.format < FORMAT == format_of(connection):
                        drop_stand_ins(connection)
                    yield connection
            else:
                assert self._empty
                with self._empty.reading() as connection:
                    yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Open a write transaction. Either all of the block's changes are stored, or none is."""
        with self._connected(create=True) as connection:
            assert connection
            with _transaction(connection, "BEGIN IMMEDIATE"):
                if connection.changes_before_writing is None:
                    connection.changes_before_writing = connection.total_changes
                    if connection.format < FORMAT:
                        migrate(connection)
                yield connection
                connection.execute("UPDATE properties SET value = value + 1 WHERE name = 'revision'")
                # The open file follows a folder that is moved, so the change would be stored where nobody reads it.
                if self._file and _state_of(self._file) != connection.file_state:
                    raise self._gone()

    def close(self) -> None:
        if self._empty:
            self._empty.close()
        with self._lock:
            self._forget_file()
            self._must_exist = False

    @contextmanager
    def _connected(self, *, create: bool) -> Iterator[Connection | None]:
        """Lend this thread a connection, unless it has one, and explain SQLite's errors."""
        thread = threading.get_ident()
        try:
            if connection := self._by_thread.get(thread):
                yield connection
                return
            # A database in memory has one connection, so there the threads take turns.
            with nullcontext() if self._file else self._lock:
                if not (connection := self._take(create=create or not self._file)):
                    yield None
                    return
                self._by_thread[thread] = connection
                try:
                    yield connection
                finally:
                    del self._by_thread[thread]
                    self._give_back(connection)
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"{self} {_explanation(error)}.") from error

    def _take(self, *, create: bool) -> Connection | None:
        with self._lock:
            if (state := _state_of(self._file) if self._file else None) != self._opened:
                self._forget_file()
            while self._idle:
                connection = self._idle.pop()
                # Stand-ins would hide the tables that another process has made since.
                if connection.format == FORMAT or connection.format == format_of(connection):
                    return connection
                connection.close()
            return self._open(state, create=create)

    def _give_back(self, connection: Connection) -> None:
        has_migrated = connection.format < FORMAT and connection.changes_before_writing is not None
        connection.snapshot = connection.changes_before_writing = None
        with self._lock:
            if connection.cache is self._cache and not has_migrated:
                self._idle.append(connection)
            else:
                connection.close()

    def _forget_file(self) -> None:
        while self._idle:
            self._idle.pop().close()
        self._opened = self._cache = None

    def _open(self, state: _FileState | None, *, create: bool) -> Connection | None:
        if self.folder and not state:
            if self._must_exist:
                raise self._gone()
            self._check_vacant(self.folder)
            if not create:
                return None
            self.folder.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(
            _uri(self._file, state) if self._file else ":memory:",
            uri=True,
            timeout=_LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=Connection,
        )
        with ExitStack() as unless_ready:
            unless_ready.callback(connection.close)
            if not self._prepare(connection, create=create):
                return None
            connection.file_state = _state_of(self._file) if self._file else None
            # If the folder was swapped just now, the caches are of another file than this connection's.
            if state and not (connection.file_state and connection.file_state.identity == state.identity):
                raise self._gone()
            unless_ready.pop_all()
        self._opened, self._must_exist = state or connection.file_state, True
        connection.cache = self._cache = self._cache or self._new_cache()
        return connection

    def _gone(self) -> UnavailableError:
        return UnavailableError(f"{self} was moved or deleted while in use. Try again when an index is in its place.")

    def _check_vacant(self, folder: Path) -> None:
        # Another process may be making the index at this very moment.
        if folder.exists() and (
            not folder.is_dir() or any(not path.name.startswith((".", FILE_NAME)) for path in folder.iterdir())
        ):
            kind = "holds other files" if folder.is_dir() else "is a file"
            raise StoreError(f"{self} is not an index: it {kind}. Name an index's folder, or a new one.")

    def _prepare(self, connection: Connection, *, create: bool) -> bool:
        """Check the file, and give a blank one its tables if ``create``. Return whether it holds an index."""
        if _is_blank(connection):
            if self._must_exist:
                raise self._gone()
            if not create:
                return False
            # A row's text or vector takes kilobytes, and would leave much of a smaller page empty.
            connection.execute("PRAGMA page_size = 32768")
            _use_write_ahead_log(connection)
            with _transaction(connection, "BEGIN IMMEDIATE"):
                if _is_blank(connection):
                    migrate(connection)
        if scalar(connection, "PRAGMA application_id") != APPLICATION_ID:
            raise StoreError(f"{self} is not an index: its {FILE_NAME} belongs to another program.")
        if (version := format_of(connection)) > FORMAT:
            raise newer_format(str(self), version, FORMAT)
        if version < FORMAT:
            add_stand_ins(connection, version)
        connection.format = version
        connection.execute("PRAGMA foreign_keys = ON")
        return True


def _state_of(file: Path) -> _FileState | None:
    try:
        status = file.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    is_writable = os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)
    is_frozen = not is_writable and not file.with_name(f"{file.name}-wal").exists()
    return _FileState((status.st_dev, status.st_ino), is_writable, status.st_mtime_ns if is_frozen else None)


def _uri(file: Path, state: _FileState | None) -> str:
    """Return the URI to open. A reader must create the write-ahead log's files, unless it says ``immutable``."""
    if not state:
        return file.absolute().as_uri()
    read_only = "mode=ro" if state.frozen_at is None else "immutable=1"
    return f"{file.absolute().as_uri()}?{'mode=rw' if state.is_writable else read_only}"


def _explanation(error: sqlite3.Error | OSError) -> str:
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


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch to the write-ahead log. SQLite does not wait for locks on this statement, so it is retried."""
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
