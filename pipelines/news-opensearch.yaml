# Related articles from OpenSearch. Run with {"query": article} or {"query_id": id}; read ranker.documents.
# The login comes from OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD.
components:
  preparer:
    type: haystack_fbc.components.query_preparer.QueryPreparer
    init_parameters:
      model: news
      document_store: &store
        type: haystack_integrations.document_stores.opensearch.document_store.OpenSearchDocumentStore
        init_parameters:
          hosts: http://localhost:9200
          index: articles
          verify_certs: true
          create_index: false
          settings: null
  retriever:
    type: haystack_fbc.components.related_retriever.RelatedRetriever
    init_parameters:
      model: news
      document_store: *store
      shortlist: 100
  light_ranker:
    type: haystack_fbc.components.light_ranker.LightRanker
    init_parameters:
      model: news
      shortlist: 15
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: news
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
