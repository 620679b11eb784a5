"""The component that retrieves candidates, which is the first stage."""

import os
from functools import cached_property
from typing import Any

from haystack import Document, component
from haystack.document_stores.types import DocumentStore
from haystack.utils import Secret

from haystack_fbc.components._common import (
    HUB_TOKEN,
    Device,
    Model,
    at_least_one,
    ends_a_pipeline,
    keep_to_device,
    known_find,
    make_runtime,
    resolve_token,
)
from haystack_fbc.conversion import haystacks_filter_errors, to_document, to_documents, to_record, to_rows
from haystack_fbc.presets import DEFAULT_PRESET, FindName
from haystack_fbc.query import Retriever, candidates_for
from haystack_fbc.stores.filters import all_of
from haystack_fbc.stores.opening import as_index
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.text.fields import MetaFields


@component
class RelatedRetriever:
    """Retrieves candidates for a whole document, by fusing a vector search with a BM25 search for its rare terms.

    With a citation checkpoint, it adds the papers that those candidates cite most, and leaves out papers dated after
    the query.

    ```python
    candidates = RelatedRetriever(FaissStore("archive/")).run(query=article)["documents"]
    ```
    """

    def __init__(
        self,
        document_store: DocumentStore,
        *,
        model: Model = DEFAULT_PRESET,
        find: FindName | None = None,
        top_k: int = 10,
        shortlist: int | None = None,
        filters: dict[str, Any] | None = None,
        unpublished: bool = False,
        meta_fields: dict[str, str] | None = None,
        index_fields: dict[str, str] | None = None,
        device: Device = None,
        token: Secret | None = HUB_TOKEN,
    ) -> None:
        """Set up the retriever.

        :param document_store: A ``FaissStore``, ``ElasticsearchDocumentStore`` or ``OpenSearchDocumentStore``.
        :param model: The checkpoint whose IDF table picks the query's terms.
        :param find: What to look for, as in the rankers. With ``same-story``, some candidates come from the earlier
            and later periods of a story whose latest days would fill the list.
        :param top_k: The most documents to return.
        :param shortlist: Set this when a ranker follows. The retriever then returns this many documents, or twice
            ``top_k`` if that is more. So one ``top_k`` can serve the whole pipeline.
        :param filters: Haystack filters, which are applied before the search.
        :param unpublished: Also find what is hidden or restricted, such as drafts and posts for paying members.
        :param meta_fields: Your names for ``title``, ``date``, ``keywords`` and ``references`` in ``meta``.
        :param index_fields: For a search engine's index that we did not build, the fields that hold the ``title``,
            ``body`` and ``date``. The defaults are ``title``, ``content`` and ``date``.
        :param device: Where a query is embedded and its vector is searched for. The default is a CUDA GPU if there is
            one.
        :param token: A Hugging Face token, for private models.
        """
        self.document_store = document_store
        self.model = os.fspath(model)
        self.find = known_find(find)
        self.top_k = at_least_one("top_k", top_k)
        self.shortlist = None if shortlist is None else at_least_one("shortlist", shortlist)
        self.filters = filters
        self.unpublished = unpublished
        self.meta_fields = meta_fields
        self.index_fields = index_fields
        self.device = device
        self.token = token
        self._runtime = make_runtime(None, device)
        keep_to_device(document_store, self._runtime)
        self._fields = MetaFields.named(meta_fields)
        audience = Audience(unpublished=unpublished, model=self.model, fields=self._fields)
        self._index = IndexView(as_index(document_store, index_fields), audience)

    @component.output_types(documents=list[Document])
    def run(
        self,
        query: Document | str,
        filters: dict[str, Any] | None = None,
        top_k: int | None = None,
        find: str | None = None,
    ) -> dict[str, list[Document]]:
        """Return the best candidates under ``documents``. The query itself is never among them.

        :param query: A document, or its text as a string. It is digested and embedded here, unless ``QueryPreparer``
            has done that.
        :param filters: More Haystack filters. A document must pass both these and the constructor's.
        :param top_k: Overrides the constructor's value for this run.
        :param find: Overrides the constructor's value for this run.
        """
        top_k = self.top_k if top_k is None else at_least_one("top_k", top_k)
        count = top_k if self.shortlist is None else candidates_for(top_k, self.shortlist)
        prepared = self._retriever.prepare(to_record(query))
        with haystacks_filter_errors():
            found = self._retriever.search(
                prepared, count, all_of(self.filters, filters), known_find(find) or self.find, overrides=True
            )
        if self.shortlist is not None:
            return {"documents": to_rows(found, found.documents)}
        if ends_a_pipeline(self):
            return {"documents": list(map(to_document, found.documents()))}
        return {"documents": to_documents(found, found.documents())}

    def close(self) -> None:
        """Release the store's files or connection."""
        self._index.unfiltered.close()

    @cached_property
    def _retriever(self) -> Retriever:
        return Retriever(self._index, self.model, self._runtime, resolve_token(self.token))
