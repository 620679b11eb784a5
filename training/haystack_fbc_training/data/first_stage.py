"""The product's first stage, over a collection that is held in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Literal

from haystack_fbc import record as stored
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.query import SHORTLIST, Retriever
from haystack_fbc.ranking.finds import SAME_SUBJECT, SIMILAR, Find
from haystack_fbc.stores.filters import all_of
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.text.fields import MetaFields
from haystack_fbc_training.data.mined import Mined, Record


@dataclass(frozen=True, kw_only=True)
class _UpToHorizon(MetaFields):
    horizon: int | None = None

    def cited(self, meta: Mapping[str, Any]) -> frozenset[str]:
        return super().cited(meta) if self.horizon is None or meta["year"] < self.horizon else frozenset()


class FirstStage:
    """Finds candidates within a collection whose records have features. Documents are known by their positions."""

    def __init__(self, mined: Mined, checkpoint: Checkpoint, find: Find, reserved: Collection[int] = ()) -> None:
        """:param reserved: The documents that training must not see, not even as negatives."""
        self._mined, self._checkpoint, self._find = mined, checkpoint, find
        self._positions = {record.id: position for position, record in enumerate(mined.records)}
        self._index = FolderIndex(None)
        self._index.apply(
            _as_stored(mined, at, at in reserved) for at, record in enumerate(mined.records) if not record.draft
        )
        self._retrievers: dict[int | None, Retriever] = {}

    def candidates(
        self, position: int, horizon: int | None = None, *, for_training: bool = False
    ) -> tuple[list[int], list[int]]:
        """Return a query's candidates, and the boilerplate that was found. ``Query.horizon`` explains the horizon."""
        record, query = self._mined.records[position], _as_stored(self._mined, position)
        conditions: list[Any] = [{"field": "meta.reserved", "operator": "==", "value": False}] * for_training
        if record.draft:
            conditions.append({"field": "id", "operator": "!=", "value": record.draft})
            opening = _as_stored(self._mined, self._positions.get(record.draft, position))
            query = replace(query, surroundings=stored.Surroundings([opening]))
        if period := searched_up_to(self._mined, self._find, record):
            conditions.append({"field": f"meta.{period}", "operator": "<=", "value": getattr(record, period)})
        return self._searched(query, conditions, horizon)

    def out_of_domain_candidates(self, other: Mined, position: int, day: int | None) -> tuple[list[int], list[int]]:
        """The same for a document of another collection, as if it had appeared on this day."""
        query = _as_stored(other, position)
        query.meta["date"] = day and date.fromordinal(day).isoformat()
        is_dated = day and self._find is SAME_SUBJECT
        return self._searched(query, [{"field": "meta.day", "operator": "<=", "value": day}] if is_dated else [], None)

    def _searched(
        self, query: stored.Record, conditions: list[Any], horizon: int | None
    ) -> tuple[list[int], list[int]]:
        if horizon not in self._retrievers:
            view = IndexView(self._index, Audience(unpublished=True, fields=_UpToHorizon(horizon=horizon)))
            self._retrievers[horizon] = Retriever(view, self._checkpoint, Runtime())
        candidates = self._retrievers[horizon].search(query, SHORTLIST, all_of(*conditions), self._find.name).candidates
        return [self._positions[id_] for id_ in candidates.ids], sorted(candidates.boilerplate)


def searched_up_to(mined: Mined, find: Find, query: Record) -> Literal["day", "year"] | None:
    """Return the field in which no candidate may be later than the query. A writer can use only what has appeared."""
    if find is SAME_SUBJECT and query.day:
        return "day"
    return "year" if mined.kind == "references" and find is not SIMILAR and query.year else None


def _as_stored(mined: Mined, position: int, is_reserved: bool = False) -> stored.Record:
    assert mined.vectors is not None
    record = mined.records[position]
    document, filtered_by = (
        record.as_stored(),
        {"reserved": is_reserved, "day": record.day or 0, "year": record.year or 0},
    )
    return replace(document, meta=document.meta | filtered_by, embedding=mined.vectors[position].tolist())
