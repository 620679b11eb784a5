"""Storing the documents, pins and blocks that are posted to the service."""

from collections.abc import Sequence
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.changes import Change, feed_change
from haystack_fbc.readers.columns import text_columns
from haystack_fbc.readers.json_rows import json_rows
from haystack_fbc.readers.row import ReadOptions
from haystack_fbc.service.schemas import LinkRequest
from haystack_fbc.stores.changes.indexer import Indexer, batches
from haystack_fbc.stores.changes.plan import STAYS_DELETED, Tally
from haystack_fbc.stores.opening import open_index
from haystack_fbc.stores.overrides import override_links

Outcome = dict[str, Any]


class Writer:
    """Stores posted changes, on one thread. Its connection is its own, so that a write keeps no query waiting."""

    def __init__(self, location: str, options: ReadOptions) -> None:
        self._index, self._options = open_index(location), options
        self._built, self._indexer = self._index.provenance(), Indexer(self._index, Tally(), options=options)
        self._indexer.warm_up()

    def documents(self, rows: Sequence[Any]) -> list[Outcome]:
        """Return each row's outcome, once all of them are stored and can be found."""
        # A search engine would make a new index in place of one that is gone.
        self._index.require()
        if (built := self._index.provenance()) != self._built:
            self._built, self._indexer = built, Indexer(self._index, Tally(), options=self._options)
        read = [self._change(row, f"Row {number}") for number, row in enumerate(rows, start=1)]
        changes = (change for change in read if isinstance(change, Change))
        stored = (
            outcome
            for batch in batches(changes, lambda change: len(change.document.content))
            for outcome in self._store(batch)
        )
        return [next(stored) if isinstance(change, Change) else change for change in read]

    def links(self, rows: Sequence[LinkRequest]) -> list[Outcome]:
        outcomes = []
        for row in rows:
            try:
                override_links(self._index, row.id, [row.link], row.action)
                outcomes.append({"id": row.id, "outcome": "stored"})
            except InputError as error:
                outcomes.append(_refused(row.id, error))
        return outcomes

    def close(self) -> None:
        self._index.close()

    def _change(self, row: Any, label: str) -> Change | Outcome:
        """Read a row as a change, or return why it is refused."""
        try:
            documents = list(json_rows(row, label, text_columns(self._options))) if isinstance(row, dict) else []
            if len(documents) != 1:
                raise InputError(f"{label} must be an object that holds one document.")
            return feed_change(documents[0], self._options)
        except InputError as error:
            return _refused(row.get("id") if isinstance(row, dict) else None, error)

    def _store(self, changes: Sequence[Change]) -> list[Outcome]:
        try:
            plan, rejected = self._indexer.apply(changes)
        except InputError as error:
            # The store refused one of them, and so stored none.
            if len(changes) == 1:
                return [_refused(changes[0].document.id, error)]
            return [outcome for change in changes for outcome in self._store([change])]
        outcomes = []
        for change, outcome in zip(plan.changes, plan.outcomes, strict=True):
            id_ = change.document.id
            if id_ in rejected or isinstance(outcome, InputError):
                outcomes.append(_refused(id_, rejected.get(id_, outcome)))
            elif outcome == "gone":
                outcomes.append({"id": id_, "outcome": "older", "detail": f"It was deleted since. {STAYS_DELETED}."})
            else:
                outcomes.append({"id": id_, "outcome": outcome})
        return outcomes


def _refused(id_: object, reason: object) -> Outcome:
    return {"id": str(id_) if isinstance(id_, str | int) else None, "outcome": "refused", "detail": str(reason)}
