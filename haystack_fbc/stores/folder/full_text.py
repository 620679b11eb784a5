"""The FTS5 table behind an editor's search. It holds only an index, and none of the text.

FTS5's own ``bm25()`` would count the hidden rows, so the term index gives the scores.
"""

import sqlite3
import zlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from haystack_fbc.stores.folder.database import FULL_TEXT, SEARCH_FIELDS, scalar
from haystack_fbc.stores.interface import Clause, Part, TextQuery

MaskedScope = tuple[np.ndarray, Sequence[Part]]
"""A ``SearchScope``, with a flag for each row in place of its filter."""
TokensOf = Callable[[Sequence[int]], Iterable[tuple[int, Sequence[str]]]]
"""Works out the tokens of some stored rows."""

_CHECKSUM_BYTES = 4
_TITLE_BOOST, _PHRASE_BOOST = 1, 0.5


def add_tokens(connection: sqlite3.Connection, row: int, tokens: Sequence[str]) -> None:
    _insert(connection, "words", row, tokens)
    connection.execute("INSERT INTO tokens VALUES (?, ?)", (row, _checksum(tokens)))


def remove_tokens(connection: sqlite3.Connection, rows: Sequence[int], tokens_of: TokensOf) -> None:
    """Remove the rows from the FTS5 table.

    FTS5 needs the very tokens that it was given before. So the table ``tokens`` holds either those, compressed, or a
    checksum that shows whether the text still gives them. If it does not, the row's entries stay, and no search finds
    them, since its number is never used again.
    """
    removal = f"INSERT INTO words (words, rowid, {SEARCH_FIELDS}) VALUES ('delete', ?, ?, ?, ?, ?, ?)"
    for row, tokens in tokens_of(rows):
        kept = scalar(connection, "SELECT data FROM tokens WHERE row = ?", row) or b""
        if len(kept) > _CHECKSUM_BYTES:
            connection.execute(removal, (row, *zlib.decompress(kept).decode().split("\n")))
        elif kept == _checksum(tokens):
            connection.execute(removal, (row, *tokens))


def upgrade_tokens(connection: sqlite3.Connection, row: int, tokens: Sequence[str]) -> None:
    if (kept := scalar(connection, "SELECT data FROM tokens WHERE row = ?", row)) is None:
        add_tokens(connection, row, tokens)
    elif len(kept) > _CHECKSUM_BYTES and zlib.decompress(kept).decode() == "\n".join(tokens):
        connection.execute("UPDATE tokens SET data = ? WHERE row = ?", (_checksum(tokens), row))


def lacks_tokens(connection: sqlite3.Connection) -> bool:
    return bool(scalar(connection, "SELECT 1 FROM documents WHERE row NOT IN (SELECT row FROM tokens)"))


def interim_table(connection: sqlite3.Connection, tokens_of: TokensOf) -> str:
    """Fill a temporary FTS5 table for an index that lacks tokens, since a query never changes an index."""
    connection.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS temp.interim_words USING {FULL_TEXT}")
    connection.execute("CREATE TABLE IF NOT EXISTS temp.interim_rows (row INTEGER PRIMARY KEY)")
    last = scalar(connection, "SELECT coalesce(max(row), 0) FROM interim_rows")
    rows = [row for (row,) in connection.execute("SELECT row FROM documents WHERE row > ? ORDER BY row", (last,))]
    for row, tokens in tokens_of(rows):
        _insert(connection, "interim_words", row, tokens)
    connection.executemany("INSERT INTO interim_rows VALUES (?)", zip(rows[-1:]))
    return "interim_words"


class FullText:
    """Searches one table, within some scopes that do not overlap."""

    def __init__(self, connection: sqlite3.Connection, table: str, scopes: Sequence[MaskedScope]) -> None:
        self._connection, self._table = connection, table
        self.scopes = [scope for scope in scopes if scope[0].any()]

    def rows_having(self, clauses: Sequence[Clause]) -> np.ndarray:
        by_scope = [np.zeros(0, np.int64)]
        for allowed, parts in self.scopes:
            rows = self._matching(clauses, parts)
            by_scope.append(rows[allowed[rows]])
        return np.concatenate(by_scope)

    def frequencies(self, tokens: Sequence[str]) -> dict[str, int]:
        counts = {token: len(self.rows_having([Clause(token, ((token,),))])) for token in tokens}
        return {token: count for token, count in counts.items() if count}

    def boosts(self, query: TextQuery, rows: np.ndarray) -> np.ndarray:
        """Return what multiplies each row's score, for having the words in its title, and side by side."""
        factors = np.ones(len(rows))
        for clause in query.clauses:
            factors += _TITLE_BOOST / len(query.clauses) * np.isin(rows, self._matching([clause], ["title"]))
        if len(query.together) > 1:
            together = [Clause("", (query.together,))]
            for matching in (self._matching(together, ["title"]), self.rows_having(together)):
                factors += _PHRASE_BOOST * np.isin(rows, matching)
        return factors

    def _matching(self, clauses: Iterable[Clause], parts: Sequence[Part]) -> np.ndarray:
        """Return the rows that have all of the clauses, in these parts."""
        expression = " AND ".join(f"({_any_of(clause, parts)})" for clause in clauses)
        rows = scalar(self._connection, f"SELECT group_concat(rowid) FROM {self._table}(?)", expression)
        return np.fromstring(rows or "", np.int64, sep=",")


def _any_of(clause: Clause, parts: Sequence[Part]) -> str:
    """Return a clause in FTS5's syntax. No token holds a quotation mark, so none needs escaping."""
    with_forms = " ".join(f"{part}_forms" for part in parts if part != "about")
    phrases = (f'{{{" ".join(parts)}}} : "{" ".join(tokens)}"' for tokens in clause.phrases)
    return " OR ".join([*phrases, *(f'{{{with_forms}}} : "{form}"' for form in clause.forms)])


def _insert(connection: sqlite3.Connection, table: str, row: int, tokens: Sequence[str]) -> None:
    connection.execute(f"INSERT INTO {table} (rowid, {SEARCH_FIELDS}) VALUES (?, ?, ?, ?, ?, ?)", (row, *tokens))


def _checksum(tokens: Sequence[str]) -> bytes:
    return zlib.crc32("\n".join(tokens).encode()).to_bytes(_CHECKSUM_BYTES)
