# Adds articles to an index. Run with {"documents": [...]}.
components:
  extractor:
    type: haystack_fbc.components.key_sentence_extractor.KeySentenceExtractor
    init_parameters:
      language: en
  embedder:
    type: haystack_fbc.components.light_embedder.LightEmbedder
    init_parameters:
      model: news
      document_store: &store
        type: haystack_fbc.stores.faiss_store.FaissStore
        init_parameters:
          path: archive
  writer:
    type: haystack.components.writers.document_writer.DocumentWriter
    init_parameters:
      document_store: *store
      policy: OVERWRITE
  request:
    type: haystack_fbc.components.hayhooks_request.HayhooksRequest
    init_parameters: {}
connections:
  - {sender: extractor.documents, receiver: embedder.documents}
  - {sender: embedder.documents, receiver: writer.documents}
# For a stock Hayhooks.
inputs:
  documents: [request.documents, extractor.documents]
outputs:
  documents_written: writer.documents_written
