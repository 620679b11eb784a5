"""The tables of an index's SQLite file, as the statements that lead from each format to the next."""

import sqlite3

from haystack_fbc.stores.folder.full_text import DEFINITION, TABLE

APPLICATION_ID = int.from_bytes(b"hFBC")

# A row number is never reused: an overwrite is a delete and an insert. The caches and search indexes rely on it.
_TO_FORMAT_1 = (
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
    f"PRAGMA application_id = {APPLICATION_ID}",
)
_TO_FORMAT_2 = (
    "CREATE TABLE notes (id TEXT PRIMARY KEY, note TEXT NOT NULL) WITHOUT ROWID",
    "CREATE TABLE features (row INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE, data BLOB NOT NULL)",
    # The rows up to this one have yet to get their features. That takes long, and so is done in batches, later.
    "INSERT INTO properties SELECT 'outdated_up_to', coalesce(max(row), 0) FROM documents",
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
    f"CREATE VIRTUAL TABLE {TABLE} USING {DEFINITION}",
    "CREATE TABLE tokens (row INTEGER PRIMARY KEY REFERENCES documents ON DELETE CASCADE, data BLOB NOT NULL)",
    # Every row has yet to get its tokens, and perhaps its links and its sentences.
    "INSERT OR REPLACE INTO properties SELECT 'outdated_up_to', coalesce(max(row), 0) FROM documents",
    "DELETE FROM properties WHERE name = 'upgraded_up_to'",
)
_STEPS = (_TO_FORMAT_1, _TO_FORMAT_2, _TO_FORMAT_3, _TO_FORMAT_4, _TO_FORMAT_5)
FORMAT = len(_STEPS)


def format_of(connection: sqlite3.Connection) -> int:
    """Return the file's format number, which is 0 for a blank file."""
    return connection.execute("PRAGMA user_version").fetchone()[0]


def upgrade(connection: sqlite3.Connection) -> None:
    """Bring the tables to the current format. Call it in a write transaction, so that it cannot be left half done."""
    if (found := format_of(connection)) < FORMAT:
        for statement in (each for step in _STEPS[found:] for each in step):
            connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {FORMAT}")
