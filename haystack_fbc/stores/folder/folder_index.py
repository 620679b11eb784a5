"""The embedded index, in a folder or in memory. ``stores.interface.Index`` describes its methods."""

import logging
import os
import sqlite3
import zlib
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from haystack_fbc.errors import StoreError
from haystack_fbc.models.config import TowerConfig
from haystack_fbc.models.term_counts import TermCounts
from haystack_fbc.models.tower import Tower
from haystack_fbc.record import Record
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.folder import finding, records
from haystack_fbc.stores.folder.author_search import authored
from haystack_fbc.stores.folder.database import (
    Database,
    delete_rows,
    get_property,
    ids_of,
    read_provenance,
    rows_of,
    scalar,
    set_property,
    write_provenance,
)
from haystack_fbc.stores.folder.filtering import RowFilter
from haystack_fbc.stores.folder.full_text import TABLE
from haystack_fbc.stores.folder.link_rows import keyed
from haystack_fbc.stores.folder.notes import read_notes, write_notes
from haystack_fbc.stores.folder.postings import PostingWriter
from haystack_fbc.stores.folder.rulings import read_rulings, write_rulings
from haystack_fbc.stores.folder.term_sample import TermSample
from haystack_fbc.stores.folder.term_search import TermSearch
from haystack_fbc.stores.folder.upgrading import add_features, is_outdated
from haystack_fbc.stores.folder.vector_index import VectorIndex
from haystack_fbc.stores.provenance import Provenance, provenance_of
from haystack_fbc.stores.rulings import Ruling
from haystack_fbc.stores.word_search import Hits, Reach, Sought

logger = logging.getLogger(__name__)

# The ranker has no term for some words, such as "US".
_LEAST_SCORE = 0.1


