"""The first stage's component."""

import os
from dataclasses import replace
from itertools import islice
from typing import Any

from haystack import Document, component
from haystack.document_stores.types import DocumentStore
from haystack.utils import Secret

from haystack_fbc.components._common import HUB_TOKEN, Model, at_least_one, digest_of
from haystack_fbc.components.query_preparer import QueryPreparer
from haystack_fbc.models.citations import Work
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.stores.citation_search import VOTERS, with_most_cited
from haystack_fbc.stores.hybrid_search import hybrid_search
from haystack_fbc.text.digest import digest_meta
from haystack_fbc.text.fields import MetaFields


@component
class RelatedRetriever:
    """Finds candidates for a whole document: its nearest vectors, joined with the best matches for its rare terms.

    With a citation checkpoint it adds the papers that those cite most, and finds none dated after the query.

    ```python
    candidates = RelatedRetriever(FaissStore("archive/")).run(query=article)["documents"]
    ```
    """

    def __init__(
        self,
        document_store: DocumentStore,
        *,
        model: Model = DEFAULT_PRESET,
        top_k: int = 10,
        shortlist: int | None = None,
        filters: dict[str, Any] | None = None,
        meta_fields: dict[str, str] | None = None,
        index_fields: dict[str, str] | None = None,
        token: Secret | None = HUB_TOKEN,
    ) -> None:
        """
        :param document_store: A ``FaissStore``, ``ElasticsearchDocumentStore`` or ``OpenSearchDocumentStore``.
        :param model: The checkpoint whose IDF table picks the query's terms.
        :param top_k: How many results are wanted.
        :param shortlist: Set this when a ranker follows. The retriever then returns this many documents, or twice
            ``top_k`` if that is more, so one ``top_k`` can be given to the whole pipeline.
        :param filters: Haystack filters, applied before the search. A run's own filters narrow these further.
        :param meta_fields: Other names for ``title``, ``date``, ``keywords`` and ``references`` in ``meta``.
        :param index_fields: For a search engine's index that we did not build, the fields that hold the ``title``,
            ``body`` and ``date``. By default ``title``, ``content`` and ``date``.
        :param token: For private models on the hub.
        """
        self.document_store = document_store
        self.model = os.fspath(model)
        self.top_k = at_least_one("top_k", top_k)
        self.shortlist = None if shortlist is None else at_least_one("shortlist", shortlist)
        self.filters = filters
        self.meta_fields = meta_fields
        self.index_fields = index_fields
        self.token = token
        self._fields = MetaFields.named(meta_fields)
        self._preparer = QueryPreparer(
            document_store, model=model, meta_fields=meta_fields, index_fields=index_fields, token=token
        )
        self._index = self._preparer._index

    @component.output_types(documents=list[Document])
    def run(
        self, query: Document | str, filters: dict[str, Any] | None = None, top_k: int | None = None
    ) -> dict[str, list[Document]]:
        """Return the best documents, never the query itself. A query that is not yet prepared is prepared here."""
        top_k = self.top_k if top_k is None else at_least_one("top_k", top_k)
        # This costs nothing for a query that a QueryPreparer has been over.
        document = self._preparer.run(query=query)["query"]
        cites = self._preparer._checkpoint.config.relation == "citation"
        conditions = [each for each in (self.filters, filters, cites and self._not_after(document)) if each]
        joined = {"operator": "AND", "conditions": conditions} if conditions else None
        count = top_k if self.shortlist is None else max(self.shortlist, 2 * top_k)
        with self._index._one_view():
            return {"documents": self._search(document, count, joined, with_votes=cites)}

    def _search(
        self, query: Document, count: int, filters: dict[str, Any] | None, *, with_votes: bool
    ) -> list[Document]:
        store = self._index
        scores = hybrid_search(
            store,
            query_id=query.id,
            digest=digest_of(query),
            vector=query.embedding,
            idf=self._preparer._checkpoint.idf,
            top_k=max(count, VOTERS) if with_votes else count,
            filters=filters,
            text=f"{self._fields.plain(None, query.meta).title}\n\n{query.content or ''}",
        )
        found = {each.id: each for each in store._fetch(scores)}
        if with_votes:
            own = self._work(query)
            citing = ((each, cited) for each in found.values() if (cited := self._fields.cited(each.meta)))
            voters = (cited for each, cited in citing if not own.is_same(self._work(each)))
            scores = with_most_cited(store, scores, voters, query_id=query.id, filters=filters)
            found |= {each.id: each for each in store._fetch(set(islice(scores, count)).difference(found))}
        # A server may have lost a document since the search.
        return [replace(found[id_], score=scores[id_]) for id_ in islice(scores, count) if id_ in found]

    def _not_after(self, query: Document) -> dict[str, Any] | None:
        """Undated papers pass."""
        if not (period := self._fields.period(query.meta)):
            return None
        later = {"field": f"meta.{self._fields.date}", "operator": ">=", "value": period[1].isoformat()}
        return {"operator": "NOT", "conditions": [later]}

    def _work(self, document: Document) -> Work:
        plain = self._fields.plain(document.content, document.meta)
        return Work.of(plain.title, digest_meta(document.meta).get("terms", "").split())

    def close(self) -> None:
        self._index.close()
