"""The component that makes a query the way an index's documents were made."""

import os
from functools import cached_property

from haystack import Document, component
from haystack.document_stores.types import DocumentStore
from haystack.utils import Secret

from haystack_fbc.backends.runner import BackendName
from haystack_fbc.components._common import HUB_TOKEN, Device, Model, make_runtime, resolve_token
from haystack_fbc.conversion import to_document, to_record
from haystack_fbc.errors import InputError, UnknownIdError
from haystack_fbc.index.first_stage import FirstStage
from haystack_fbc.index.opening import as_index
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields


@component
class QueryPreparer:
    """Turns an id, a text or a document into one document with a digest and a vector.

    It uses the entity recogniser and the tower that the index was built with.

    ```python
    query = QueryPreparer(FaissStore("archive/")).run(query_id="ferry-fire")["query"]
    ```
    """

    def __init__(
        self,
        document_store: DocumentStore,
        *,
        model: Model = DEFAULT_PRESET,
        meta_fields: dict[str, str] | None = None,
        index_fields: dict[str, str] | None = None,
        backend: BackendName | None = None,
        device: Device = None,
        token: Secret | None = HUB_TOKEN,
    ) -> None:
        """
        :param document_store: The index that will be searched.
        :param model: The checkpoint to fall back on for what the index has not recorded.
        :param index_fields: As for ``RelatedRetriever``.

        The other arguments are as for ``LightEmbedder``.
        """
        self.document_store = document_store
        self.model = os.fspath(model)
        self.meta_fields = meta_fields
        self.index_fields = index_fields
        self.backend = backend
        self.device = device
        self.token = token
        self._index = as_index(document_store, index_fields)
        self._fields = MetaFields.named(meta_fields)
        self._runtime = make_runtime(backend, device)

    @component.output_types(query=Document)
    def run(self, query: Document | str | None = None, query_id: str | None = None) -> dict[str, Document]:
        """
        :param query: A document, or a string, which is always text.
        :param query_id: The id of a stored document, in place of ``query``.
        """
        self._index.require()
        return {"query": to_document(self._first_stage.prepare(self._find(query, query_id)))}

    def close(self) -> None:
        self._index.close()

    @cached_property
    def _first_stage(self) -> FirstStage:
        return FirstStage(self._index, self.model, self._fields, self._runtime, resolve_token(self.token))

    def _find(self, query: Document | str | None, query_id: str | None) -> Record:
        if query is not None and query_id is None:
            return to_record(query)
        if query is not None or query_id is None:
            raise InputError("Give either query or query_id.")
        if not (found := self._index.fetch([query_id])):
            raise UnknownIdError(f"No document has the id {query_id!r}.")
        return found[0]
