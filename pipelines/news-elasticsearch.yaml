# Related articles from Elasticsearch. Run with {"query": article} or {"query_id": id}; read ranker.documents.
# The login comes from ELASTIC_API_KEY.
components:
  preparer:
    type: haystack_fbc.components.query_preparer.QueryPreparer
    init_parameters:
      model: news
      document_store: &store
        type: haystack_integrations.document_stores.elasticsearch.document_store.ElasticsearchDocumentStore
        init_parameters:
          hosts: http://localhost:9200
          index: articles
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
  request:
    type: haystack_fbc.components.hayhooks_request.HayhooksRequest
    init_parameters: {}
connections:
  - {sender: preparer.query, receiver: retriever.query}
  - {sender: preparer.query, receiver: light_ranker.query}
  - {sender: preparer.query, receiver: ranker.query}
  - {sender: retriever.documents, receiver: light_ranker.documents}
  - {sender: light_ranker.documents, receiver: ranker.documents}
# For a stock Hayhooks.
inputs:
  query: [request.query, preparer.query]
  query_id: [request.query_id, preparer.query_id]
  filters: [request.filters, retriever.filters]
  top_k: [request.top_k, retriever.top_k, light_ranker.top_k, ranker.top_k]
  find: [request.find, retriever.find, light_ranker.find, ranker.find]
  score_threshold: [request.score_threshold, light_ranker.score_threshold, ranker.score_threshold]
  distinct: [request.distinct, light_ranker.distinct, ranker.distinct]
  one_per_event: [request.one_per_event, light_ranker.one_per_event, ranker.one_per_event]
  exclude_cited: [request.exclude_cited, light_ranker.exclude_cited, ranker.exclude_cited]
outputs:
  documents: ranker.documents
