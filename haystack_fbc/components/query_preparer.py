"""The component that digests and embeds a query the same way as an index's documents."""

import os
from functools import cached_property

from haystack import Document, component
from haystack.document_stores.types import DocumentStore
from haystack.utils import Secret

from haystack_fbc.components._common import HUB_TOKEN, Device, Model, keep_to_device, make_runtime, resolve_token
from haystack_fbc.conversion import to_document, to_record
from haystack_fbc.errors import InputError, UnknownIdError
from haystack_fbc.models.backends.runner import BackendName
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.query import Retriever
from haystack_fbc.record import Record
from haystack_fbc.stores.opening import as_index
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.text.fields import MetaFields


@component
class QueryPreparer:
    """Turns a stored id, a text or a document into a query document with a digest and a vector.

    It uses the entity recogniser and the tower (the embedding model) that the index was built with. Connect it to the
    retriever and the rankers, so that this work is done only once.

    ```python
    query = QueryPreparer(FaissStore("archive/")).run(query_id="ferry-fire")["query"]
    ```
    """

    def __init__(
        self,
        document_store: DocumentStore,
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

        :param document_store: The store that will be searched.
        :param model: The checkpoint that supplies any settings that the index has not recorded.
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
        audience = Audience(unpublished=unpublished, model=self.model, fields=self._fields)
        self._index = IndexView(as_index(document_store, index_fields), audience)
        self._runtime = make_runtime(backend, device)
        keep_to_device(document_store, self._runtime)

    @component.output_types(query=Document)
    def run(self, query: Document | str | None = None, query_id: str | None = None) -> dict[str, Document]:
        """Return the prepared document under ``query``. Give exactly one of the two arguments.

        :param query: A document, or its text as a string. A string is never taken for an id.
        :param query_id: The id of a stored document.
        """
        self._index.whole.require()
        return {"query": to_document(self._retriever.prepare(self._find(query, query_id)))}

    def close(self) -> None:
        """Release the store's files or connection."""
        self._index.whole.close()

    @cached_property
    def _retriever(self) -> Retriever:
        return Retriever(self._index, self.model, self._runtime, resolve_token(self.token))

    def _find(self, query: Document | str | None, query_id: str | None) -> Record:
        if query is not None and query_id is None:
            return to_record(query)
        if query is not None or query_id is None:
            raise InputError("Give either query or query_id.")
        if not (found := self._index.fetch([query_id])):
            raise UnknownIdError(f"No document has the id {query_id!r}.")
        return found[0]
