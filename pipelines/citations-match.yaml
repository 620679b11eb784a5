# Scores given papers against one. Run with {"query": draft, "documents": [...]}; read ranker.documents.
components:
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: citations
connections: []
# For a stock Hayhooks.
inputs:
  query: ranker.query
  documents: ranker.documents
outputs:
  documents: ranker.documents
