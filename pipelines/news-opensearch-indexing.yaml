# Adds articles to OpenSearch. Run with {"documents": [...]}.
# The login comes from OPENSEARCH_USERNAME and OPENSEARCH_PASSWORD.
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
        type: haystack_integrations.document_stores.opensearch.document_store.OpenSearchDocumentStore
        init_parameters:
          hosts: http://localhost:9200
          index: articles
          verify_certs: true
          create_index: false
          settings: null
  writer:
    type: haystack_fbc.components.engine_writer.EngineWriter
    init_parameters:
      document_store: *store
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
