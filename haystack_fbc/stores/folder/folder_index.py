"""The embedded index, in a folder or in memory. ``stores.interface.Index`` describes its methods."""

import json
import logging
import os
import zlib
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, cast

import numpy as np

from haystack_fbc.errors import StoreError
from haystack_fbc.models.config import TowerConfig
from haystack_fbc.models.idf import TermCounts
from haystack_fbc.models.tower import Tower
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.record import Record
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.folder import documents
from haystack_fbc.stores.folder.database import (
    MARK_OUTDATED,
    Connection,
    Database,
    get_property,
    read_provenance,
    set_property,
    write_provenance,
)
from haystack_fbc.stores.folder.search import FolderSearch, FullTextSearch
from haystack_fbc.stores.folder.snapshot import Cache, Snapshot
from haystack_fbc.stores.folder.summaries import RULE
from haystack_fbc.stores.interface import Clause, Hits, SearchQuery, SearchScope, TextQuery
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.text.authors import AUTHOR_FIELDS
from haystack_fbc.text.fields import MetaFields

logger = logging.getLogger(__name__)

_UPGRADED_AT_ONCE = 256


class FolderIndex:
    """An index in SQLite and FAISS, which needs no Haystack. ``FaissStore`` is its Haystack interface."""

    applies_access_rule_exactly = True

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.folder = None if path is None else Path(path).expanduser()
        self.may_use_gpu = True
        self._database = Database(self.folder, partial(Cache, self.folder))
        self._has_written = False

    def __str__(self) -> str:
        return str(self._database)

    # The index as a whole.

    def require(self) -> None:
        self._database.require()

    def close(self) -> None:
        if self.folder is None:
            return
        if self._has_written:
            self._has_written = False
            try:
                with self._database.writing() as connection:
                    connection.cache.vectors.save(connection, Snapshot.of(connection).live)
            except StoreError as error:
                logger.warning("Warning: the next start will be slower, since the FAISS file was not saved: %s", error)
        self._database.close()

    def read_transaction(self) -> AbstractContextManager[object]:
        return self._database.reading()

    @contextmanager
    def write_transaction(self) -> Iterator[Connection]:
        with self._database.writing() as connection:
            yield connection
        self._has_written = True

    def provenance(self) -> Provenance:
        with self._snapshot() as snapshot:
            return snapshot.revision.provenance

    def stored_tower(self) -> Tower | None:
        with self._database.reading() as connection:
            if not (config := get_property(connection, "tower_config")):
                return None
            tower = Tower(TowerConfig.model_validate_json(config), get_property(connection, "tower_changes"))
            return tower if tower.identity == get_property(connection, "tower") else None

    def version(self, filters: Filters) -> str:
        with self._snapshot() as snapshot:
            passing = zlib.crc32(np.packbits(snapshot.mask(filters)).tobytes())
            return f"{snapshot.cache.number} {snapshot.revision.number} {passing}"

    # Searching.

    def search(self, query: SearchQuery, filters: Filters = None, among: Filters = None) -> FolderSearch:
        with self._snapshot() as snapshot:
            return FolderSearch(snapshot, query, filters, among, may_use_gpu=self.may_use_gpu)

    def full_text_search(
        self, query: TextQuery, scopes: Sequence[SearchScope], count: int, among: Filters = None
    ) -> Hits:
        sql = "SELECT documents.id FROM json_each(?) AS wanted CROSS JOIN documents ON row = wanted.value"
        with self._snapshot() as snapshot:
            search = FullTextSearch(snapshot, scopes)
            rows = search.rows_having(query.clauses)
            best = search.ranked(query, rows, among)[:count].tolist() if count and len(rows) else []
            return Hits(len(rows), [id_ for (id_,) in snapshot.connection.execute(sql, (json.dumps(best),))])

    def document_frequencies(self, tokens: Sequence[str], scopes: Sequence[SearchScope]) -> dict[str, int]:
        with self._snapshot() as snapshot:
            search = FullTextSearch(snapshot, scopes)
            counts = {token: len(search.rows_having([Clause(token, ((token,),))])) for token in tokens}
        return {token: count for token, count in counts.items() if count}

    def term_counts(self, among: Filters = None) -> TermCounts:
        with self._snapshot() as snapshot:
            return snapshot.term_counts(snapshot.mask(among))

    def rows_by_author(self, surname: str, top_k: int, filters: Filters) -> Sequence[Hashable]:
        fields = ", ".join(f"json_extract(meta, '$.{name}')" for name in AUTHOR_FIELDS)
        # The papers that the name leads come first.
        sql = f"""SELECT row FROM (SELECT row, coalesce({fields}) AS names FROM documents WHERE json_valid(meta))
                  WHERE instr(names, :name) OR instr(names, :escaped) ORDER BY instr(names, :name), row"""
        # A list of authors stays JSON, in which a letter may be escaped.
        spellings = {"name": surname, "escaped": json.dumps(surname).strip('"')}
        with self._snapshot() as snapshot:
            allowed = snapshot.mask(filters)
            return list(islice((row for (row,) in snapshot.connection.execute(sql, spellings) if allowed[row]), top_k))

    def link_targets(self, batch: Batch, filters: Filters) -> list[list[str]]:
        # The key of a link is that of its target's address, after a ">".
        sql = """SELECT link.row, target.row, documents.id FROM json_each(?) AS wanted
                 CROSS JOIN link_keys AS link ON link.row = wanted.value AND link.key > '>' AND link.key < '?'
                 CROSS JOIN link_keys AS target ON target.key = substr(link.key, 2) AND target.row != link.row
                 CROSS JOIN documents ON documents.row = target.row"""
        targets = self._grouped_ids(sql, batch.rows, filters)
        return [targets.get(row, []) for row in batch.rows]

    def ids_by_link_key(self, keys: Collection[str], filters: Filters) -> dict[str, list[str]]:
        sql = """SELECT link_keys.key, row, documents.id FROM json_each(?) AS wanted
                 CROSS JOIN link_keys ON link_keys.key = wanted.value CROSS JOIN documents USING (row)"""
        return self._grouped_ids(sql, keys, filters)

    # Reading.

    def count_documents(self, filters: Filters = None) -> int:
        with self._snapshot() as snapshot:
            return int(np.count_nonzero(snapshot.mask(filters or None)))

    def has_any(self, filters: Filters) -> bool:
        return self.count_documents(filters) > 0

    def commonest_values(self, field: str, filters: Filters, most: int) -> list[Any]:
        with self._snapshot() as snapshot:
            return snapshot.column(field).commonest(snapshot.mask(filters), most)

    def ids(self, filters: Filters = None, written_since: float | None = None) -> list[str]:
        sql = "SELECT row, id FROM documents WHERE written >= ? ORDER BY row"
        with self._snapshot() as snapshot:
            allowed = snapshot.mask(filters)
            return [id_ for row, id_ in snapshot.connection.execute(sql, (written_since or 0,)) if allowed[row]]

    def rows_of(self, ids: Sequence[str], filters: Filters) -> Mapping[str, Hashable]:
        with self._snapshot() as snapshot:
            allowed = snapshot.mask(filters)
            return {id_: row for id_, row in documents.rows_of(snapshot.connection, ids).items() if allowed[row]}

    def all_rows(self) -> dict[str, int]:
        """Return the row of every id. It changes whenever the document is written."""
        with self._database.reading() as connection:
            return dict(connection.execute("SELECT id, row FROM documents ORDER BY row"))

    def batch(self, rows: Sequence[Hashable], fields: MetaFields) -> Batch:
        numbers = cast(list[int], list(rows))
        with self._snapshot() as snapshot:
            summaries = snapshot.summaries(fields.date).table[numbers]
            return documents.batch(snapshot.connection, numbers, summaries, fields, snapshot.revision.provenance)

    def fetch(self, ids: Collection[str]) -> list[Record]:
        with self._database.reading() as connection:
            rows = documents.rows_of(connection, ids)
            return documents.fetch(connection, [rows[id_] for id_ in ids if id_ in rows])

    def stream(self, filters: Filters = None) -> Generator[Record, None, None]:
        """Yield the documents that pass ``filters``, in the order in which they were written.

        Its transaction stays open until it ends or is closed.
        """
        with self._database.reading() as connection:
            rows = np.flatnonzero(Snapshot.of(connection).mask(filters)).tolist()
            yield from (document for _, document in documents.stream(connection, rows))

    def notes(self, ids: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        where, values = ("", ()) if ids is None else (f"WHERE id {documents.IN_LIST}", (json.dumps(ids),))
        with self._database.reading() as connection:
            stored = connection.execute(f"SELECT id, note FROM notes {where}", values)
            return {id_: json.loads(note) for id_, note in stored}

    def overrides(self, id_: str | None = None) -> list[LinkOverride]:
        where, values = ("", ()) if id_ is None else ("WHERE id = ?", (id_.encode(errors="replace").decode(),))
        with self._database.reading() as connection:
            stored = connection.execute(f"SELECT * FROM rulings {where} ORDER BY written, link", values)
            return list(map(LinkOverride._make, stored))

    # Writing.

    def apply(
        self,
        written: Iterable[Record],
        deletions: Collection[str] = (),
        notes: Mapping[str, dict[str, Any] | None] | None = None,
    ) -> dict[str, str]:
        with self.write_transaction() as connection:
            documents.delete(connection, deletions)
            for id_, note in (notes or {}).items():
                if note:
                    connection.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (id_, json.dumps(note)))
                else:
                    connection.execute("DELETE FROM notes WHERE id = ?", (id_,))
            documents.write(connection, written, str(self))
            connection.execute("INSERT OR IGNORE INTO properties VALUES ('access_rule', ?)", (RULE,))
        return {}

    def put_overrides(self, overrides: Sequence[LinkOverride]) -> None:
        with self._database.writing() as connection:
            connection.executemany("INSERT OR REPLACE INTO rulings VALUES (?, ?, ?, ?)", overrides)

    def store_tower(self, tower: Tower, model: str | None) -> None:
        incoming, config = Provenance(model=model, tower=tower.identity), tower.config.model_dump_json()
        with self._database.reading() as connection:
            provenance, stored_config = read_provenance(connection), get_property(connection, "tower_config")
        if stored_config == config and provenance.merged_with(incoming, str(self)) == provenance:
            return
        with self._database.writing() as connection:
            write_provenance(connection, read_provenance(connection).merged_with(incoming, str(self)))
            set_property(connection, "tower_config", config)
            set_property(connection, "tower_changes", tower.changes)

    def clear(self) -> None:
        """Delete every document. The index then takes vectors of any model again."""
        with self.write_transaction() as connection:
            connection.execute("DELETE FROM documents")
            connection.execute("INSERT INTO words (words) VALUES ('delete-all')")
            write_provenance(connection, Provenance())
            set_property(connection, "outdated_up_to", 0)
            set_property(connection, "access_rule", RULE)

    def replace_with(self, other: "FolderIndex") -> None:
        """Replace all documents with those of ``other``, in one transaction. The notes are kept."""
        with self.write_transaction(), closing(other.stream()) as theirs:
            self.clear()
            self.apply(theirs)
            if tower := other.stored_tower():
                self.store_tower(tower, other.provenance().model)

    def is_outdated(self) -> bool:
        with self._snapshot() as snapshot:
            return snapshot.is_outdated()

    def upgrade(self, with_features: Callable[[Record], Record]) -> Iterator[int]:
        """Upgrade the outdated rows. Each batch's transaction records the progress, so an upgrade can resume."""
        with self._database.writing() as connection:
            if get_property(connection, "access_rule") not in (None, RULE):
                for statement in MARK_OUTDATED:
                    connection.execute(statement)
            set_property(connection, "access_rule", RULE)
        sql = "SELECT row FROM documents WHERE row > ? AND row <= ? ORDER BY row LIMIT ?"
        while True:
            with self._database.writing() as connection:
                done, last = (get_property(connection, name) or 0 for name in ("upgraded_up_to", "outdated_up_to"))
                rows = [row for (row,) in connection.execute(sql, (done, last, _UPGRADED_AT_ONCE))]
                if not rows:
                    set_property(connection, "outdated_up_to", 0)
                    return
                documents.upgrade(connection, rows, with_features)
                set_property(connection, "upgraded_up_to", rows[-1])
            yield len(rows)

    def _grouped_ids(self, sql: str, wanted: Iterable[Hashable], filters: Filters) -> dict[Any, list[str]]:
        """Run a query that selects a group, a row and an id, and return each group's ids that pass ``filters``."""
        groups: dict[Any, list[str]] = {}
        with self._snapshot() as snapshot:
            allowed = snapshot.mask(filters)
            for group, row, id_ in snapshot.connection.execute(sql, (json.dumps(list(wanted)),)):
                if allowed[row]:
                    groups.setdefault(group, []).append(id_)
        return groups

    def _snapshot(self) -> AbstractContextManager[Snapshot]:
        """Return the snapshot of this thread's transaction, and open a transaction if there is none."""
        connection = self._database.current()
        if connection and connection.in_transaction:
            return nullcontext(Snapshot.of(connection))
        return self._new_snapshot()

    @contextmanager
    def _new_snapshot(self) -> Iterator[Snapshot]:
        with self._database.reading() as connection:
            yield Snapshot.of(connection)
