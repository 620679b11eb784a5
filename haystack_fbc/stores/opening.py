"""Opening an index, given its path, its URL or a Haystack store. Opening a folder does not import Haystack."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from haystack_fbc.errors import InputError
from haystack_fbc.stores.engines.connection import engine_of
from haystack_fbc.stores.engines.engine_index import EngineIndex
from haystack_fbc.stores.engines.urls import is_url, store_at
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.interface import Index

if TYPE_CHECKING:
    from haystack.document_stores.types import DocumentStore


def open_index(location: str, index_fields: Mapping[str, str] | None = None) -> Index:
    return EngineIndex(store_at(location), index_fields) if is_url(location) else FolderIndex(location)


def open_store(location: str | os.PathLike[str]) -> "DocumentStore":
    from haystack_fbc.stores.faiss_store import FaissStore

    return store_at(str(location)) if is_url(location) else FaissStore(location)


def as_index(store: "DocumentStore", index_fields: Mapping[str, str] | None = None) -> Index:
    from haystack_fbc.stores.faiss_store import folder_index_of

    if engine_of(store):
        return EngineIndex(store, index_fields)
    if (index := folder_index_of(store)) is None:
        raise InputError(
            "document_store must be a FaissStore, an ElasticsearchDocumentStore or an OpenSearchDocumentStore, "
            f"not {type(store).__name__}. Behind another store's retriever, use FBCRanker alone."
        )
    return index
