"""Planning what a batch of changes writes and deletes, and counting what became of each row.

A *note* is the stored form of an id's history, which keeps an older change from undoing a newer one.
"""

import math
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.changes import (
    Change,
    Origin,
    corrected_fields,
    history_from,
    refuse_another_site,
    removal_of,
    revision_of,
)
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.exports import Export
from haystack_fbc.readers.history import Age, History, check_comparable
from haystack_fbc.readers.papers.filling import FILLED, with_earlier_filling
from haystack_fbc.readers.row import DEFAULT_OPTIONS, ReadOptions, bare_name
from haystack_fbc.record import Record
from haystack_fbc.stores.access import STATUS_FIELDS, state_of
from haystack_fbc.stores.changes import conflicts
from haystack_fbc.stores.changes.conflicts import Entry
from haystack_fbc.stores.interface import Index
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.cleaning import printable
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.fields import as_text

Note = dict[str, Any]
Outcome = Literal[
    "added", "updated", "unchanged", "deleted", "remembered", "older", "stale", "outdated", "gone", "absent", "empty"
]

FORMER_ID = "former_id"
_ALWAYS_ALLOWED, _ALLOWED_SHARE = 10, 0.1


class Plan:
    """The result of applying changes, in their order, to what an index holds. It writes nothing itself."""

    def __init__(self, changes: Sequence[Change], index: Index, options: ReadOptions) -> None:
        self.changes = changes
        ids = (id_ for change in changes for id_ in (change.document.id, change.document.former_id))
        self._ids = list(dict.fromkeys(id_ for id_ in ids if id_ is not None))
        stored, notes = self._read(index)
        self._stored_before, self._notes_before = stored, notes
        self._stored: dict[str, Record | None] = {id_: stored.get(id_) for id_ in self._ids}
        self._histories = {id_: history_in(notes.get(id_), stored.get(id_), options) for id_ in self._ids}
        self._written: dict[str, Record] = {}
        self._noted: set[str] = set()
        self.moved: dict[str, str] = {}
        """The new id of each document that was stored under a hash."""
        self.outcomes = list(map(self._outcome, changes))
        """The outcome of each change. For a refused change, which has no effect, it is the error."""

    @property
    def documents(self) -> list[Record]:
        """The documents to write. Each keeps its stored digest and vector, which are reused if its text is the same."""
        return list(self._written.values())

    @property
    def documents_afterwards(self) -> list[Record]:
        """The documents that these ids have afterwards, changed or not."""
        return list(filter(None, self._stored.values()))

    @property
    def deletions(self) -> list[str]:
        return [id_ for id_ in self._stored_before if not self._stored[id_]]

    @property
    def notes(self) -> dict[str, Note | None]:
        """The notes that change, by id. ``None`` removes a note."""
        notes = {id_: _note_of(self._histories[id_], self._stored[id_]) for id_ in self._ids if id_ in self._noted}
        return {id_: note for id_, note in notes.items() if note != self._notes_before.get(id_)}

    def is_current(self, index: Index) -> bool:
        """Whether the index has not changed for these ids since the plan was made."""
        return self._read(index) == (self._stored_before, self._notes_before)

    def _read(self, index: Index) -> tuple[dict[str, Record], dict[str, Note]]:
        with index.read_transaction():
            return {document.id: document for document in index.fetch(self._ids)}, index.notes(self._ids)

    def _outcome(self, change: Change) -> Outcome | InputError:
        """Apply one change to the plan, and say what became of it."""
        change = replace(change, document=self._in_place_of_former(change.document))
        incoming = change.document
        before = Entry(incoming.id, self._stored[incoming.id], self._histories[incoming.id])
        if incoming.is_empty and not before.document and (change.kind == "whole" or not incoming.has_own_id):
            return "empty"
        try:
            _check(change, before)
        except InputError as error:
            return error
        if (after := _applied(change, before)) is None:
            return _why_skipped(change, before)

        outcome = self._put(incoming.id, after.document)
        if outcome != "unchanged" or not _is_repeat(change, before, after):
            self._histories[incoming.id] = after.history.but(clock=before.history.clock or change.clock)
            self._noted.add(incoming.id)
        if outcome == "absent" and change.backup:
            return "remembered"
        is_overruled = any(not correction.age.has_own_revision for correction in after.history.corrections.values())
        if outcome == "unchanged" and change.kind == "whole" and is_overruled:
            return _why_skipped(change, before)
        return outcome

    def _in_place_of_former(self, incoming: FileDocument) -> FileDocument:
        """Move what an earlier release stored under a hash to the row's own id, and keep that hash with it."""
        if incoming.former_id and (former := self._stored[incoming.former_id]):
            self._put(former.id, None)
            self.moved[former.id] = incoming.id
            if not self._stored[incoming.id] and self._histories[incoming.id] == History():
                self._histories[incoming.id] = self._histories[former.id]
            self._histories[former.id] = History()
            self._noted |= {former.id, incoming.id}
            moved = replace(former, id=incoming.id, meta=former.meta | {FORMER_ID: former.id})
            self._stored[incoming.id] = self._written[incoming.id] = self._stored[incoming.id] or moved
        old = self._stored[incoming.id]
        if old and FORMER_ID in old.meta:
            return replace(incoming, meta=incoming.meta | {FORMER_ID: old.meta[FORMER_ID]})
        return incoming

    def _put(self, id_: str, new: Record | None) -> Outcome:
        """Plan to store ``new`` under the id, or to delete the id if it is ``None``."""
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


