"""The component that embeds documents for the first stage."""

import os

from haystack import Document, component
from haystack.document_stores.types import DocumentStore
from haystack.utils import Secret

from haystack_fbc.components._common import HUB_TOKEN, LOADING, Device, FieldCheck, Model, make_runtime, resolve_token
from haystack_fbc.conversion import passed_on, to_record
from haystack_fbc.models.backends.runner import BackendName, Runtime
from haystack_fbc.models.checkpoint import canonical_name, is_checkpoint, load_checkpoint
from haystack_fbc.presets import DEFAULT_PRESET
from haystack_fbc.stores.interface import Index
from haystack_fbc.stores.opening import as_index, tower_for
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.text.digest import DIGEST_KEY, DigestSettings
from haystack_fbc.text.fields import MetaFields


@component
class LightEmbedder:
    """Embeds each document's title and key sentences, so that a retriever can search by vector.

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
        self._check_fields = FieldCheck(meta_fields)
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
            self._index.store_tower(preparer.tower, checkpoint)
        given = list(map(to_record, documents))
        if not any(DIGEST_KEY in document.meta for document in given):
            self._check_fields([document.meta for document in given])
        return {"documents": list(map(passed_on, preparer.prepare(given, settings, any_digest=True)))}

    def close(self) -> None:
        """Release the store's files or connection, if a store was given."""
        if self._index is not None:
            self._index.close()

    def _load(self) -> tuple[Preparer, DigestSettings, str | None]:
        with LOADING:
            if self._loaded is None:
                token = resolve_token(self.token)
                self._loaded = load_preparer(self.model, self._index, self._runtime, self._fields, token)
            return self._loaded


def load_preparer(
    model: str, index: Index | None, runtime: Runtime, fields: MetaFields, token: str | None
) -> tuple[Preparer, DigestSettings, str | None]:
    """Return what embeds with ``model``, the settings to digest with, and the name of ``model`` if it is a checkpoint.

    A plain encoder says nothing of the checkpoint that will rank, so the index's is taken, or the default.
    """
    name = canonical_name(model) if is_checkpoint(model, token) else None
    ranks = name or (index and index.provenance().model) or DEFAULT_PRESET
    tower, checkpoint = tower_for(index, ranks, token, None if name else model), load_checkpoint(ranks, token)
    return Preparer(checkpoint, runtime, fields, token, tower), checkpoint.config.digest, name
