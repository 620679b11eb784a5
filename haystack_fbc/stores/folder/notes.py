"""Storing each id's revision history, its note, in SQLite."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from typing import Any

from haystack_fbc.stores.folder.schema import format_of


def read_notes(connection: sqlite3.Connection, ids: Sequence[str] | None) -> dict[str, dict[str, Any]]:
    """Return the notes of some ids, or all. Format 1's records of deletions are used for ids that have no note."""
    among, values = ("", ()) if ids is None else ("WHERE id IN (SELECT value FROM json_each(?))", (json.dumps(ids),))
    deletions = connection.execute(f"SELECT id, revised FROM tombstones {among}", values)
    notes = {id_: {"revised": revised, "deleted": True} for id_, revised in deletions}
    if format_of(connection) > 1:
        notes |= {id_: json.loads(note) for id_, note in connection.execute(f"SELECT * FROM notes {among}", values)}
    return notes


def write_notes(connection: sqlite3.Connection, notes: Mapping[str, dict[str, Any] | None]) -> None:
    for table in ("tombstones", "notes"):
        connection.executemany(f"DELETE FROM {table} WHERE id = ?", zip(notes))
    kept = ((id_, json.dumps(note)) for id_, note in notes.items() if note)
    connection.executemany("INSERT INTO notes VALUES (?, ?)", kept)
