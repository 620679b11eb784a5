"""Finding documents by the words of their titles."""

import sqlite3
from collections.abc import Iterator

_MOST_WORDS, _LONGEST_WORD = 12, 40


def titled(connection: sqlite3.Connection, words: str) -> Iterator[tuple[int, str]]:
    """Yield the row and id of each document whose title holds all the words in any letter case, the newest first."""
    patterns = [f"*{''.join(map(_any_case, word[:_LONGEST_WORD]))}*" for word in words.split()[:_MOST_WORDS]]
    having = " AND ".join(["json_extract(meta, '$.title') GLOB ?"] * len(patterns)) or "false"
    # Python's JSON may hold NaN, which SQLite's does not.
    query = f"SELECT row, id FROM documents WHERE json_valid(meta) AND {having} ORDER BY row DESC"
    return connection.execute(query, patterns)


def _any_case(character: str) -> str:
    """Return a ``GLOB`` pattern for a character in either case.

    ``LIKE`` would ignore case only for ASCII letters. The brackets also escape ``GLOB``'s wildcards.
    """
    forms = {form for form in (character, character.lower(), character.upper()) if len(form) == 1}
    return f"[{''.join(forms)}]" if len(forms) > 1 or character in "*?[" else character