class FolderIndex:
    """An index in SQLite and FAISS, which needs no Haystack. ``FaissStore`` is its Haystack interface."""

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.folder = None if path is None else Path(path).expanduser()
        self._database = Database(self.folder, on_reopening=self._forget)
        self._has_written, self._openings = False, 0
        self._forget()

    def __str__(self) -> str:
        return str(self._database)

    def count_documents(self, filters: Filters = None) -> int:
        with self._database.reading() as connection:
            if filters:
                return int(self._filter.mask(connection, filters).sum())
            return scalar(connection, "SELECT count(*) FROM documents")

    def close(self) -> None:
        if self.folder is None:
            return
        if self._has_written:
            self._has_written = False
            try:
                with self._database.writing() as connection:
                    self._vectors.save(connection, self._filter.mask(connection))
            except StoreError as error:
                logger.warning("Warning: the next start will be slower, since the FAISS file was not saved: %s", error)
        with self._database.lock:
            self._database.close()
            self._forget()

    def search(
        self,
        vector: Sequence[float] | None,
        terms: Sequence[str],
        top_k: int,
        filters: Filters,
        text: str = "",
        among: Filters = None,
    ) -> tuple[list[str], list[str]]:
        with self._database.reading() as connection:
            live, counted, allowed = (self._filter.mask(connection, each) for each in (None, among, filters))
            by_vector = [] if vector is None else self._vectors.search(connection, vector, top_k, live, allowed)
            by_terms = self._terms.search(connection, terms, top_k, counted, allowed)
            ids = ids_of(connection, by_vector + by_terms)
        return [ids[row] for row in by_vector], [ids[row] for row in by_terms]

    def search_groups(
        self, groups: Sequence[Sequence[str]], top_k: int, filters: Filters, among: Filters = None
    ) -> list[str]:
        with self._database.reading() as connection:
            masks = self._filter.mask(connection, among), self._filter.mask(connection, filters)
            ids = ids_of(connection, rows := self._terms.search_groups(connection, groups, top_k, *masks))
        return [ids[row] for row in rows]

    def keyed(self, keys: Collection[str], filters: Filters) -> dict[str, list[str]]:
        with self._database.reading() as connection:
            return keyed(connection, keys, self._filter.mask(connection, filters))

    def term_counts(self, among: Filters = None) -> TermCounts:
        with self._database.reading() as connection:
            return self._sample.counts(connection, self._filter.mask(connection, among))

    def keep_off_gpu(self) -> None:
        self._vectors.may_use_gpu = False

    def one_view(self) -> AbstractContextManager[object]:
        return self._database.reading()

    def find(self, sought: Sought, reaches: Sequence[Reach], count: int, among: Filters = None) -> Hits:
        with self._database.reading() as connection:
            masked = [(self._filter.mask(connection, filters), parts) for filters, parts in reaches]
            rows = finding.rows_having(connection, sought.needed, masked)
            if not (count and len(rows)):
                return Hits(len(rows), [])
            scores = self._terms.scores(connection, sought.terms, self._filter.mask(connection, among))[rows]
            # Where the text may not be searched, its score would tell how often it has the words.
            scores *= np.any([allowed[rows] for allowed, parts in masked if "text" in parts], axis=0)
            keys = [-rows, -(_LEAST_SCORE + scores) * finding.boosts(connection, sought, rows, masked)]
            if sought.is_newest_first:
                keys.append(-self._filter.times(connection, "date", rows))
            ids = ids_of(connection, first := rows[np.lexsort(keys)[:count]].tolist())
        return Hits(len(rows), [ids[row] for row in first])

    def frequencies(self, tokens: Sequence[str], reaches: Sequence[Reach]) -> dict[str, int]:
        with self._database.reading() as connection:
            masked = [(self._filter.mask(connection, filters), parts) for filters, parts in reaches]
            return finding.counts_of(connection, tokens, masked)

    def values(self, field: str, filters: Filters, most: int) -> list[Any]:
        with self._database.reading() as connection:
            return self._filter.values(connection, field, filters, most)

    def state(self, filters: Filters) -> str:
        with self._database.reading() as connection:
            passing = zlib.crc32(self._filter.mask(connection, filters).tobytes())
            return f"{self._openings} {get_property(connection, 'revision')} {passing}"

    def rulings(self, id_: str | None = None) -> list[Ruling]:
        with self._database.reading() as connection:
            return read_rulings(connection, id_)

    def rule(self, rulings: Sequence[Ruling]) -> None:
        with self._database.writing() as connection:
            write_rulings(connection, rulings)

    def authored(self, surname: str, top_k: int, filters: Filters) -> list[str]:
        with self._database.reading() as connection:
            allowed = self._filter.mask(connection, filters)
            return list(islice((id_ for row, id_ in authored(connection, surname) if allowed[row]), top_k))

    def ids(self, filters: Filters = None, written_since: float | None = None) -> list[str]:
        with self._database.reading() as connection:
            allowed = self._filter.mask(connection, filters)
            query = "SELECT row, id FROM documents WHERE written >= ? ORDER BY row"
            return [id_ for row, id_ in connection.execute(query, (written_since or 0,)) if allowed[row]]

    def notes(self, ids: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        with self._database.reading() as connection:
            return read_notes(connection, ids)

    def apply(
        self,
        documents: Iterable[Record],
        deletions: Collection[str] = (),
        notes: Mapping[str, dict[str, Any] | None] | None = None,
    ) -> dict[str, str]:
        with self.exclusive() as connection:
            delete_rows(connection, list(rows_of(connection, deletions).values()))
            write_notes(connection, notes or {})
            self._write(connection, documents)
        return {}

    def passing(self, ids: Sequence[str], filters: Filters) -> list[str]:
        with self._database.reading() as connection:
            known, allowed = rows_of(connection, ids), self._filter.mask(connection, filters)
            return [id_ for id_ in ids if id_ in known and allowed[known[id_]]]

    def has_any(self, filters: Filters) -> bool:
        with self._database.reading() as connection:
            return bool(self._filter.mask(connection, filters).any())

    def fetch(self, ids: Collection[str]) -> list[Record]:
        with self._database.reading() as connection:
            known = rows_of(connection, ids)
            return records.fetch(connection, [known[id_] for id_ in ids if id_ in known])

    def require(self) -> None:
        self._database.require()

    def provenance(self) -> Provenance:
        with self._database.reading() as connection:
            return read_provenance(connection)

    def keep_tower(self, tower: Tower, model: str | None) -> None:
        incoming = Provenance(model=model, tower=tower.identity)
        with self._database.reading() as connection:
            built, kept = read_provenance(connection), get_property(connection, "tower_config")
        if kept == tower.config.model_dump_json() and built.admit(incoming, str(self)) == built:
            return
        with self._database.writing() as connection:
            write_provenance(connection, read_provenance(connection).admit(incoming, str(self)))
            set_property(connection, "tower_config", tower.config.model_dump_json())
            set_property(connection, "tower_changes", tower.changes)

    def kept_tower(self) -> Tower | None:
        with self._database.reading() as connection:
            if not (config := get_property(connection, "tower_config")):
                return None
            tower = Tower(TowerConfig.model_validate_json(config), get_property(connection, "tower_changes"))
            return tower if tower.identity == get_property(connection, "tower") else None

    def versions(self) -> dict[str, int]:
        """Return a number for each id, which changes whenever its document is written."""
        with self._database.reading() as connection:
            return dict(connection.execute("SELECT id, row FROM documents ORDER BY row"))

    def stream(self, filters: Filters = None) -> Generator[Record, None, None]:
        """Yield the documents that pass ``filters``, in the order in which they were written.

        It holds the index's lock until it ends or is closed.
        """
        with self._database.reading() as connection:
            yield from (document for _, document in records.pages(connection, self._filter.rows(connection, filters)))

    def is_outdated(self) -> bool:
        with self._database.reading() as connection:
            return is_outdated(connection)

    def upgrade(self, with_features: Callable[[Record], Record]) -> Iterator[int]:
        return add_features(self._database, with_features)

    def clear(self) -> None:
        """Delete every document. The index then takes vectors of any model again."""
        with self.exclusive() as connection:
            connection.execute("DELETE FROM documents")
            connection.execute(f"INSERT INTO {TABLE} ({TABLE}) VALUES ('delete-all')")
            write_provenance(connection, Provenance())
            set_property(connection, "outdated_up_to", 0)

    def become(self, other: "FolderIndex") -> None:
        """Replace all documents with those of ``other``, in one transaction. The revision notes are kept."""
        with self.exclusive() as connection, closing(other.stream()) as documents:
            self.clear()
            self._write(connection, documents)
            if tower := other.kept_tower():
                self.keep_tower(tower, other.provenance().model)

    @contextmanager
    def exclusive(self) -> Iterator[sqlite3.Connection]:
        with self._database.writing() as connection:
            yield connection
        self._has_written = True

    def _write(self, connection: sqlite3.Connection, documents: Iterable[Record]) -> None:
        provenance, postings = read_provenance(connection), PostingWriter(connection)
        for document in documents:
            if known := rows_of(connection, [document.id]):
                delete_rows(connection, list(known.values()))
            provenance = provenance.admit(provenance_of(document), str(self))
            postings.add(records.insert(connection, document), records.term_counts(document))
        postings.flush()
        write_provenance(connection, provenance)

    def _forget(self) -> None:
        """Drop the in-memory caches of the database."""
        self._filter, self._terms, self._vectors = RowFilter(), TermSearch(), VectorIndex(self._database.folder)
        self._sample = TermSample()
        self._openings += 1
