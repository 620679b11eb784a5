# Related articles in any language. Run with {"query": article} or {"query_id": id}; read ranker.documents.
components:
  preparer:
    type: haystack_fbc.components.query_preparer.QueryPreparer
    init_parameters:
      model: news-multilingual
      document_store: &store
        type: haystack_fbc.stores.faiss_store.FaissStore
        init_parameters:
          path: archive
  retriever:
    type: haystack_fbc.components.related_retriever.RelatedRetriever
    init_parameters:
      model: news-multilingual
      document_store: *store
      shortlist: 100
  light_ranker:
    type: haystack_fbc.components.light_ranker.LightRanker
    init_parameters:
      model: news-multilingual
      shortlist: 10
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: news-multilingual
connections:
  - {sender: preparer.query, receiver: retriever.query}
  - {sender: preparer.query, receiver: light_ranker.query}
  - {sender: preparer.query, receiver: ranker.query}
  - {sender: retriever.documents, receiver: light_ranker.documents}
  - {sender: light_ranker.documents, receiver: ranker.documents}
# For a stock Hayhooks.
inputs:
  query: preparer.query
outputs:
  documents: ranker.documents
