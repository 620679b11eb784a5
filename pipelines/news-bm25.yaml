# FBCRanker behind Haystack's stock BM25 retriever. Run with {"query": article}; read ranker.documents.
# The retriever gets a short text, and the ranker the whole article.
# A flat top_k would cut the retriever's list too, so name the ranker:
# {"shortener": {"query": article}, "ranker": {"query": article, "top_k": 5}}
components:
  shortener:
    type: haystack_fbc.components.query_shortener.QueryShortener
    init_parameters:
      model: news
  retriever:
    type: haystack.components.retrievers.in_memory.bm25_retriever.InMemoryBM25Retriever
    init_parameters:
      document_store:
        type: haystack.document_stores.in_memory.document_store.InMemoryDocumentStore
        init_parameters:
          index: news
      top_k: 20
  ranker:
    type: haystack_fbc.components.fbc_ranker.FBCRanker
    init_parameters:
      model: news
connections:
  - {sender: shortener.text, receiver: retriever.query}
  - {sender: retriever.documents, receiver: ranker.documents}
