"""The embedded index, in a folder or in memory. ``stores.interface.Index`` describes its methods."""

import logging
import os
import zlib
from collections.abc import Callable, Collection, Generator, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import numpy as np
from scipy.sparse import csr_array

from haystack_fbc.errors import StoreError
from haystack_fbc.models.config import TowerConfig
from haystack_fbc.models.idf import TermCounts
from haystack_fbc.models.tower import Tower
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.features import copy_key_of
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
from haystack_fbc.stores.folder.full_text import FullText, upgrade_tokens
from haystack_fbc.stores.folder.postings import PostingWriter
from haystack_fbc.stores.folder.snapshot import Cache, Snapshot
from haystack_fbc.stores.folder.summaries import RULE, STORED_FIELDS, summary_of, write_summaries
from haystack_fbc.stores.interface import Hits, SearchQuery, SearchScope, TextQuery, search_entries
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance, provenance_of
from haystack_fbc.text.digest import detected_language
from haystack_fbc.text.fields import MetaFields

logger = logging.getLogger(__name__)

# The ranker has no term for some words, such as "US".
_LEAST_SCORE = 0.1
MOST_POSTINGS = 30_000
"""A search for related documents skips a term that more documents than this have."""

_LEAST_TERMS, _LEAST_TERMS_A_SENTENCE = 12, 2
_UPGRADED_AT_ONCE = 256


class FolderSearch:
    """One query's searches. It reads the postings once, as a matrix of terms by rows. Use it inside one transaction."""

    def __init__(self, snapshot: Snapshot, query: SearchQuery, among: Filters, *, may_use_gpu: bool) -> None:
        counted = snapshot.mask(among)
        query = _without_common_terms(query, int(np.count_nonzero(counted)))
        self._snapshot, self._query, self._may_use_gpu = snapshot, query, may_use_gpu
        self._vector = None if query.vector is None else np.array(query.vector, np.float32)
        self._index_of = {term: index for index, term in enumerate(dict.fromkeys(chain(query.terms, *query.groups)))}
        self._postings = snapshot.terms().bm25(snapshot.connection, list(self._index_of), counted)
        self._scores = _summed(self._postings, len(set(query.terms)))

    def by_text(
        self, count: int, filters: Filters, *, one_of_each_text: bool = False
    ) -> tuple[Sequence[Hashable], Sequence[Hashable]]:
        snapshot, allowed = self._snapshot, self._snapshot.mask(filters)
        if one_of_each_text:
            allowed = snapshot.summaries().first_of_each_text(allowed)
        if self._vector is None:
            return [], _best(self._scores, allowed, count)
        nearest = snapshot.cache.vectors.search(
            snapshot.connection, self._vector, count, snapshot.live, allowed, may_use_gpu=self._may_use_gpu
        )
        return nearest, _best(self._scores, allowed, count)

    def by_sentence(self, count: int, filters: Filters) -> Sequence[Hashable]:
        if not (groups := self._query.groups):
            return []
        terms, starts = list(map(self._index_of.__getitem__, chain(*groups))), np.cumsum([0, *map(len, groups)])
        members = np.ones(len(terms), np.float32), np.array(terms, np.int32), starts.astype(np.int32)
        sums = csr_array(members, shape=(len(groups), len(self._index_of))) @ self._postings
        best = np.zeros(len(self._scores), np.float32)
        np.maximum.at(best, sums.indices, sums.data)
        return _best(best, self._snapshot.mask(filters), count)


