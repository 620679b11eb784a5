"""Finding documents by an author's name."""

import json
import sqlite3
from collections.abc import Iterator

from haystack_fbc.text.authors import AUTHOR_FIELDS


def authored(connection: sqlite3.Connection, surname: str) -> Iterator[tuple[int, str]]:
    """Yield the row and id of each document whose authors hold the name. Those that it leads come first."""
    fields = ", ".join(f"json_extract(meta, '$.{name}')" for name in AUTHOR_FIELDS)
    # A list of authors stays JSON, in which a letter may be escaped.
    query = f"""SELECT row, id FROM (SELECT row, id, coalesce({fields}) AS names FROM documents WHERE json_valid(meta))
                WHERE instr(names, :name) OR instr(names, :escaped) ORDER BY instr(names, :name), row"""
    return connection.execute(query, {"name": surname, "escaped": json.dumps(surname).strip('"')})
