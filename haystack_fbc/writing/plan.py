"""What a batch of changes comes to, given what is stored."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from haystack import Document

from haystack_fbc.files.changes import Change, revision_of
from haystack_fbc.files.options import ReadOptions
from haystack_fbc.stores.index import Index
from haystack_fbc.text.digest import DIGEST_KEY

Outcome = Literal["added", "updated", "unchanged", "deleted", "older", "absent", "empty"]


class Plan:
    def __init__(self, changes: Sequence[Change], index: Index, options: ReadOptions) -> None:
        self.changes = changes
        self.deletions: dict[str, float | None] = {}
        self._options = options
        self._basis = self._read(index)
        self._stored, self._deleted_at = map(dict, self._basis)
        self._written: dict[str, Document] = {}
        self.outcomes = [self._delete(each) if each.kind == "deletion" else self._write(each) for each in changes]

    @property
    def documents(self) -> list[Document]:
        """Those to write. Each keeps the stored digest and vector, which serve again if its text is the same."""
        return list(self._written.values())

    def still_holds(self, index: Index) -> bool:
        return self._read(index) == self._basis

    def _read(self, index: Index) -> tuple[dict, dict]:
        ids = list(dict.fromkeys(each.document.id for each in self.changes))
        dated = [each.document.id for each in self.changes if each.revised is not None]
        with index._one_view():
            return {each.id: each for each in index._fetch(ids)}, index._deleted_at(dated)

    def _stored_revision(self, id_: str) -> float | None:
        old = self._stored.get(id_)
        return revision_of(old.meta, f"The stored {id_!r}", self._options) if old else None

    def _is_older(self, change: Change) -> bool:
        if change.revised is None:
            return False
        if (id_ := change.document.id) in self._stored:
            return change.is_older_than(self._stored_revision(id_))
        return id_ in self._deleted_at and change.revised <= self._deleted_at[id_]

    def _delete(self, change: Change) -> Outcome:
        id_ = change.document.id
        if self._is_older(change):
            return "older" if id_ in self._stored else "absent"
        # The time is kept also for an id that is not stored, whose older row may yet arrive.
        if change.revised is not None:
            self._deleted_at[id_] = change.revised
        elif (revised := self._stored_revision(id_)) is not None:
            self._deleted_at[id_] = math.nextafter(revised, -math.inf)
        self.deletions[id_] = self._deleted_at.get(id_)
        self._written.pop(id_, None)
        return "deleted" if self._stored.pop(id_, None) else "absent"

    def _write(self, change: Change) -> Outcome:
        if self._is_older(change):
            return "older"
        given, old = change.document, self._stored.get(change.document.id)
        new = Document(id=given.id, content=given.content, meta=given.meta)
        if old and change.kind == "part":
            new = replace(
                new, content=given.content if given.content.strip() else old.content, meta=old.meta | given.meta
            )
        elif given.is_empty:
            return "absent" if change.kind == "part" and given.has_own_id else "empty"
        if old and DIGEST_KEY in old.meta:
            new = replace(new, meta=new.meta | {DIGEST_KEY: old.meta[DIGEST_KEY]}, embedding=old.embedding)
        if old and (old.embedding or old.id in self._written) and (old.content, old.meta) == (new.content, new.meta):
            return "unchanged"
        self._stored[new.id] = self._written[new.id] = new
        return "updated" if old else "added"
