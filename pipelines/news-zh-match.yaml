# Scores given Chinese articles against one. Run with {"query": article, "documents": [...]}; read ranker.documents.
components:
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: news-zh
  request:
    type: haystack_fbc.components.hayhooks_request.HayhooksRequest
    init_parameters: {}
connections: []
# For a stock Hayhooks.
inputs:
  query: [request.query, ranker.query]
  documents: [request.documents, ranker.documents]
  top_k: [request.top_k, ranker.top_k]
  find: [request.find, ranker.find]
  score_threshold: [request.score_threshold, ranker.score_threshold]
  distinct: [request.distinct, ranker.distinct]
  one_per_event: [request.one_per_event, ranker.one_per_event]
  exclude_cited: [request.exclude_cited, ranker.exclude_cited]
outputs:
  documents: ranker.documents