class FolderIndex:
    """An index in SQLite and FAISS, which needs no Haystack. ``FaissStore`` is its Haystack interface."""

    applies_access_rule_exactly = True

    def __init__(self, path: str | os.PathLike[str] | None) -> None:
        self.folder = None if path is None else Path(path).expanduser()
        self._database = Database(self.folder, partial(Cache, self.folder))
        self._has_written, self._may_use_gpu = False, True

    def __str__(self) -> str:
        return str(self._database)

    def count_documents(self, filters: Filters = None) -> int:
        with self._snapshot() as snapshot:
            return int(np.count_nonzero(snapshot.mask(filters or None)))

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

    def search(self, query: SearchQuery, among: Filters = None) -> FolderSearch:
        with self._snapshot() as snapshot:
            return FolderSearch(snapshot, query, among, may_use_gpu=self._may_use_gpu)

    def batch(self, rows: Sequence[Hashable], fields: MetaFields) -> Batch:
        numbers = cast(list[int], list(rows))
        with self._snapshot() as snapshot:
            summaries = snapshot.summaries(fields.date).table[numbers]
            return documents.batch(snapshot.connection, numbers, summaries, fields, snapshot.revision.provenance)

    def link_targets(self, batch: Batch, filters: Filters) -> list[list[str]]:
        rows = cast(list[int], list(batch.rows))
        with self._snapshot() as snapshot:
            targets = documents.link_targets(snapshot.connection, rows, snapshot.mask(filters))
        return [targets.get(row, []) for row in rows]

    def ids_by_link_key(self, keys: Collection[str], filters: Filters) -> dict[str, list[str]]:
        with self._snapshot() as snapshot:
            return documents.ids_by_link_key(snapshot.connection, keys, snapshot.mask(filters))

    def term_counts(self, among: Filters = None) -> TermCounts:
        with self._snapshot() as snapshot:
            return snapshot.term_counts(snapshot.mask(among))

    def keep_off_gpu(self) -> None:
        self._may_use_gpu = False

    def read_transaction(self) -> AbstractContextManager[object]:
        return self._database.reading()

    def full_text_search(
        self, query: TextQuery, scopes: Sequence[SearchScope], count: int, among: Filters = None
    ) -> Hits:
        with self._snapshot() as snapshot:
            connection, words = snapshot.connection, _full_text(snapshot, scopes)
            rows = words.rows_having(query.clauses)
            if not (count and len(rows)):
                return Hits(len(rows), [])
            postings = snapshot.terms().bm25(connection, query.terms, snapshot.mask(among))
            scores = _summed(postings, len(query.terms))[rows]
            # Where the text may not be searched, its score would tell how often it has the words.
            scores *= np.any([allowed[rows] for allowed, parts in words.scopes if "text" in parts], axis=0)
            keys = [-rows, -(_LEAST_SCORE + scores) * words.boosts(query, rows)]
            if query.is_newest_first:
                keys.append(-snapshot.column("date").in_utc(rows))
            return Hits(len(rows), documents.ids_of(connection, rows[np.lexsort(keys)[:count]].tolist()))

    def document_frequencies(self, tokens: Sequence[str], scopes: Sequence[SearchScope]) -> dict[str, int]:
        with self._snapshot() as snapshot:
            return _full_text(snapshot, scopes).frequencies(tokens)

    def commonest_values(self, field: str, filters: Filters, most: int) -> list[Any]:
        with self._snapshot() as snapshot:
            return snapshot.column(field).commonest(snapshot.mask(filters), most)

    def version(self, filters: Filters) -> str:
        with self._snapshot() as snapshot:
            passing = zlib.crc32(np.packbits(snapshot.mask(filters)).tobytes())
            return f"{snapshot.cache.number} {snapshot.revision.number} {passing}"

    def overrides(self, id_: str | None = None) -> list[LinkOverride]:
        with self._database.reading() as connection:
            return documents.read_overrides(connection, id_)

    def put_overrides(self, overrides: Sequence[LinkOverride]) -> None:
        with self._database.writing() as connection:
            documents.write_overrides(connection, overrides)

    def rows_by_author(self, surname: str, top_k: int, filters: Filters) -> Sequence[Hashable]:
        with self._snapshot() as snapshot:
            allowed = snapshot.mask(filters)
            rows = (row for row in documents.rows_by_author(snapshot.connection, surname) if allowed[row])
            return list(islice(rows, top_k))

    def ids(self, filters: Filters = None, written_since: float | None = None) -> list[str]:
        with self._snapshot() as snapshot:
            allowed, query = snapshot.mask(filters), "SELECT row, id FROM documents WHERE written >= ? ORDER BY row"
            return [id_ for row, id_ in snapshot.connection.execute(query, (written_since or 0,)) if allowed[row]]

    def notes(self, ids: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        with self._database.reading() as connection:
            return documents.read_notes(connection, ids)

    def apply(
        self,
        written: Iterable[Record],
        deletions: Collection[str] = (),
        notes: Mapping[str, dict[str, Any] | None] | None = None,
    ) -> dict[str, str]:
        with self.write_transaction() as connection:
            documents.delete(connection, list(documents.rows_of(connection, deletions).values()))
            documents.write_notes(connection, notes or {})
            self._write(connection, written)
        return {}

    def rows_of(self, ids: Sequence[str], filters: Filters) -> Mapping[str, Hashable]:
        with self._snapshot() as snapshot:
            allowed = snapshot.mask(filters)
            return {id_: row for id_, row in documents.rows_of(snapshot.connection, ids).items() if allowed[row]}

    def has_any(self, filters: Filters) -> bool:
        with self._snapshot() as snapshot:
            return bool(snapshot.mask(filters).any())

    def fetch(self, ids: Collection[str]) -> list[Record]:
        with self._database.reading() as connection:
            known = documents.rows_of(connection, ids)
            return documents.fetch(connection, [known[id_] for id_ in ids if id_ in known])

    def require(self) -> None:
        self._database.require()

    def provenance(self) -> Provenance:
        with self._snapshot() as snapshot:
            return snapshot.revision.provenance

    def store_tower(self, tower: Tower, model: str | None) -> None:
        incoming = Provenance(model=model, tower=tower.identity)
        with self._database.reading() as connection:
            provenance, kept = read_provenance(connection), get_property(connection, "tower_config")
        if kept == tower.config.model_dump_json() and provenance.merged_with(incoming, str(self)) == provenance:
            return
        with self._database.writing() as connection:
            write_provenance(connection, read_provenance(connection).merged_with(incoming, str(self)))
            set_property(connection, "tower_config", tower.config.model_dump_json())
            set_property(connection, "tower_changes", tower.changes)

    def stored_tower(self) -> Tower | None:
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

        Its transaction stays open until it ends or is closed.
        """
        with self._database.reading() as connection:
            rows = np.flatnonzero(Snapshot.of(connection).mask(filters)).tolist()
            yield from (document for _, document in documents.pages(connection, rows))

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
        next_rows = "SELECT row FROM documents WHERE row > ? AND row <= ? ORDER BY row LIMIT ?"
        while True:
            with self._database.writing() as connection:
                span = (get_property(connection, name) or 0 for name in ("upgraded_up_to", "outdated_up_to"))
                if not (rows := [row for (row,) in connection.execute(next_rows, (*span, _UPGRADED_AT_ONCE))]):
                    set_property(connection, "outdated_up_to", 0)
                    return
                summaries = {}
                for row, stored in documents.pages(connection, rows):
                    document = with_features(stored)
                    entries = document.entries or search_entries(document)
                    features = documents.write_body(connection, row, document, entries)
                    summaries[row] = _summary(document, document.meta, features)
                    upgrade_tokens(connection, row, entries.tokens)
                write_summaries(connection, summaries)
                set_property(connection, "upgraded_up_to", rows[-1])
            yield len(rows)

    def clear(self) -> None:
        """Delete every document. The index then takes vectors of any model again."""
        with self.write_transaction() as connection:
            connection.execute("DELETE FROM documents")
            connection.execute("INSERT INTO words (words) VALUES ('delete-all')")
            write_provenance(connection, Provenance())
            set_property(connection, "outdated_up_to", 0)
            set_property(connection, "access_rule", RULE)

    def replace_with(self, other: "FolderIndex") -> None:
        """Replace all documents with those of ``other``, in one transaction. The revision notes are kept."""
        with self.write_transaction() as connection, closing(other.stream()) as theirs:
            self.clear()
            self._write(connection, theirs)
            if tower := other.stored_tower():
                self.store_tower(tower, other.provenance().model)

    @contextmanager
    def write_transaction(self) -> Iterator[Connection]:
        with self._database.writing() as connection:
            yield connection
        self._has_written = True

    def _write(self, connection: Connection, written: Iterable[Record]) -> None:
        provenance, postings, summaries = read_provenance(connection), PostingWriter(connection), {}
        for document in written:
            documents.delete(connection, list(documents.rows_of(connection, [document.id]).values()))
            provenance = provenance.merged_with(provenance_of(document), str(self))
            row, meta, features, entries = documents.insert(connection, document)
            postings.add(row, entries.term_counts)
            summaries[row] = _summary(document, meta, features)
        postings.flush()
        write_summaries(connection, summaries)
        write_provenance(connection, provenance)
        connection.execute("INSERT OR IGNORE INTO properties VALUES ('access_rule', ?)", (RULE,))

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


def _summary(document: Record, stored_meta: dict[str, Any], features: bytes) -> tuple[Any, ...]:
    language = detected_language(document.meta) or ""
    return summary_of(document.id, stored_meta, STORED_FIELDS, copy_key_of(features), language)


def _full_text(snapshot: Snapshot, scopes: Sequence[SearchScope]) -> FullText:
    masked = [(snapshot.mask(filters), parts) for filters, parts in scopes]
    return FullText(snapshot.connection, snapshot.full_text_table(), masked)


def _without_common_terms(query: SearchQuery, documents: int) -> SearchQuery:
    """Drop the terms that have very many postings, which cost the most and weigh the least. A few always stay."""

    def rare_ones(terms: Sequence[str], least: int) -> list[str]:
        shares = [query.shares.get(term, 0) for term in terms]
        most = max([MOST_POSTINGS / documents, *sorted(shares)[:least]])
        return [term for term, share in zip(terms, shares, strict=True) if share <= most]

    if documents <= MOST_POSTINGS:
        return query
    groups = [rare_ones(group, _LEAST_TERMS_A_SENTENCE) for group in query.groups]
    return query._replace(terms=rare_ones(query.terms, _LEAST_TERMS), groups=groups)


def _summed(postings: csr_array, terms: int) -> np.ndarray:
    """Return each row's score for the first few terms."""
    scores, end = np.zeros(postings.shape[1], np.float32), postings.indptr[terms]
    np.add.at(scores, postings.indices[:end], postings.data[:end])
    return scores


def _best(scores: np.ndarray, allowed: np.ndarray, count: int) -> list[int]:
    rows = ((scores > 0) & allowed).nonzero()[0]
    if count < len(rows):
        own = scores[rows]
        rows = rows[own >= np.partition(own, -count)[-count]]
    return rows[np.argsort(-scores[rows], kind="stable")[:count]].tolist()
