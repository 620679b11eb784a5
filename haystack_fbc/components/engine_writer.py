"""The component that writes to Elasticsearch or OpenSearch."""

from haystack import Document, component
from haystack.document_stores.types import DocumentStore

from haystack_fbc.conversion import to_record
from haystack_fbc.errors import StoreError
from haystack_fbc.index.opening import as_index


@component
class EngineWriter:
    """Takes ``DocumentWriter``'s place for Elasticsearch and OpenSearch. A known id is overwritten.

    It creates a missing index with a mapping that holds the digest, and waits while the server is busy.

    ```python
    EngineWriter(OpenSearchDocumentStore(hosts="http://localhost:9200", index="articles")).run(documents=documents)
    ```
    """

    def __init__(self, document_store: DocumentStore) -> None:
        """:param document_store: An ``ElasticsearchDocumentStore`` or an ``OpenSearchDocumentStore``."""
        self.document_store = document_store
        self._index = as_index(document_store)

    @component.output_types(documents_written=int)
    def run(self, documents: list[Document]) -> dict[str, int]:
        """Write all that the server accepts. Then raise an error that names each one that it rejected, and why."""
        latest = {each.id: each for each in map(to_record, documents)}
        if rejected := self._index.apply(list(latest.values())):
            reasons = "".join(f"\n{id_!r}: {reason}" for id_, reason in rejected.items())
            raise StoreError(
                f"{self._index} stored {len(latest) - len(rejected)} and rejected {len(rejected)}:{reasons}"
            )
        return {"documents_written": len(latest)}

    def close(self) -> None:
        self._index.close()
