"""Giving the documents that format 1 stored their features. Their rows, vectors and postings stay as they are."""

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
    """Go from the newest row to the oldest. Each batch is one transaction, which also notes how far it has come."""
    newest_first = "SELECT row FROM documents WHERE row <= ? ORDER BY row DESC LIMIT ?"
    while True:
        with database.writing() as connection:
            found = connection.execute(newest_first, (get_property(connection, "outdated_up_to"), _AT_ONCE))
            rows = [row for (row,) in found]
            for row, document in records.pages(connection, rows):
                records.insert_features(connection, row, digest_meta(with_features(document).meta))
            set_property(connection, "outdated_up_to", rows[-1] - 1 if rows else 0)
        if not rows:
            return
        yield len(rows)
