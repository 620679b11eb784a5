"""What the components and the command ask of an index, whether it is a folder or on a server."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from haystack import Document
from haystack.document_stores.types import DocumentStore

from haystack_fbc.engines.connection import engine_of
from haystack_fbc.engines.engine_index import EngineIndex
from haystack_fbc.engines.urls import is_url, store_at
from haystack_fbc.errors import InputError
from haystack_fbc.models.tower import Tower
from haystack_fbc.stores.faiss_store import FaissStore
from haystack_fbc.stores.provenance import Provenance

Filters = dict[str, Any] | None


class Index(Protocol):
    """The underscores keep these methods out of ``FaissStore``'s public surface."""

    def count_documents(self) -> int: ...

    def close(self) -> None: ...

    def _require(self) -> None:
        """Raise unless the index exists and can be searched."""

    def _provenance(self) -> Provenance: ...

    def _keep_tower(self, tower: Tower, model: str) -> None:
        """Keep a copy of the tower, so that the index can be queried after its checkpoint has changed."""

    def _kept_tower(self) -> Tower | None: ...

    def _one_view(self) -> AbstractContextManager[object]:
        """In a folder, all that is read inside the block comes from one state of the index."""

    def _exclusive(self) -> AbstractContextManager[object]:
        """In a folder, the block is one transaction, and other writers wait."""

    def _search(
        self, vector: Sequence[float] | None, terms: Sequence[str], top_k: int, filters: Filters, text: str = ""
    ) -> tuple[list[str], list[str]]:
        """Return the ids of the best by vector, and of the best by terms. An index with no digests reads ``text``."""

    def _titled(self, words: str, top_k: int, filters: Filters) -> list[str]:
        """Return ids of documents whose titles have all the words."""

    def _passing(self, ids: Sequence[str], filters: Filters) -> list[str]:
        """Return those of the ids that are stored and pass ``filters``."""

    def _has_any(self, filters: Filters) -> bool: ...

    def _fetch(self, ids: Collection[str]) -> list[Document]:
        """Return those of the ids that are stored, in the order given."""

    def _ids(self, filters: Filters = None, written_since: float | None = None) -> list[str]: ...

    def _stream(self) -> Iterator[Document]: ...

    def _notes(self, ids: Sequence[str] | None = None) -> dict[str, dict[str, Any]]:
        """Return what is remembered of the revisions of these ids, or of all. A note outlasts its document."""

    def _apply(
        self,
        documents: Sequence[Document],
        deletions: Collection[str] = (),
        notes: Mapping[str, dict[str, Any] | None] | None = None,
    ) -> dict[str, str]:
        """Overwrite ``documents``, delete ids, and set or remove notes. Return why each rejected id was."""


def open_store(location: str | os.PathLike[str]) -> DocumentStore:
    """Return the store for a folder, or for the URL of an index."""
    return store_at(str(location)) if is_url(location) else FaissStore(location)


def is_index(store: object) -> bool:
    return isinstance(store, FaissStore) or engine_of(store) is not None


def as_index(store: DocumentStore, index_fields: Mapping[str, str] | None = None) -> Index:
    if not is_index(store):
        raise InputError(
            "document_store must be a FaissStore, an ElasticsearchDocumentStore or an OpenSearchDocumentStore, "
            f"not {type(store).__name__}. Behind another store's retriever, use FBCRanker alone."
        )
    return store if isinstance(store, FaissStore) else EngineIndex(store, index_fields)