def _applied(change: Change, entry: Entry) -> Entry | None:
    """Return what is stored after the change, or ``None`` if it is too old to count."""
    incoming, age = change.document, change.age(time.time())
    if change.backup:
        row = Record(id=incoming.id, content=incoming.content, meta=incoming.meta) if change.kind == "whole" else None
        return conflicts.apply_backup(entry, row, change.backup)
    if change.kind == "removal":
        return conflicts.apply_removal(entry, age, incoming.meta)
    if change.kind == "deletion":
        return conflicts.apply_deletion(entry, age, change.channel)
    if change.kind == "correction":
        return conflicts.apply_correction(entry, corrected_fields(change), age, change.channel)
    if _leaves_the_text(change, entry):
        fields = corrected_fields(replace(change, document=replace(incoming, content="")))
        return conflicts.apply_correction(entry, fields, age, change.channel)
    return conflicts.apply_row(entry, _whole_row(incoming, entry), age, change.channel)


def _leaves_the_text(change: Change, entry: Entry) -> bool:
    """Whether a row brings no text of its own, and so only corrects a stored, deleted or coming one."""
    incoming, old = change.document, entry.document
    if old and entry.has_own_text:
        # A row whose file cannot be read has only the abstract, with which the stored text begins.
        return incoming.has_unread_text and (old.content or "").startswith(incoming.content)
    if old and old.meta.get(FILLED):
        return False
    has_revisions = change.revision is not None or entry.history.latest is not None
    return change.lacks_text and (has_revisions or (not old and entry.history.had_text))


def _whole_row(incoming: FileDocument, entry: Entry) -> Record:
    """Return the document to store. It keeps what a dump filled in and, with no text of its own, what guards it."""
    if not incoming.is_as_stored and not incoming.content.strip():
        named = set(map(bare_name, incoming.meta))
        stored = conflicts.guards_in(entry.meta)
        guards = {name: value for name, value in stored.items() if bare_name(name) not in named}
        incoming = replace(incoming, meta=incoming.meta | guards)
    if entry.document and not incoming.is_as_stored:
        incoming = with_earlier_filling(incoming, entry.document)
    return Record(id=incoming.id, content=incoming.content, meta=incoming.meta)


def _check(change: Change, entry: Entry) -> None:
    """Raise if the change is of another site's article, or its revision cannot be compared with the stored one."""
    incoming = change.document
    if entry.document and change.kind != "correction":
        origins = (Origin.of(document.content, document.meta) for document in (entry.document, incoming))
        refuse_another_site(incoming.id, incoming.location, *origins)
    check_comparable(entry.history.clock, change.clock, incoming.location)
    if change.has_unclear_revision and entry.history.latest is not None:
        raise InputError(f"{incoming.location}: its revision is no clear time, so it may be older than the stored one.")


