"""The product's first stage, over a collection that is held in memory."""

from collections.abc import Collection
from typing import Any

from haystack import Document

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.stores.faiss_store import FaissStore
from haystack_fbc.stores.hybrid_search import hybrid_search
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc_training.data.mined import Mined

CANDIDATES = 100


class FirstStage:
    """Documents are named by their places. Queries of one year in a row share the work of their filter."""

    def __init__(self, mined: Mined, idf: IdfTable, reserved: Collection[int] = ()) -> None:
        """:param reserved: The documents that training must not see, not even as negatives."""
        assert mined.vectors is not None
        self._records = mined.records
        self._vectors = mined.vectors
        self._looks_back = mined.kind == "references"
        self._idf = idf
        self._store = FaissStore()
        self._store.write_documents(
            [
                Document(
                    id=str(place),
                    content=record.document.content,
                    meta={DIGEST_KEY: record.digest.to_meta(), "reserved": place in reserved, "year": record.year or 0},
                    embedding=self._vectors[place].tolist(),
                )
                for place, record in enumerate(self._records)
            ]
        )

    def candidates(self, place: int, *, for_training: bool = False) -> list[int]:
        record = self._records[place]
        conditions: list[dict[str, Any]] = []
        if for_training:
            conditions.append({"field": "meta.reserved", "operator": "==", "value": False})
        if self._looks_back and record.year:
            conditions.append({"field": "meta.year", "operator": "<=", "value": record.year})
        found = hybrid_search(
            self._store,
            query_id=str(place),
            digest=record.digest,
            vector=self._vectors[place].tolist(),
            idf=self._idf,
            top_k=CANDIDATES,
            filters={"operator": "AND", "conditions": conditions} if conditions else None,
        )
        return [int(document.id) for document in found]
