"""Storing editors' pins and blocks in SQLite."""

import sqlite3
from collections.abc import Sequence

from haystack_fbc.stores.folder.schema import format_of
from haystack_fbc.stores.rulings import Ruling


def read_rulings(connection: sqlite3.Connection, id_: str | None) -> list[Ruling]:
    if format_of(connection) < 3:
        return []
    among, values = ("", ()) if id_ is None else ("WHERE id = ?", (id_.encode(errors="replace").decode(),))
    return list(map(Ruling._make, connection.execute(f"SELECT * FROM rulings {among} ORDER BY written, link", values)))


def write_rulings(connection: sqlite3.Connection, rulings: Sequence[Ruling]) -> None:
    connection.executemany("INSERT OR REPLACE INTO rulings VALUES (?, ?, ?, ?)", rulings)
