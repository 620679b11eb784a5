"""The product's first stage, over a collection that is held in memory."""

from collections.abc import Collection, Sequence
from typing import Any

from haystack_fbc import record as stored
from haystack_fbc.index.citation_search import with_most_cited
from haystack_fbc.index.hybrid_search import hybrid_search
from haystack_fbc.index.view import Audience, IndexView
from haystack_fbc.models.config import Relation
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.finds import USUAL_FINDS
from haystack_fbc.stores.folder_index import FolderIndex
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.works import Work
from haystack_fbc_training.data.mined import Mined, Record

CANDIDATES = 100

_FREE_USES = 2


class FirstStage:
    """Finds candidates within a collection. Documents are identified by their positions in it."""

    def __init__(self, mined: Mined, idf: IdfTable, relation: Relation, reserved: Collection[int] = ()) -> None:
        """:param reserved: The documents that training must not see, not even as negatives."""
        assert mined.vectors is not None
        self._records = mined.records
        self._places = {record.id: place for place, record in enumerate(mined.records)}
        self._vectors = mined.vectors
        self._looks_back = mined.kind == "references" or USUAL_FINDS[relation].looks_back
        self._takes_votes = USUAL_FINDS[relation].follows_references
        self._idf = idf
        index = FolderIndex(None)
        index.apply(
            [
                stored.Record(
                    id=record.id,
                    content=record.document.content,
                    meta={DIGEST_KEY: record.digest.to_meta(), "reserved": place in reserved, "year": record.year or 0},
                    embedding=self._vectors[place].tolist(),
                )
                for place, record in enumerate(self._records)
                if not record.draft
            ]
        )
        self._store = IndexView(index, Audience(unpublished=True))

    def candidates(
        self, place: int, horizons: Sequence[int | None] = (None,), *, for_training: bool = False
    ) -> list[list[int]]:
        """Return one list of candidates for each horizon, which ``Query.horizon`` explains."""
        query = self._records[place]
        conditions: list[dict[str, Any]] = []
        if for_training:
            conditions.append({"field": "meta.reserved", "operator": "==", "value": False})
        if self._looks_back and query.year:
            conditions.append({"field": "meta.year", "operator": "<=", "value": query.year})
        filters = {"operator": "AND", "conditions": conditions} if conditions else None
        own_id = query.draft or query.id
        found = hybrid_search(
            self._store,
            query_id=own_id,
            digest=query.digest,
            vector=self._vectors[place].tolist(),
            idf=self._idf.joined(self._store.term_counts(), _FREE_USES),
            top_k=CANDIDATES,
            filters=filters,
        )
        own, lists = _work(self._records[self._places.get(own_id, place)]), []
        nearest = [self._records[self._places[id_]] for id_ in found] if self._takes_votes else []
        for horizon in horizons:
            voters = (cited for each in nearest if (cited := each.cites(horizon)) and not own.is_same(_work(each)))
            joined = with_most_cited(self._store, found, voters, query_id=own_id, filters=filters)
            lists.append([self._places[id_] for id_ in joined][:CANDIDATES])
        return lists


def _work(record: Record) -> Work:
    return Work.of(record.document.title, record.digest.term_counts)
