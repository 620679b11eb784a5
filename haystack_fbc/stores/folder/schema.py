"""The tables of an index's SQLite file, and the only code that knows of its earlier formats.

An earlier format is read through stand-ins for the tables that it lacks. The first write changes its tables, and
``FolderIndex.upgrade`` then fills them, row by row.
"""

import sqlite3

APPLICATION_ID = int.from_bytes(b"hFBC")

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


def add_stand_ins(connection: sqlite3.Connection, found: int) -> None:
    """Make a file of an earlier format read as today's, for this connection alone. The file is not changed."""
    for statement in (statement for step in _STEPS[found:] for statement in step):
        if statement.startswith("CREATE TABLE") and not statement.startswith("CREATE TABLE notes"):
            connection.execute(statement.replace("CREATE", "CREATE TEMP", 1))
    later = " WHERE id NOT IN (SELECT id FROM main.notes) UNION ALL SELECT * FROM main.notes" if found > 1 else ""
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
