"""The embedded Haystack document store."""

import asyncio
import os
from contextlib import closing
from dataclasses import replace
from typing import Any, Self

from haystack import Document, default_from_dict, default_to_dict
from haystack.document_stores.errors import DuplicateDocumentError
from haystack.document_stores.types import DuplicatePolicy

import haystack_fbc._allow  # noqa: F401
from haystack_fbc.conversion import haystacks_filter_errors, to_document, to_stored_record
from haystack_fbc.errors import InputError
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.view import warn_of_hidden


class FaissStore:
    """A Haystack document store that needs no server. It lives in one folder, or in memory.

    It holds the documents, their vectors and a BM25 index. Each write is one SQLite transaction, and other stores on
    the same folder see it at once.

    ```python
    store = FaissStore("archive/")
    store.write_documents([Document(id="a", content="The ferry caught fire.")])
    ```
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        """Set up the store.

        :param path: The index's folder, which the first write creates. With ``None``, the store lives in memory.
        """
        self.path = None if path is None else os.fspath(path)
        self._index = FolderIndex(path)

    def __str__(self) -> str:
        return str(self._index)

    def to_dict(self) -> dict[str, Any]:
        """Return the store's settings, for a pipeline's YAML. The documents are not included."""
        return default_to_dict(self, path=self.path)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """Make a store from its settings.

        :param data: What ``to_dict`` returned.
        """
        return default_from_dict(cls, data)

    def count_documents(self) -> int:
        """Return how many documents are stored."""
        return self._index.count_documents()

    def filter_documents(self, filters: dict[str, Any] | None = None) -> list[Document]:
        """Return the matching documents, in the order in which they were written.

        :param filters: Haystack filters. With ``None``, every document is returned.
        """
        with haystacks_filter_errors(), closing(self._index.stream(filters or None)) as records:
            return list(map(to_document, records))

    def write_documents(self, documents: list[Document], policy: DuplicatePolicy = DuplicatePolicy.NONE) -> int:
        """Store the documents in one transaction, and return how many were written.

        :param documents: The documents to store.
        :param policy: What to do with an id that is already stored. By default the write fails, and stores nothing.
        """
        if not isinstance(documents, list) or not all(isinstance(document, Document) for document in documents):
            raise InputError("documents must be a list of Documents.")
        with self._index.write_transaction():
            written = documents if policy == DuplicatePolicy.OVERWRITE else self._new_among(documents, policy)
            self._index.apply(map(to_stored_record, written))
        warn_of_hidden(self._index, (document.meta for document in written))
        return len(written)

    def delete_documents(self, document_ids: list[str]) -> None:
        """Delete documents by id.

        :param document_ids: The ids to delete. Unknown ids are ignored.
        """
        self._index.apply([], list(document_ids))

    def delete_by_filter(self, filters: dict[str, Any]) -> int:
        """Delete the matching documents, and return how many there were.

        :param filters: Haystack filters.
        """
        with haystacks_filter_errors(), self._index.write_transaction():
            self._index.apply([], ids := self._index.ids(filters))
        return len(ids)

    def delete_all_documents(self) -> None:
        """Delete every document. The store then accepts vectors of any model again."""
        self._index.clear()

    def update_by_filter(self, filters: dict[str, Any], meta: dict[str, Any]) -> int:
        """Change the metadata of the matching documents, and return how many there were.

        :param filters: Haystack filters.
        :param meta: The fields to add or replace.
        """
        with (
            haystacks_filter_errors(),
            self._index.write_transaction(),
            closing(self._index.stream(filters)) as records,
        ):
            count = len(self._index.ids(filters))
            self._index.apply(replace(record, meta=record.meta | meta) for record in records)
        return count

    def close(self) -> None:
        """Save the FAISS index for a quicker start, and release the folder. No document is lost without this call."""
        self._index.close()

    async def count_documents_async(self) -> int:
        """Run ``count_documents`` on a thread."""
        return await asyncio.to_thread(self.count_documents)

    async def filter_documents_async(self, filters: dict[str, Any] | None = None) -> list[Document]:
        """Run ``filter_documents`` on a thread.

        :param filters: Haystack filters.
        """
        return await asyncio.to_thread(self.filter_documents, filters)

    async def write_documents_async(
        self, documents: list[Document], policy: DuplicatePolicy = DuplicatePolicy.NONE
    ) -> int:
        """Run ``write_documents`` on a thread.

        :param documents: The documents to store.
        :param policy: What to do with an id that is already stored.
        """
        return await asyncio.to_thread(self.write_documents, documents, policy)

    async def delete_documents_async(self, document_ids: list[str]) -> None:
        """Run ``delete_documents`` on a thread.

        :param document_ids: The ids to delete.
        """
        await asyncio.to_thread(self.delete_documents, document_ids)

    def _new_among(self, documents: list[Document], policy: DuplicatePolicy) -> list[Document]:
        taken, new = set(self._index.rows_of([document.id for document in documents], None)), []
        for document in documents:
            if document.id not in taken:
                taken.add(document.id)
                new.append(document)
            elif policy != DuplicatePolicy.SKIP:
                raise DuplicateDocumentError(f"The id {document.id!r} is already stored.")
        return new


def folder_index_of(store: object) -> FolderIndex | None:
    """Return the index behind a ``FaissStore``. This is for our own components, and may change."""
    return store._index if isinstance(store, FaissStore) else None  # noqa: SLF001
