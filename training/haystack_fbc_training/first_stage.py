"""The product's first stage, over a collection that is held in memory."""

from collections.abc import Collection, Sequence

import numpy as np
from haystack import Document

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.stores.faiss_store import FaissStore
from haystack_fbc.stores.hybrid_search import hybrid_search
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc_training.mined import Record

_CANDIDATES = 100
_NOT_RESERVED = {"field": "meta.reserved", "operator": "==", "value": False}


class FirstStage:
    def __init__(
        self, records: Sequence[Record], vectors: np.ndarray, idf: IdfTable, reserved: Collection[int] = ()
    ) -> None:
        """:param reserved: The places of the documents that training must not see, not even as negatives."""
        self._records = records
        self._vectors = vectors
        self._idf = idf
        self._store = FaissStore()
        self._store.write_documents(
            [
                Document(
                    id=str(place),
                    content=record.document.content,
                    meta={DIGEST_KEY: record.digest.to_meta(), "reserved": place in reserved},
                    embedding=vectors[place].tolist(),
                )
                for place, record in enumerate(records)
            ]
        )

    def candidates(self, place: int, *, for_training: bool = False) -> list[int]:
        found = hybrid_search(
            self._store,
            query_id=str(place),
            digest=self._records[place].digest,
            vector=self._vectors[place].tolist(),
            idf=self._idf,
            top_k=_CANDIDATES,
            filters=_NOT_RESERVED if for_training else None,
        )
        return [int(document.id) for document in found]
