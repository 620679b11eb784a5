"""Finding and ordering the rows for an editor's search.

FTS5's own ``bm25()`` would count the hidden rows, so the ranker's term index gives the scores.
"""

import sqlite3
from collections.abc import Sequence

import numpy as np

from haystack_fbc.stores.folder import records
from haystack_fbc.stores.folder.database import scalar
from haystack_fbc.stores.folder.full_text import DEFINITION, TABLE, add_tokens, matching
from haystack_fbc.stores.folder.upgrading import is_outdated
from haystack_fbc.stores.word_search import Needed, Part, Sought, searched_tokens

Masked = tuple[np.ndarray, Sequence[Part]]
"""A ``Reach``, with a flag for each row in place of its filter."""

_INTERIM = "interim_words"
_FOR_THE_TITLE, _FOR_SIDE_BY_SIDE = 1, 0.5


def rows_having(connection: sqlite3.Connection, needed: Sequence[Needed], reaches: Sequence[Masked]) -> np.ndarray:
    return _having(connection, _table(connection), needed, reaches)


def counts_of(connection: sqlite3.Connection, tokens: Sequence[str], reaches: Sequence[Masked]) -> dict[str, int]:
    table, reaches = _table(connection), [reach for reach in reaches if reach[0].any()]
    counts = {token: len(_having(connection, table, [Needed(token, ((token,),))], reaches)) for token in tokens}
    return {token: count for token, count in counts.items() if count}


def boosts(connection: sqlite3.Connection, sought: Sought, rows: np.ndarray, reaches: Sequence[Masked]) -> np.ndarray:
    """Return what multiplies each row's score, for having the words in its title, and side by side."""
    table, factors = _table(connection), np.ones(len(rows))
    for each in sought.needed:
        factors += _FOR_THE_TITLE / len(sought.needed) * np.isin(rows, matching(connection, table, [each], ["title"]))
    if len(sought.together) > 1:
        together = [Needed("", (sought.together,))]
        for found in (matching(connection, table, together, ["title"]), _having(connection, table, together, reaches)):
            factors += _FOR_SIDE_BY_SIDE * np.isin(rows, found)
    return factors


def _having(
    connection: sqlite3.Connection, table: str, needed: Sequence[Needed], reaches: Sequence[Masked]
) -> np.ndarray:
    found = [np.zeros(0, np.int64)]
    for allowed, parts in reaches:
        rows = matching(connection, table, needed, parts)
        found.append(rows[allowed[rows]])
    return np.concatenate(found)


def _table(connection: sqlite3.Connection) -> str:
    """A query never changes an index. So one that is not upgraded yet gets a table that lasts while it is open."""
    if not is_outdated(connection):
        return TABLE
    connection.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.{_INTERIM} USING {DEFINITION}")
    connection.execute("CREATE TABLE IF NOT EXISTS temp.interim_rows (row INTEGER PRIMARY KEY)")
    last = scalar(connection, "SELECT coalesce(max(row), 0) FROM interim_rows")
    rows = [row for (row,) in connection.execute("SELECT row FROM documents WHERE row > ? ORDER BY row", (last,))]
    for row, document in records.pages(connection, rows):
        add_tokens(connection, row, searched_tokens(document), _INTERIM)
    connection.executemany("INSERT INTO interim_rows VALUES (?)", [rows[-1:]] if rows else [])
    return _INTERIM
