# Adds articles to Elasticsearch. Run with {"documents": [...]}.
# The login comes from ELASTIC_API_KEY.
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
        type: haystack_integrations.document_stores.elasticsearch.document_store.ElasticsearchDocumentStore
        init_parameters:
          hosts: http://localhost:9200
          index: articles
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