def _why_skipped(change: Change, entry: Entry) -> Outcome:
    incoming, old, history = change.document, entry.document, entry.history
    if change.kind == "deletion" and not old:
        return "remembered" if change.backup else "absent"
    if old and change.kind == "whole" and _fingerprint_of(old) == _fingerprint_of(incoming):
        return "unchanged"
    if change.backup:
        return "outdated"
    if change.revision and history.latest is not None and change.revision.value <= history.latest:
        return "gone" if change.kind == "whole" and not old else "older"
    return "stale"


def _is_repeat(change: Change, before: Entry, after: Entry) -> bool:
    """Whether a change that leaves its document as it is needs no new note, as most rows of a nightly export do."""
    if change.channel != "file":
        return False
    is_guarded = bool(conflicts.guards_in(after.meta))

    def essence(history: History) -> list[object]:
        ages = [(age.revision, age.is_inherited, age.is_live, age.made if is_guarded else 0) for age in history.ages]
        return [history.deleted, list(history.corrections), ages]

    return essence(before.history) == essence(after.history)


# Notes.


def history_in(note: Mapping[str, Any] | None, document: Record | None, options: ReadOptions) -> History:
    """Return an id's history, also where Haystack's own methods have written or deleted without updating its note."""
    history, noted_fingerprint = _read_note(note or {}), (note or {}).get("of")
    if document is None:
        if noted_fingerprint:
            return History(age=_just_after(history).after(history.ages), deleted=True, clock=history.clock)
        # Formats 1 to 5 noted only the time of a deletion with no revision.
        return history.but(deleted=True) if note and note.keys() == {"fed"} else history
    if noted_fingerprint == _fingerprint_of(document) and not _is_in_local_time(history, document):
        return history.with_text(document.content)

    revision = revision_of(document.meta, f"The stored {document.id!r}", options, is_strict=False)
    own = history_from(revision)
    if not note:
        return own
    age = history.age if note.keys() == {"fed"} else _just_after(history)
    if noted_fingerprint != _fingerprint_of(document):
        age = age.but(made=age.arrived, is_inherited=revision is not None)
    return own.but(age=age.but(revision=own.age.revision))


def _note_of(history: History, document: Record | None) -> Note | None:
    """Return the note to store: the history, and a fingerprint of the document that results from it."""
    if history == History():
        return None
    return history.as_json(is_stored=document is not None) | ({"of": _fingerprint_of(document)} if document else {})


def _read_note(note: Mapping[str, Any]) -> History:
    return History.model_validate({name: value for name, value in note.items() if name != "of"})


def _just_after(history: History) -> Age:
    """Return the earliest age of a change that left no note."""
    arrived = math.nextafter(max(age.arrived for age in history.ages), math.inf)
    is_live = any(age.is_live for age in history.ages)
    return Age(made=max(age.made for age in history.ages), arrived=arrived, is_live=is_live)


def _is_in_local_time(history: History, document: Record) -> bool:
    """Whether a note holds WordPress's ``modified``, which cannot be compared with times in UTC."""
    if "modified_gmt" not in document.meta or history.corrections:
        return False
    local, utc = (
        revision_of({"modified": document.meta.get(name)}, document.id, DEFAULT_OPTIONS, is_strict=False)
        for name in ("modified", "modified_gmt")
    )
    return local is not None and local != utc and local.value == history.age.revision


def _fingerprint_of(document: Record | FileDocument) -> str:
    return fingerprint(document.content, {name: value for name, value in document.meta.items() if name != DIGEST_KEY})


# A whole run: what it deletes unasked, and what became of each row.


