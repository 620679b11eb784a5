# Scores articles in any language against one. Run with {"query": article, "documents": [...]}; read ranker.documents.
components:
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: news-multilingual
connections: []
# For a stock Hayhooks.
inputs:
  query: ranker.query
  documents: ranker.documents
outputs:
  documents: ranker.documents
