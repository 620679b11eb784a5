"""The product's first stage, over a collection that is held in memory."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from haystack_fbc import record as stored
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.ranking.features import FEATURES_KEY
from haystack_fbc.ranking.finds import SAME_SUBJECT, Find
from haystack_fbc.ranking.surroundings import SURROUNDINGS_KEY, Surroundings
from haystack_fbc.retrieval.first_stage import SHORTLIST, FirstStage
from haystack_fbc.stores.filters import all_of
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.fields import MetaFields
from haystack_fbc_training.data.mined import Mined


@dataclass(frozen=True, kw_only=True)
class _UpToHorizon(MetaFields):
    horizon: int | None = None

    def cited(self, meta: Mapping[str, Any]) -> frozenset[str]:
        return super().cited(meta) if self.horizon is None or meta["year"] < self.horizon else frozenset()


class Collected:
    """Finds candidates within a collection. Documents are identified by their positions in it."""

    def __init__(self, mined: Mined, checkpoint: Checkpoint, find: Find, reserved: Collection[int] = ()) -> None:
        """:param reserved: The documents that training must not see, not even as negatives."""
        self._mined, self._checkpoint, self._find = mined, checkpoint, find
        self._places = {record.id: place for place, record in enumerate(mined.records)}
        index = FolderIndex(None)
        index.apply(_as_stored(mined, at, at in reserved) for at, each in enumerate(mined.records) if not each.draft)
        self._view = IndexView(index, Audience(unpublished=True))
        self._stages: dict[int | None, FirstStage] = {}

    def candidates(
        self, place: int, horizon: int | None = None, *, for_training: bool = False
    ) -> tuple[list[int], list[str]]:
        """Return a query's candidates, and the boilerplate that was found. ``Query.horizon`` explains the horizon."""
        record, query = self._mined.records[place], _as_stored(self._mined, place)
        conditions: list[Any] = [{"field": "meta.reserved", "operator": "==", "value": False}] * for_training
        if record.draft:
            conditions.append({"field": "id", "operator": "!=", "value": record.draft})
            opening = _as_stored(self._mined, self._places.get(record.draft, place))
            query.meta[SURROUNDINGS_KEY] = Surroundings([opening])
        if self._find is SAME_SUBJECT and record.day:
            # A writer can link only to what has appeared.
            conditions.append({"field": "meta.day", "operator": "<=", "value": record.day})
        elif self._mined.kind == "references" and record.year:
            conditions.append({"field": "meta.year", "operator": "<=", "value": record.year})
        return self._searched(query, conditions, horizon)

    def candidates_for_stranger(self, other: Mined, place: int, day: int | None) -> tuple[list[int], list[str]]:
        """The same for a document of another collection, as if it had appeared on this day."""
        query = _as_stored(other, place)
        query.meta["date"] = day and date.fromordinal(day).isoformat()
        return self._searched(query, [{"field": "meta.day", "operator": "<=", "value": day}] if day else [], None)

    def _searched(
        self, query: stored.Record, conditions: list[Any], horizon: int | None
    ) -> tuple[list[int], list[str]]:
        if horizon not in self._stages:
            self._stages[horizon] = FirstStage(self._view, self._checkpoint, _UpToHorizon(horizon=horizon), Runtime())
        found = self._stages[horizon].search(query, SHORTLIST, all_of(*conditions), self._find.name)
        return [self._places[each.id] for each in found.documents], sorted(found.boilerplate)


def _as_stored(mined: Mined, place: int, is_reserved: bool = False) -> stored.Record:
    assert mined.vectors is not None
    record = mined.records[place]
    meta = {
        "title": record.document.title,
        "keywords": record.document.keywords,
        "date": date.fromordinal(record.day).isoformat() if record.day else record.year and f"{record.year:04}",
        "references": record.references,
        "reserved": is_reserved,
        "day": record.day or 0,
        "year": record.year or 0,
        DIGEST_KEY: record.digest.to_meta() | ({FEATURES_KEY: record.features} if record.features else {}),
    }
    return stored.Record(
        id=record.id, content=record.document.content, meta=meta, embedding=mined.vectors[place].tolist()
    )
