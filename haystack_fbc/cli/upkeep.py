"""``info`` and ``delete``. They need only SQLite, and so start at once."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from haystack_fbc.cli.running import tell
from haystack_fbc.errors import InputError
from haystack_fbc.stores.database import Database, delete_rows, rows_of, scalar
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.cleaning import printable
from haystack_fbc.text.digest import DigestSettings

_IDS_SHOWN = 5


@contextmanager
def existing_index(folder: Path) -> Iterator[Database]:
    with closing(Database(folder.expanduser())) as database:
        database.require()
        yield database


def require_ids(connection: sqlite3.Connection, ids: Sequence[str], folder: Path) -> dict[str, int]:
    rows = rows_of(connection, list(ids))
    if unknown := [id_ for id_ in ids if id_ not in rows]:
        more = f" and {len(unknown) - _IDS_SHOWN} more" if len(unknown) > _IDS_SHOWN else ""
        raise InputError(f"{folder} has no document with the id {', '.join(map(repr, unknown[:_IDS_SHOWN]))}{more}.")
    return rows


def show_info(folder: Path, *, as_json: bool) -> None:
    with existing_index(folder) as database, database.reading() as connection:
        built = Provenance.read(connection)
        settings = DigestSettings.from_fingerprint(built.digest) if built.digest else None
        facts = {
            "documents": scalar(connection, "SELECT count(*) FROM documents"),
            "model": built.model,
            "language": settings and settings.language,
            "entities": settings and settings.entities,
            "vector_width": built.width,
            "bytes": scalar(connection, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"),
            "format": scalar(connection, "PRAGMA user_version"),
        }
    if as_json:
        print(json.dumps(facts))
        return
    for name, value in facts.items():
        if value is not None:
            print(printable(f"{name.replace('_', ' '):<13}{value:{',' if isinstance(value, int) else ''}}"))


def delete_ids(folder: Path, ids: Sequence[str]) -> None:
    with existing_index(folder) as database, database.writing() as connection:
        rows = require_ids(connection, ids, folder)
        delete_rows(connection, list(rows.values()))
    tell(f"Deleted {len(rows)}.")