class Removals(NamedTuple):
    """The stored ids that a run of files deletes, though no row asks for that."""

    lacking: list[str]
    """The export lacks them, and the run is a sync."""
    no_articles: list[str]
    """Their pages have become redirects, have been marked noindex, or are no articles for another reason."""
    spared: list[str]
    """The export lacks them, but the feed or the service stored them too late for it to hold them."""
    stored: int

    @classmethod
    def of(cls, export: Export, index: Index, *, sync: bool) -> "Removals":
        no_articles = [document.id for document in index.fetch(export.no_articles)]
        known = export.ids.union(no_articles)
        absent = [id_ for id_ in index.ids() if id_ not in known] if sync else []
        made, notes = export.made, index.notes(absent) if absent else {}
        spared = {
            id_ for id_, note in notes.items() if any(age.is_live and age.made > made for age in _read_note(note).ages)
        }
        stored = index.count_documents() if absent or no_articles else 0
        return cls([id_ for id_ in absent if id_ not in spared], no_articles, sorted(spared), stored)

    def check(self, most_deleted: int | None) -> None:
        """Raise an error if there are so many that the export is probably cut short, or built by mistake."""
        most = max(_ALWAYS_ALLOWED, self.stored * _ALLOWED_SHARE) if most_deleted is None else most_deleted
        if (count := len(self.lacking) + len(self.no_articles)) > most:
            raise InputError(
                f"This run would delete {count:,} of {self.stored:,} documents, so nothing was changed. "
                f"If that is what you want, add --most-deleted {count}."
            )

    def changes(self, export: Export) -> list[Change]:
        saved = {source.name: source.saved for source in export.sources}
        pages = [removal_of(id_, saved[id_]) for id_ in self.no_articles]
        return [*map(removal_of, self.lacking), *pages]


STAYS_DELETED = "To bring it back, send its whole row with a newer revision, or with none"
_SKIPPED = {
    "repeated": "with an id that a later row repeats. The last row of an id wins",
    "empty": "with no text and no title",
    "older": "with an older revision than the last change to their id",
    "stale": "whose article was changed after the file was saved. To undo that change, save the file again",
    "outdated": "of the backup, since the index holds a newer change",
    "gone": f"for an id that was deleted since. {STAYS_DELETED}",
    "absent": "for an id that is not stored. They are remembered, and apply if an older row arrives",
    "unknown": "of no known kind of file",
    "unreadable": "files that could not be read",
    "bad": "that could not be read",
    "rejected": "that the server rejected",
}
_PLAINLY_PUBLIC = ("", "publish", "published", "usable", "stat:usable")
_LABELS_SHOWN = 12


class Tally:
    """Counts what became of each row, so that none is dropped in silence."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._first: dict[str, object] = {}
        self._unseen: dict[str, Counter[str]] = {"hidden": Counter(), "restricted": Counter()}
        self._other_statuses: Counter[str] = Counter()

    def add(self, outcome: str, location: object) -> None:
        self.counts[outcome] += 1
        self._first.setdefault(outcome, location)

    def add_access(self, meta: Mapping[str, Any]) -> None:
        """Count who may see a stored news document."""
        state, label = state_of(meta)
        if state != "public":
            self._unseen[state][label] += 1
            return
        statuses = {as_text(value).strip().lower() for name, value in meta.items() if bare_name(name) in STATUS_FIELDS}
        self._other_statuses.update(f"with the status {status}" for status in statuses.difference(_PLAINLY_PUBLIC))

    def access(self) -> list[str]:
        """Say how many documents readers will not see, and why."""
        hidden = self._unseen["hidden"]
        kinds = {"Hidden": hidden, "Restricted": self._unseen["restricted"], "Public": self._other_statuses}
        lines = [f"{name}: {_listed(counts)}." for name, counts in kinds.items() if counts]
        if any(label.startswith("of the post type") for label in hidden):
            lines.append("If a post type is public, index again with --post-type NAME.")
        return lines

    @property
    def has_failures(self) -> bool:
        return bool(self.counts["bad"] or self.counts["rejected"])

    def warnings(self) -> list[str]:
        texts = {name: f"skipped {self.counts[name]:,} {reason}" for name, reason in _SKIPPED.items()}
        return [
            f"Warning: {text}. The first is {self._first[name]}." for name, text in texts.items() if self.counts[name]
        ]

    def summary(self, *, with_deleted: bool = False) -> str:
        names = ["added", "updated", "unchanged"]
        if with_deleted or self.counts["deleted"]:
            names.append("deleted")
        if self.counts["remembered"]:
            names.append("remembered")
        parts = [f"{self.counts[name]:,} {name}" for name in names]
        return f"{', '.join(parts)}, {sum(self.counts[name] for name in _SKIPPED):,} skipped."


def _listed(counts: Counter[str]) -> str:
    shown = counts.most_common(_LABELS_SHOWN)
    parts = [f"{count:,} {printable(label[:80])}" for label, count in shown]
    rest = counts.total() - sum(count for _, count in shown)
    return ", ".join([*parts, f"{rest:,} others"] if rest else parts)
