"""The embedded Haystack document store."""

import asyncio
import os
from dataclasses import replace
from typing import Any, Self

from haystack import Document, default_from_dict, default_to_dict
from haystack.document_stores.errors import DuplicateDocumentError
from haystack.document_stores.types import DuplicatePolicy

import haystack_fbc._allow  # noqa: F401
from haystack_fbc.conversion import haystacks_filter_errors, to_document, to_record
from haystack_fbc.errors import InputError
from haystack_fbc.stores.folder_index import FolderIndex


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
        self._index = FolderIndex(path)

    def __str__(self) -> str:
        return str(self._index)

    def to_dict(self) -> dict[str, Any]:
        return default_to_dict(self, path=self.path)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return default_from_dict(cls, data)

    def count_documents(self) -> int:
        """Return how many documents are stored."""
        return self._index.count_documents()

    def filter_documents(self, filters: dict[str, Any] | None = None) -> list[Document]:
        """Return the documents that pass Haystack ``filters``, in the order in which they were written."""
        with haystacks_filter_errors():
            return list(map(to_document, self._index.stream(filters or None)))

    def write_documents(self, documents: list[Document], policy: DuplicatePolicy = DuplicatePolicy.NONE) -> int:
        """Store all of ``documents`` or none, and return how many were written. By default, a known id fails."""
        if not isinstance(documents, list) or not all(isinstance(document, Document) for document in documents):
            raise InputError("documents must be a list of Documents.")
        with self._index.exclusive():
            written = documents if policy == DuplicatePolicy.OVERWRITE else self._new_among(documents, policy)
            self._index.apply(map(to_record, written))
        return len(written)

    def delete_documents(self, document_ids: list[str]) -> None:
        """Delete those of the ids that are stored."""
        self._index.apply([], list(document_ids))

    def delete_by_filter(self, filters: dict[str, Any]) -> int:
        """Delete the documents that pass ``filters``, and return how many."""
        with haystacks_filter_errors(), self._index.exclusive():
            self._index.apply([], ids := self._index.ids(filters))
        return len(ids)

    def delete_all_documents(self) -> None:
        """Empty the store. It then takes vectors of any model again."""
        self._index.clear()

    def update_by_filter(self, filters: dict[str, Any], meta: dict[str, Any]) -> int:
        """Merge ``meta`` into the documents that pass ``filters``, and return how many."""
        with haystacks_filter_errors(), self._index.exclusive():
            count = len(self._index.ids(filters))
            self._index.apply(replace(each, meta=each.meta | meta) for each in self._index.stream(filters))
        return count

    def close(self) -> None:
        """Save the FAISS index for a quick start, and let go of the folder. Nothing is lost without this call."""
        self._index.close()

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

    def _new_among(self, documents: list[Document], policy: DuplicatePolicy) -> list[Document]:
        taken, new = set(self._index.passing([each.id for each in documents], None)), []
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
