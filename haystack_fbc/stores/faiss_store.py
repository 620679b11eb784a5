"""The embedded Haystack document store."""

import asyncio
import logging
import os
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

from haystack import Document, default_from_dict, default_to_dict
from haystack.document_stores.errors import DuplicateDocumentError
from haystack.document_stores.types import DuplicatePolicy

import haystack_fbc._allow  # noqa: F401
from haystack_fbc.errors import InputError, StoreError
from haystack_fbc.models.config import TowerConfig
from haystack_fbc.models.tower import Tower
from haystack_fbc.stores import records
from haystack_fbc.stores.database import Database, delete_rows, get_property, ids_of, rows_of, scalar, set_property
from haystack_fbc.stores.filtering import RowFilter
from haystack_fbc.stores.notes import read_notes, write_notes
from haystack_fbc.stores.postings import PostingWriter
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.stores.term_search import TermSearch
from haystack_fbc.stores.title_search import titled
from haystack_fbc.stores.vector_index import VectorIndex

logger = logging.getLogger(__name__)


class FaissStore:
    """Keeps documents, their vectors and a term index in one folder, or in memory.

    Each write is one SQLite transaction, and other stores on the same folder see it at once.

    ```python
    store = FaissStore("archive/")
    store.write_documents([Document(id="a", content="The ferry caught fire.")])
    ```
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """:param path: The index's folder, made on the first write. With none, the store lives in memory."""
        self.path = None if path is None else os.fspath(path)
        folder = None if path is None else Path(path).expanduser()
        self._database = Database(folder, on_reopening=self._forget)
        self._has_written = False
        self._forget()

    def __str__(self) -> str:
        return str(self._database)

    def to_dict(self) -> dict[str, Any]:
        return default_to_dict(self, path=self.path)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return default_from_dict(cls, data)

    def count_documents(self) -> int:
        with self._database.reading() as connection:
            return scalar(connection, "SELECT count(*) FROM documents")

    def filter_documents(self, filters: dict[str, Any] | None = None) -> list[Document]:
        """Return the documents that pass Haystack ``filters``, in the order in which they were written."""
        with self._database.reading() as connection:
            return records.fetch(connection, self._filter.rows(connection, filters or None))

    def write_documents(self, documents: list[Document], policy: DuplicatePolicy = DuplicatePolicy.NONE) -> int:
        """Store all of ``documents`` or none, and return how many were written. By default, a known id fails."""
        if not isinstance(documents, list) or not all(isinstance(document, Document) for document in documents):
            raise InputError("documents must be a list of Documents.")
        with self._exclusive() as connection:
            return self._write(connection, documents, policy)

    def delete_documents(self, document_ids: list[str]) -> None:
        """Delete those of the ids that are stored."""
        self.delete_by_filter({"field": "id", "operator": "in", "value": list(document_ids)})

    def delete_by_filter(self, filters: dict[str, Any]) -> int:
        """Delete the documents that pass ``filters``, and return how many."""
        with self._exclusive() as connection:
            rows = self._filter.rows(connection, filters)
            delete_rows(connection, rows)
            return len(rows)

    def delete_all_documents(self) -> None:
        """Empty the store. It then takes vectors of any model again."""
        with self._exclusive() as connection:
            connection.execute("DELETE FROM documents")
            Provenance().write(connection)

    def update_by_filter(self, filters: dict[str, Any], meta: dict[str, Any]) -> int:
        """Merge ``meta`` into the documents that pass ``filters``, and return how many."""
        with self._exclusive() as connection:
            matches = records.pages(connection, self._filter.rows(connection, filters))
            updated = (replace(document, meta=document.meta | meta) for _, document in matches)
            return self._write(connection, updated, DuplicatePolicy.OVERWRITE)

    def close(self) -> None:
        """Save the FAISS index for a quick start, and let go of the folder. Nothing is lost without this call."""
        if self.path is None:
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

    async def count_documents_async(self) -> int:
        return await asyncio.to_thread(self.count_documents)

    async def filter_documents_async(self, filters: dict[str, Any] | None = None) -> list[Document]:
        return await asyncio.to_thread(self.filter_documents, filters)

    async def write_documents_async(
        self, documents: list[Document], policy: DuplicatePolicy = DuplicatePolicy.NONE
    ) -> int:
        return await asyncio.to_thread(self.write_documents, documents, policy)

    async def delete_documents_async(self, document_ids: list[str]) -> None:
        await asyncio.to_thread(self.delete_documents, document_ids)

    # What follows is not public. ``stores.index.Index`` describes it.

    def _search(
        self,
        vector: Sequence[float] | None,
        terms: Sequence[str],
        top_k: int,
        filters: dict[str, Any] | None,
        text: str = "",
    ) -> tuple[list[str], list[str]]:
        with self._database.reading() as connection:
            masks = self._filter.mask(connection), self._filter.mask(connection, filters)
            by_vector = [] if vector is None else self._vectors.search(connection, vector, top_k, *masks)
            by_terms = self._terms.search(connection, terms, top_k, *masks)
            ids = ids_of(connection, by_vector + by_terms)
        return [ids[row] for row in by_vector], [ids[row] for row in by_terms]

    def _one_view(self) -> AbstractContextManager[object]:
        return self._database.reading()

    def _titled(self, words: str, top_k: int, filters: dict[str, Any] | None) -> list[str]:
        with self._database.reading() as connection:
            allowed = self._filter.mask(connection, filters)
            return list(islice((id_ for row, id_ in titled(connection, words) if allowed[row]), top_k))

    def _ids(self, filters: dict[str, Any] | None = None, written_since: float | None = None) -> list[str]:
        with self._database.reading() as connection:
            allowed = self._filter.mask(connection, filters)
            query = "SELECT row, id FROM documents WHERE written >= ? ORDER BY row"
            return [id_ for row, id_ in connection.execute(query, (written_since or 0,)) if allowed[row]]

    def _notes(self, ids: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        with self._database.reading() as connection:
            return read_notes(connection, ids)

    def _apply(
        self,
        documents: Sequence[Document],
        deletions: Collection[str] = (),
        notes: Mapping[str, dict[str, Any] | None] | None = None,
    ) -> dict[str, str]:
        with self._exclusive() as connection:
            delete_rows(connection, list(rows_of(connection, deletions).values()))
            write_notes(connection, notes or {})
            self._write(connection, documents, DuplicatePolicy.OVERWRITE)
        return {}

    def _passing(self, ids: Sequence[str], filters: dict[str, Any] | None) -> list[str]:
        with self._database.reading() as connection:
            known, allowed = rows_of(connection, ids), self._filter.mask(connection, filters)
            return [id_ for id_ in ids if id_ in known and allowed[known[id_]]]

    def _has_any(self, filters: dict[str, Any] | None) -> bool:
        with self._database.reading() as connection:
            return bool(self._filter.mask(connection, filters).any())

    def _fetch(self, ids: Collection[str]) -> list[Document]:
        with self._database.reading() as connection:
            known = rows_of(connection, ids)
            return records.fetch(connection, [known[id_] for id_ in ids if id_ in known])

    def _require(self) -> None:
        self._database.require()

    def _provenance(self) -> Provenance:
        with self._database.reading() as connection:
            return Provenance.read(connection)

    def _keep_tower(self, tower: Tower, model: str) -> None:
        incoming = Provenance(model=model, tower=tower.identity)
        if replace(self._provenance(), digest=None, width=None) == incoming:
            return
        with self._database.writing() as connection:
            Provenance.read(connection).admit(incoming, str(self._database)).write(connection)
            set_property(connection, "tower_config", tower.config.model_dump_json())
            set_property(connection, "tower_changes", tower.changes)

    def _kept_tower(self) -> Tower | None:
        with self._database.reading() as connection:
            if not (config := get_property(connection, "tower_config")):
                return None
            tower = Tower(TowerConfig.model_validate_json(config), get_property(connection, "tower_changes"))
            return tower if tower.identity == get_property(connection, "tower") else None

    def _versions(self) -> dict[str, int]:
        """Return a number for each id, which changes whenever its document is written."""
        with self._database.reading() as connection:
            return dict(connection.execute("SELECT id, row FROM documents ORDER BY row"))

    def _stream(self) -> Iterator[Document]:
        with self._database.reading() as connection:
            yield from (document for _, document in records.pages(connection, self._filter.rows(connection)))

    def _become(self, other: "FaissStore") -> None:
        """Take the documents of ``other`` in one step. The notes stay."""
        with self._exclusive() as connection:
            self.delete_all_documents()
            self._write(connection, other._stream(), DuplicatePolicy.FAIL)
            if tower := other._kept_tower():
                self._keep_tower(tower, str(other._provenance().model))

    @contextmanager
    def _exclusive(self) -> Iterator[sqlite3.Connection]:
        with self._database.writing() as connection:
            yield connection
        self._has_written = True

    def _write(self, connection: sqlite3.Connection, documents: Iterable[Document], policy: DuplicatePolicy) -> int:
        provenance = Provenance.read(connection)
        postings, written = PostingWriter(connection), 0
        for document in documents:
            if known := rows_of(connection, [document.id]):
                if policy == DuplicatePolicy.SKIP:
                    continue
                if policy != DuplicatePolicy.OVERWRITE:
                    raise DuplicateDocumentError(f"The id {document.id!r} is already stored.")
                delete_rows(connection, list(known.values()))
            provenance = provenance.admit(records.provenance_of(document), str(self._database))
            postings.add(records.insert(connection, document), records.term_counts(document))
            written += 1
        postings.flush()
        provenance.write(connection)
        return written

    def _forget(self) -> None:
        """Drop all that is derived from the database."""
        self._filter, self._terms, self._vectors = RowFilter(), TermSearch(), VectorIndex(self._database.folder)
