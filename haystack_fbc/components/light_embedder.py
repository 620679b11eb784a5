"""The component that embeds documents for the first stage."""

import os

from haystack import Document, component
from haystack.document_stores.types import DocumentStore
from haystack.utils import Secret

from haystack_fbc.components._common import HUB_TOKEN, LOADING, Device, Model, make_runtime, resolve_token
from haystack_fbc.conversion import passed_on, to_record
from haystack_fbc.models.backends.runner import BackendName
from haystack_fbc.models.checkpoint import canonical_name, is_checkpoint, load_checkpoint
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.stores.opening import as_index, tower_for
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.fields import MetaFields


@component
class LightEmbedder:
    """Embeds each document's title and key sentences, so that ``RelatedRetriever`` can search by vector.

    A document without a digest gets one first. The embedder also adds the features to the digest. Those are arrays that
    the rankers would otherwise have to build for every query.

    ```python
    documents = LightEmbedder().run(documents=documents)["documents"]
    ```
    """

    def __init__(
        self,
        model: Model = DEFAULT_PRESET,
        *,
        document_store: DocumentStore | None = None,
        meta_fields: dict[str, str] | None = None,
        backend: BackendName | None = None,
        device: Device = None,
        token: Secret | None = HUB_TOKEN,
        batch_size: int = 16,
    ) -> None:
        """Set up the embedder. The checkpoint is loaded by ``warm_up``, or by the first run.

        :param model: A checkpoint or any sentence encoder: a preset's name, a folder or a hub id.
        :param document_store: The store that the documents will be written to. The embedder saves a copy of its tower
            (the embedding model) there, so that the index can still be queried if the checkpoint changes. It writes
            nothing else.
        :param meta_fields: Your names for ``title``, ``date`` and ``keywords`` in ``meta``.
        :param backend: What runs the tower: ``openvino`` or ``torch``. The default is OpenVINO on a CPU that supports
            it, and otherwise torch.
        :param device: The device that torch runs on. The default is a CUDA GPU if there is one.
        :param token: A Hugging Face token, for private models.
        :param batch_size: How many documents the tower reads at once in torch. OpenVINO is no faster with many.
        """
        self.model = os.fspath(model)
        self.document_store = document_store
        self.meta_fields = meta_fields
        self.backend = backend
        self.device = device
        self.token = token
        self.batch_size = batch_size
        self._index = None if document_store is None else as_index(document_store)
        self._fields = MetaFields.named(meta_fields)
        self._runtime = make_runtime(backend, device, batch_size)
        self._loaded: tuple[Preparer, DigestSettings, str | None] | None = None

    def warm_up(self) -> None:
        """Load the checkpoint now, so that the first run does not have to."""
        self._load()

    @component.output_types(documents=list[Document])
    def run(self, documents: list[Document]) -> dict[str, list[Document]]:
        """Return copies of the documents with their vectors in ``embedding``, under ``documents``.

        :param documents: The documents to embed.
        """
        preparer, settings, checkpoint = self._load()
        if self._index is not None and documents:
            self._index.keep_tower(preparer.tower, checkpoint)
        prepared = preparer.prepare(list(map(to_record, documents)), settings, any_digest=True)
        return {"documents": list(map(passed_on, prepared))}

    def close(self) -> None:
        """Release the store's files or connection, if a store was given."""
        if self._index is not None:
            self._index.close()

    def _load(self) -> tuple[Preparer, DigestSettings, str | None]:
        """The last is the checkpoint's name. A plain encoder says nothing of the checkpoint that will rank."""
        with LOADING:
            if self._loaded is None:
                token = resolve_token(self.token)
                name = canonical_name(self.model) if is_checkpoint(self.model, token) else None
                model = name or (self._index and self._index.provenance().model) or DEFAULT_PRESET
                tower = tower_for(self._index, model, token, None if name else self.model)
                checkpoint = load_checkpoint(model, token)
                preparer = Preparer(checkpoint, self._runtime, self._fields, token, tower)
                self._loaded = preparer, checkpoint.config.digest, name
            return self._loaded
