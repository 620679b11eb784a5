"""Upgrading an older index, by adding each document's features, links and tokens. Its vectors stay as they are."""

import sqlite3
from collections.abc import Callable, Iterator

from haystack_fbc.record import Record
from haystack_fbc.stores.folder import records
from haystack_fbc.stores.folder.database import Database, get_property, set_property
from haystack_fbc.stores.folder.full_text import add_tokens
from haystack_fbc.stores.folder.link_rows import write_keys
from haystack_fbc.stores.folder.schema import FORMAT, format_of
from haystack_fbc.stores.values import to_json
from haystack_fbc.stores.word_search import searched_tokens
from haystack_fbc.text.digest import digest_meta

_AT_ONCE = 256


def is_outdated(connection: sqlite3.Connection) -> bool:
    return format_of(connection) < FORMAT or bool(get_property(connection, "outdated_up_to"))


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
                digest = records.insert_features(
                    connection, row, digest_meta((document := with_features(document)).meta)
                )
                connection.execute("UPDATE bodies SET digest = ? WHERE row = ?", (to_json(digest), row))
                write_keys(connection, row, document)
                add_tokens(connection, row, searched_tokens(document))
            set_property(connection, "upgraded_up_to", rows[-1])
        yield len(rows)
