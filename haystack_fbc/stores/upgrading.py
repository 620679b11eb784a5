"""Upgrading a format 1 index, by adding each document's features. Rows, vectors and postings stay as they are."""

import sqlite3
from collections.abc import Callable, Iterator

from haystack_fbc.record import Record
from haystack_fbc.stores import records
from haystack_fbc.stores.database import Database, get_property, set_property
from haystack_fbc.stores.schema import format_of
from haystack_fbc.text.digest import digest_meta

_AT_ONCE = 256


def is_outdated(connection: sqlite3.Connection) -> bool:
    return format_of(connection) == 1 or bool(get_property(connection, "outdated_up_to"))


def add_features(database: Database, with_features: Callable[[Record], Record]) -> Iterator[int]:
    """Add the features in batches, and yield each batch's size.

    Each batch is one transaction that also records the progress, so an interrupted upgrade can resume.
    """
    next_rows = "SELECT row FROM documents WHERE row > ? AND row <= ? ORDER BY row LIMIT ?"
    while True:
        with database.writing() as connection:
            span = (get_property(connection, name) or 0 for name in ("upgraded_up_to", "outdated_up_to"))
            if not (rows := [row for (row,) in connection.execute(next_rows, (*span, _AT_ONCE))]):
                set_property(connection, "outdated_up_to", 0)
                return
            for row, document in records.pages(connection, rows):
                records.insert_features(connection, row, digest_meta(with_features(document).meta))
            set_property(connection, "upgraded_up_to", rows[-1])
        yield len(rows)
