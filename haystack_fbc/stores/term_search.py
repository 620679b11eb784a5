"""BM25 over the whole text of every document."""

import sqlite3
from collections.abc import Collection, Sequence
from itertools import islice


def search_terms(
    connection: sqlite3.Connection, terms: Sequence[str], top_k: int, allowed: Collection[int] | None
) -> list[int]:
    """Return the best rows for any of ``terms``, among ``allowed`` if that is given."""
    if not terms:
        return []
    # In quotes, a term is never read as FTS5's own syntax.
    match = " OR ".join('"{}"'.format(term.replace('"', '""')) for term in terms)
    found = connection.execute(
        "SELECT rowid FROM term_index WHERE term_index MATCH ? ORDER BY bm25(term_index), rowid LIMIT ?",
        (match, top_k if allowed is None else -1),
    )
    best = list(islice((row for (row,) in found if allowed is None or row in allowed), top_k))
    found.close()
    return best
