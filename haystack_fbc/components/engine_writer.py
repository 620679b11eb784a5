"""The component that writes to Elasticsearch or OpenSearch."""

from haystack import Document, component
from haystack.document_stores.types import DocumentStore

from haystack_fbc.conversion import to_record
from haystack_fbc.errors import StoreError
from haystack_fbc.stores.opening import as_index
from haystack_fbc.stores.view import warn_of_hidden


@component
class EngineWriter:
    """Writes documents to Elasticsearch or OpenSearch. Use it in place of Haystack's ``DocumentWriter``.

    If the index is missing, it creates one with a mapping that can hold the digest. It overwrites a document whose id
    is already stored, and waits while the server is busy.

    ```python
    EngineWriter(OpenSearchDocumentStore(hosts="http://localhost:9200", index="articles")).run(documents=documents)
    ```
    """

    def __init__(self, document_store: DocumentStore) -> None:
        """Set up the writer.

        :param document_store: An ``ElasticsearchDocumentStore`` or an ``OpenSearchDocumentStore``.
        """
        self.document_store = document_store
        self._index = as_index(document_store)

    @component.output_types(documents_written=int)
    def run(self, documents: list[Document]) -> dict[str, int]:
        """Write the documents, and return their number under ``documents_written``.

        If the server rejects some, the others are still written, and an error then gives each rejected id with its
        reason.

        :param documents: The documents to write. Of several with one id, the last is written.
        """
        latest = {each.id: each for each in map(to_record, documents)}
        rejected = self._index.apply(list(latest.values()))
        warn_of_hidden(self._index, (record.meta for id_, record in latest.items() if id_ not in rejected))
        if rejected:
            reasons = "".join(f"\n{id_!r}: {reason}" for id_, reason in rejected.items())
            raise StoreError(
                f"{self._index} stored {len(latest) - len(rejected)} and rejected {len(rejected)}:{reasons}"
            )
        return {"documents_written": len(latest)}

    def close(self) -> None:
        """Close the connection to the server."""
        self._index.close()
