"""The table that finds a document by its address, or by what it links to."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection

import numpy as np

from haystack_fbc.record import Record
from haystack_fbc.stores.folder.schema import format_of
from haystack_fbc.text.links import indexed_keys


def write_keys(connection: sqlite3.Connection, row: int, document: Record) -> None:
    keys = indexed_keys(document.id, document.content, document.meta)
    connection.executemany("INSERT OR IGNORE INTO link_keys VALUES (?, ?)", ((key, row) for key in keys))


def keyed(connection: sqlite3.Connection, keys: Collection[str], allowed: np.ndarray) -> dict[str, list[str]]:
    found = defaultdict(list)
    if format_of(connection) >= 4:
        query = """SELECT link_keys.key, row, documents.id FROM json_each(?) AS wanted
                   CROSS JOIN link_keys ON link_keys.key = wanted.value JOIN documents USING (row)"""
        for key, row, id_ in connection.execute(query, (json.dumps(list(keys)),)):
            if allowed[row]:
                found[key].append(id_)
    return dict(found)
