# Scores given Chinese articles against one. Run with {"query": article, "documents": [...]}; read ranker.documents.
components:
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: news-zh
connections: []
