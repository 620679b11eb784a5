"""The component that digests and embeds a query the same way as a store's documents."""

import os
from functools import cached_property
from typing import Any

from haystack import Document, component
from haystack.document_stores.types import DocumentStore
from haystack.utils import Secret

from haystack_fbc.components._common import HUB_TOKEN, Device, Model, keep_to_device, make_runtime, resolve_token
from haystack_fbc.components.light_embedder import load_preparer
from haystack_fbc.components.query_shortener import QueryShortener
from haystack_fbc.conversion import to_document, to_record
from haystack_fbc.errors import InputError, UnknownIdError
from haystack_fbc.models.backends.runner import BackendName
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.query import Retriever
from haystack_fbc.record import Record
from haystack_fbc.stores.opening import as_index
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.fields import MetaFields


@component
class QueryPreparer:
    """Turns a stored id, a text or a document into a query document with a digest and a vector.

    With no store, it also gives the ``text`` and the ``embedding`` that Haystack's own retrievers take. With an index
    of ours, it uses the entity recogniser and the embedding model that the index was built with.

    ```python
    embedding = QueryPreparer().run(query=article)["embedding"]
    query = QueryPreparer(FaissStore("archive/")).run(query_id="ferry-fire")["query"]
    ```
    """

    def __init__(
        self,
        document_store: DocumentStore | None = None,
        *,
        model: Model = DEFAULT_PRESET,
        unpublished: bool = False,
        meta_fields: dict[str, str] | None = None,
        index_fields: dict[str, str] | None = None,
        backend: BackendName | None = None,
        device: Device = None,
        token: Secret | None = HUB_TOKEN,
    ) -> None:
        """Set up the preparer.

        :param document_store: The index that ``RelatedRetriever`` will search. Leave it out for any other retriever.
        :param model: The checkpoint that supplies any settings that the index has not recorded. With no store, give the
            ``model`` of the ``LightEmbedder`` that embedded the documents.
        :param unpublished: Also find what is hidden or restricted, such as drafts and posts for paying members.
        :param meta_fields: Your names for ``title``, ``date`` and ``keywords`` in ``meta``.
        :param index_fields: For a search engine's index that we did not build, the fields that hold the ``title``,
            ``body`` and ``date``.
        :param backend: What runs the tower: ``openvino`` or ``torch``. The default is OpenVINO on a CPU that supports
            it, and otherwise torch.
        :param device: The device that torch runs on. The default is a CUDA GPU if there is one. With ``cpu``, the
            store's vector search stays off the GPU too.
        :param token: A Hugging Face token, for private models.
        """
        self.document_store = document_store
        self.model = os.fspath(model)
        self.unpublished = unpublished
        self.meta_fields = meta_fields
        self.index_fields = index_fields
        self.backend = backend
        self.device = device
        self.token = token
        self._fields = MetaFields.named(meta_fields)
        self._runtime = make_runtime(backend, device)
        self._index: IndexView | None = None
        if document_store is None:
            component.set_output_types(self, query=Document, text=str, embedding=list[float])
        else:
            component.set_output_types(self, query=Document)
            audience = Audience(unpublished=unpublished, model=self.model, fields=self._fields)
            self._index = IndexView(as_index(document_store, index_fields), audience)
            keep_to_device(document_store, self._runtime)

    def run(self, query: Document | str | None = None, query_id: str | None = None) -> dict[str, Any]:
        """Return the prepared document under ``query``. Give exactly one of the two arguments.

        With no store, ``text`` is the keyword query that ``QueryShortener`` makes, and ``embedding`` is the vector.

        :param query: A document, or its text as a string. A string is never taken for an id.
        :param query_id: The id of a stored document. It needs a store.
        """
        if (query is None) == (query_id is None):
            raise InputError("Give either query or query_id.")
        if self._index is not None:
            self._index.unfiltered.require()
            record = to_record(query) if query is not None else _stored(self._index, str(query_id))
            return {"query": to_document(self._retriever.prepare(record))}
        if query is None:
            raise InputError("query_id needs a document_store. Fetch the document from your own store, as the query.")
        preparer, settings, shortener = self._without_store
        prepared = to_document(preparer.prepare([to_record(query)], settings, any_digest=True, as_queries=True)[0])
        return {"query": prepared, "text": shortener.run(prepared)["text"], "embedding": list(prepared.embedding or ())}

    def close(self) -> None:
        """Release the store's files or connection, if a store was given."""
        if self._index is not None:
            self._index.unfiltered.close()

    @cached_property
    def _retriever(self) -> Retriever:
        assert self._index is not None
        return Retriever(self._index, self.model, self._runtime, resolve_token(self.token))

    @cached_property
    def _without_store(self) -> tuple[Preparer, DigestSettings, QueryShortener]:
        token = resolve_token(self.token)
        preparer, settings, checkpoint = load_preparer(self.model, None, self._runtime, self._fields, token)
        shortener = QueryShortener(checkpoint or DEFAULT_PRESET, meta_fields=self.meta_fields, token=self.token)
        return preparer, settings, shortener


def _stored(index: IndexView, id_: str) -> Record:
    if not (found := index.fetch([id_])):
        raise UnknownIdError(f"No document has the id {id_!r}.")
    return found[0]
