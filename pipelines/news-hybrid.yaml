# FBCRanker behind Haystack's own retrievers. Run with {"query": article}; read ranker.documents.
# For another store, put its retrievers here. Each must return the documents' vectors.
# A flat top_k would cut the retrievers' lists too, so name the ranker:
# {"preparer": {"query": article}, "ranker": {"top_k": 5}}
components:
  preparer:
    type: haystack_fbc.components.query_preparer.QueryPreparer
    init_parameters:
      model: news
  by_words:
    type: haystack.components.retrievers.in_memory.bm25_retriever.InMemoryBM25Retriever
    init_parameters:
      document_store: &store
        type: haystack.document_stores.in_memory.document_store.InMemoryDocumentStore
        init_parameters:
          index: news
      top_k: 50
  by_vector:
    type: haystack.components.retrievers.in_memory.embedding_retriever.InMemoryEmbeddingRetriever
    init_parameters:
      document_store: *store
      return_embedding: true
      top_k: 50
  joiner:
    type: haystack.components.joiners.document_joiner.DocumentJoiner
    init_parameters:
      join_mode: reciprocal_rank_fusion
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: news
connections:
  - {sender: preparer.text, receiver: by_words.query}
  - {sender: preparer.embedding, receiver: by_vector.query_embedding}
  - {sender: by_words.documents, receiver: joiner.documents}
  - {sender: by_vector.documents, receiver: joiner.documents}
  - {sender: joiner.documents, receiver: ranker.documents}
  - {sender: preparer.query, receiver: ranker.query}
  - {sender: preparer.embedding, receiver: ranker.query_embedding}
