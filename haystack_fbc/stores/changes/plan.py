"""Working out which writes and deletions a batch of changes needs, given what is stored."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from haystack_fbc.errors import InputError
from haystack_fbc.readers.changes import Change, corrected_fields
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.history import TEXT, History
from haystack_fbc.readers.options import ReadOptions
from haystack_fbc.readers.origin import Origin, refuse_another_site
from haystack_fbc.readers.papers.filling import FILLED, with_earlier_filling
from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record
from haystack_fbc.stores.changes.notes import FED, Note, history_in, note_of
from haystack_fbc.stores.interface import Index
from haystack_fbc.text.digest import DIGEST_KEY

Outcome = Literal["added", "updated", "unchanged", "deleted", "older", "stale", "gone", "absent", "empty", "remembered"]

FORMER_ID = "former_id"


class Plan:
    def __init__(self, changes: Sequence[Change], index: Index, options: ReadOptions, *, is_live: bool = False) -> None:
        """:param is_live: Whether the changes come from a feed or the service, and not from files."""
        self.changes, self.is_live = changes, is_live
        self._ids = list(
            dict.fromkeys(
                id_ for each in changes for id_ in (each.document.id, each.document.former_id) if id_ is not None
            )
        )
        self._basis = stored, notes = self._read(index)
        self._stored: dict[str, Record | None] = {id_: stored.get(id_) for id_ in self._ids}
        self._histories = {id_: history_in(notes.get(id_), stored.get(id_), options) for id_ in self._ids}
        self._written: dict[str, Record] = {}
        self._stale: set[str] = set()
        self.moved: dict[str, str] = {}
        """The new id of each document that was stored under a hash."""
        self.outcomes = list(map(self._outcome, changes))
        """The outcome of each change. For a refused change, which has no effect, it is the error."""

    @property
    def documents(self) -> list[Record]:
        """The documents to write. Each keeps its stored digest and vector, which are reused if its text is the same."""
        return list(self._written.values())

    @property
    def standing(self) -> list[Record]:
        """The documents that these ids have afterwards, changed or not."""
        return list(filter(None, self._stored.values()))

    @property
    def deletions(self) -> list[str]:
        return [id_ for id_ in self._basis[0] if not self._stored[id_]]

    @property
    def notes(self) -> dict[str, Note | None]:
        """The notes that change, by id. ``None`` removes a note."""
        notes = {id_: note_of(self._histories[id_], self._stored[id_], self._fed(id_)) for id_ in self._ids}
        return {id_: note for id_, note in notes.items() if note != self._basis[1].get(id_)}

    def still_holds(self, index: Index) -> bool:
        return self._read(index) == self._basis

    def _fed(self, id_: str) -> float | None:
        if self.is_live and (id_ in self._written or (id_ in self._basis[0] and not self._stored[id_])):
            return time.time()
        return self._last_fed(id_) if self.is_live or id_ in self._stale else None

    def _last_fed(self, id_: str) -> float | None:
        return self._basis[1].get(id_, {}).get(FED)

    def _read(self, index: Index) -> tuple[dict[str, Record], dict[str, Note]]:
        with index.one_view():
            return {each.id: each for each in index.fetch(self._ids)}, index.notes(self._ids)

    def _outcome(self, change: Change) -> Outcome | InputError:
        given, told = change.document, change.history
        if not told and change.saved < (self._last_fed(given.id) or 0):
            self._stale.add(given.id)
            return "stale"
        given = self._in_place_of_former(given)
        old, known = self._stored[given.id], self._histories[given.id]
        if given.is_empty and not old and (change.kind == "whole" or not given.has_own_id):
            return "empty"
        if told and change.kind == "whole":
            known = known.reopened_for(told)
        try:
            if old and change.kind != "part":
                origins = (Origin.of(each.content, each.meta) for each in (old, given))
                refuse_another_site(given.id, given.place, *origins)
            history = _history_after(change, known)
        except InputError as error:
            return error
        replaces = known.admits(told.revised) if told else change.kind != "part"
        if told and not replaces and not any(each in history.corrections.items() for each in told.corrections.items()):
            if change.kind == "deletion" and not old:
                return "absent" if given.history is None else "remembered"
            return "gone" if known.deleted and change.kind == "whole" else "older"

        base = old
        if replaces:
            base = _in_place_of(old, given) if change.kind == "whole" else None
        fields = history.corrected | (corrected_fields(given) if change.kind == "part" and not told else {})
        self._histories[given.id] = history
        outcome = self._put(given.id, _corrected(given.id, base, fields))
        return "remembered" if outcome == "absent" and given.history is not None else outcome

    def _in_place_of_former(self, given: FileDocument) -> FileDocument:
        """Move what an earlier release stored under a hash to the row's own id, and keep that hash with it."""
        if given.former_id and (former := self._stored[given.former_id]):
            self._put(former.id, None)
            self.moved[former.id] = given.id
            moved = replace(former, id=given.id, meta=former.meta | {FORMER_ID: former.id})
            self._stored[given.id] = self._written[given.id] = self._stored[given.id] or moved
        old = self._stored[given.id]
        return (
            replace(given, meta=given.meta | {FORMER_ID: old.meta[FORMER_ID]})
            if old and FORMER_ID in old.meta
            else given
        )

    def _put(self, id_: str, new: Record | None) -> Outcome:
        old = self._stored[id_]
        if new is None:
            self._stored[id_] = None
            self._written.pop(id_, None)
            return "deleted" if old else "absent"
        if old and DIGEST_KEY in old.meta:
            new = replace(new, meta=new.meta | {DIGEST_KEY: old.meta[DIGEST_KEY]}, embedding=old.embedding)
        if old and (old.embedding or id_ in self._written) and (old.content, old.meta) == (new.content, new.meta):
            return "unchanged"
        self._stored[id_] = self._written[id_] = new
        return "updated" if old else "added"


def _in_place_of(old: Record | None, given: FileDocument) -> Record:
    """Return the document to store. It keeps what the row does not speak of: what was filled in, or is unread."""
    if old and not given.is_as_stored:
        given = with_earlier_filling(given, old)
        is_own_text = not old.meta.get(FILLED, {}).get("abstract")
        if (
            given.has_unread_text
            and is_own_text
            and not given.is_empty
            and (old.content or "").startswith(given.content)
        ):
            given = replace(given, content=old.content or "")
    return Record(id=given.id, content=given.content, meta=given.meta)


def _history_after(change: Change, known: History) -> History:
    if change.history:
        known.check_comparable(change.history, change.document.place)
        return known.merged(change.history)
    if change.has_unclear_revision and known.latest is not None:
        raise InputError(
            f"{change.document.place}: its revision is no clear time, so it may be older than the stored one."
        )
    if change.kind == "part":
        return known.overruled(corrected_fields(change.document))
    return known.closed(undoable=change.is_inferred) if change.kind == "deletion" else History()


def _corrected(id_: str, base: Record | None, fields: Mapping[str, Any]) -> Record | None:
    """Apply corrections to a document. With none to correct, they make a new one only if they hold a text or title."""
    if not (base or TEXT in fields or "title" in fields):
        return None
    meta = dict(base.meta) if base else {}
    for name, value in fields.items():
        if name == "date" and value is None:
            meta.pop(name, None)
        elif name != TEXT:
            # A filter knows the field by its stored spelling.
            spellings = [each for each in meta if bare_name(each) == bare_name(name)]
            meta |= dict.fromkeys([name] if name in meta or not spellings else spellings, value)
    return Record(id=id_, content=fields.get(TEXT, base.content if base else ""), meta=meta)
