"""The ``info``, ``delete``, ``links`` and ``export`` subcommands.

On a folder, ``info`` needs only SQLite, so it loads no model.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from haystack_fbc.cli.running import (
    import_haystack,
    print_json,
    quick_imports,
    refuse_overwriting,
    refuse_unknown,
    results_to,
    tell,
)
from haystack_fbc.errors import StoreError
from haystack_fbc.readers.changes import deletion_of, exported_row
from haystack_fbc.readers.row import DEFAULT_OPTIONS, ReadOptions
from haystack_fbc.stores.access import AccessFilter, State
from haystack_fbc.stores.engines.connection import is_url
from haystack_fbc.stores.folder.database import Database, read_provenance, scalar
from haystack_fbc.stores.overrides import Action, override_links
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.cleaning import printable

if TYPE_CHECKING:
    from haystack_fbc.stores.interface import Index

_UNSEEN: tuple[State, ...] = ("hidden", "restricted")
_DONE = {"pin": "Pinned", "block": "Blocked", "clear": "Cleared"}


@contextmanager
def _existing_folder(folder: str) -> Iterator[Database]:
    with closing(Database(Path(folder).expanduser())) as database:
        database.require()
        yield database


def require_if_folder(location: str) -> None:
    """Raise an error if ``location`` is a folder that holds no index. It is quick, so it precedes slow imports."""
    if not is_url(location):
        with _existing_folder(location):
            pass


def show_info(location: str, *, as_json: bool) -> None:
    if is_url(location):
        with _open_index(location) as index:
            counts = {state: index.count_documents(AccessFilter((state,)).as_filter()) for state in _UNSEEN}
            facts = _facts(index.count_documents(), counts, index.provenance())
    else:
        with _existing_folder(location) as database, database.reading() as connection:
            facts = _folder_facts(connection)
    if as_json:
        print_json(facts)
        return
    for name, value in facts.items():
        if value is not None:
            print(printable(f"{name.replace('_', ' '):<13}{value:{',' if isinstance(value, int) else ''}}"))


def delete_ids(location: str, named: Sequence[str], options: ReadOptions = DEFAULT_OPTIONS) -> None:
    ids = list(dict.fromkeys(named))
    with _open_index(location) as index, index.write_transaction():
        from haystack_fbc.stores.changes.plan import Plan

        index.has_any(None)
        plan = Plan([deletion_of(id_) for id_ in ids], index, options)
        refuse_unknown([id_ for id_, outcome in zip(ids, plan.outcomes, strict=True) if outcome != "deleted"], location)
        if rejected := index.apply([], plan.deletions, plan.notes):
            raise StoreError(f"{location} deleted {len(ids) - len(rejected)}, and kept these: {rejected}")
    tell(f"Deleted {len(ids)}.")


def export_documents(location: str, output: Path | None, *, backup: bool) -> None:
    refuse_overwriting(output, "--output", location)
    count = others = 0
    with _open_index(location) as index, results_to(output) as file, index.read_transaction():
        if backup:
            from haystack_fbc.jobs.backup import backup_rows

            rows = backup_rows(index, location)
        else:
            rows = (exported_row(record.id, record.content, record.meta) for record in index.stream())
        for row in rows:
            print(json.dumps(row), file=file)
            if "content" in row:
                count += 1
            else:
                others += 1
    remembered = f", and the revisions of ids that are not stored: {others:,}" if others else ""
    tell(f"Exported {count:,}{remembered}.")


def change_links(location: str, id_: str, links: Sequence[str], action: Action) -> None:
    with _open_index(location) as index:
        override_links(index, id_, links, action)
    tell(f"{_DONE[action]} {len(set(links))}.")


def show_links(location: str, id_: str | None, *, as_json: bool) -> None:
    with _open_index(location) as index:
        for article, link, action, _ in index.overrides(id_):
            if action != "clear":
                row = {"id": article, "link": link, "action": action}
                print(json.dumps(row) if as_json else printable(f"{article}  {_DONE[action].lower()}  {link}"))


def _open_index(location: str) -> "closing[Index]":
    require_if_folder(location)
    with quick_imports():
        from haystack_fbc.stores.opening import open_index
    if is_url(location):
        import_haystack()
    return closing(open_index(location))


def _folder_facts(connection: sqlite3.Connection) -> dict[str, Any]:
    from haystack_fbc.stores.folder.summaries import count_by_state

    states = count_by_state(connection)
    return _facts(sum(states.values()), states, read_provenance(connection)) | {
        "bytes": scalar(connection, "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"),
        "format": scalar(connection, "PRAGMA user_version"),
    }


def _facts(documents: int, states: Mapping[State, int], provenance: Provenance) -> dict[str, Any]:
    unseen = {state: states[state] for state in _UNSEEN}
    if any(unseen.values()):
        from haystack_fbc.stores.view import is_library

        if is_library(provenance.model):
            unseen = dict.fromkeys(_UNSEEN, 0)
    settings = provenance.digest_settings
    return {
        "documents": documents,
        **{str(state): count for state, count in unseen.items()},
        "model": provenance.model,
        "language": settings and settings.language,
        "entities": settings and settings.entities,
        "vector_width": provenance.width,
    }
