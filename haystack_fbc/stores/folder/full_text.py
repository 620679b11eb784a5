"""The FTS5 table behind an editor's search. It holds only an index, so the tokens are kept beside it, compressed."""

import json
import sqlite3
import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from haystack_fbc.stores.word_search import FIELDS, Needed, Part

TABLE = "words"

# The tokens are ours, so SQLite has only to part them at the spaces.
DEFINITION = f"""fts5({", ".join(FIELDS)}, content='', columnsize=0, tokenize="ascii tokenchars '+#._'")"""

_VALUES = ", ".join("?" * len(FIELDS))


def add_tokens(connection: sqlite3.Connection, row: int, tokens: Sequence[str], table: str = TABLE) -> None:
    connection.execute(f"INSERT INTO {table} (rowid, {', '.join(FIELDS)}) VALUES (?, {_VALUES})", (row, *tokens))
    if table == TABLE:
        connection.execute("INSERT INTO tokens VALUES (?, ?)", (row, zlib.compress("\n".join(tokens).encode(), 1)))


def remove_tokens(connection: sqlite3.Connection, rows: Sequence[int]) -> None:
    """FTS5 must be given the very tokens that it was given before, whatever would be made of the text today."""
    wanted, removal = "WHERE row IN (SELECT value FROM json_each(?))", (json.dumps(list(rows)),)
    for row, data in connection.execute(f"SELECT row, data FROM tokens {wanted}", removal).fetchall():
        statement = f"INSERT INTO {TABLE} ({TABLE}, rowid, {', '.join(FIELDS)}) VALUES ('delete', ?, {_VALUES})"
        connection.execute(statement, (row, *zlib.decompress(data).decode().split("\n")))
    connection.execute(f"DELETE FROM tokens {wanted}", removal)


def matching(connection: sqlite3.Connection, table: str, needed: Iterable[Needed], parts: Sequence[Part]) -> np.ndarray:
    """Return the rows that have all that is needed, in these parts."""
    expression = " AND ".join(f"({_any_of(each, parts)})" for each in needed)
    (rows,) = connection.execute(f"SELECT group_concat(rowid) FROM {table}(?)", (expression,)).fetchone()
    return np.fromstring(rows or "", np.int64, sep=",")


def _any_of(needed: Needed, parts: Sequence[Part]) -> str:
    """No token holds a quotation mark, so none can be taken for FTS5's own syntax."""
    with_forms = " ".join(f"{part}_forms" for part in parts if part != "about")
    phrases = (f'{{{" ".join(parts)}}} : "{" ".join(tokens)}"' for tokens in needed.phrases)
    return " OR ".join([*phrases, *(f'{{{with_forms}}} : "{form}"' for form in needed.forms)])
