"""Resolving a change against what is stored for its id, whatever the order in which changes arrive.

A document becomes more visible only by a change that says so, and is newer than what hid it. Files, the feed, the
service, restores and syncs all come down to the ``apply_`` functions here. Each takes what is stored for an id, and
returns what is stored afterwards, or ``None`` if the change is too old to count.

A *guard* is a field that the access rule reads.
"""

import time
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from haystack_fbc.readers.changes import Channel
from haystack_fbc.readers.history import TEXT, Age, Correction, History
from haystack_fbc.readers.papers.filling import FILLED
from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record
from haystack_fbc.stores.access import GUARD_FIELDS, access_intervals, implied_by_correction

Order = Literal["newer", "unclear", "older"]
"""A change whose order is unclear applies only where it reveals nothing."""


class Entry(NamedTuple):
    """All that an index holds for one id."""

    id: str
    document: Record | None
    history: History

    @property
    def meta(self) -> Mapping[str, Any]:
        """The document's fields or, with no document, those that corrections would give one."""
        if self.document:
            return self.document.meta
        return _corrected(Record(id=self.id, content="", meta=self.history.guards), self.history.corrections).meta

    @property
    def has_own_text(self) -> bool:
        """Whether the document has a text that no dump filled in."""
        if not self.document:
            return False
        return bool((self.document.content or "").strip()) and not self.document.meta.get(FILLED, {}).get("abstract")


def compare(change: Age, channel: Channel, stored: Age, *, follows_its_row: bool = False) -> Order:
    """Say whether a change is newer than a stored one: by their revisions if those can tell, and otherwise by time.

    :param follows_its_row: Whether the stored change came after any row of its revision, as a deletion does.
    """
    is_tie = False
    if change.revision is not None and stored.revision is not None:
        if change.revision < stored.revision and not change.is_inherited:
            return "older"
        if change.revision > stored.revision and not stored.is_inherited:
            return "newer"
        is_tie = change.revision == stored.revision

    if channel == "backup":
        times, stored_times = (change.made, change.arrived), (stored.made, stored.arrived)
        if times == stored_times or (is_tie and change.is_inherited and not stored.is_inherited):
            return "newer" if times > stored_times else "unclear"
        is_later = times > stored_times
    else:
        is_later = channel == "live" or change.made >= stored.made

    if not is_later:
        # An older file may be meant to replace a newer file's rows.
        return "unclear" if channel == "file" and not stored.is_live else "older"
    may_be_sent_again = is_tie and not change.is_inherited and (stored.is_inherited or follows_its_row)
    return "unclear" if may_be_sent_again else "newer"


def reveals(before: Mapping[str, Any], after: Mapping[str, Any]) -> bool:
    """Whether a reason that hides or restricts a document, now or later, is lifted or shortened."""
    now, remaining = time.time(), list(access_intervals(after))
    return any(
        not any(new.label == old.label and new.start <= max(old.start, now) and new.end >= old.end for new in remaining)
        for old in access_intervals(before)
        if old.end > now
    )


def guards_in(meta: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields that decide who sees a document, if they keep anyone from it."""
    return {name: value for name, value in meta.items() if _is_guard(name)} if reveals(meta, {}) else {}


def apply_row(entry: Entry, row: Record, age: Age, channel: Channel) -> Entry | None:
    """Replace the document with a whole row. The corrections that are not older than the row stay."""
    history = entry.history
    order = compare(age, channel, history.age, follows_its_row=history.deleted)
    if order == "older" and history.synced and not entry.document and compare(age, "file", history.age) != "older":
        # Like an export, a backup undoes a sync even if the row has changed since.
        order = "unclear"
    if order == "older" or (order == "unclear" and history.deleted):
        return None

    def outlasts_the_row(name: str, correction: Correction) -> bool:
        against = compare(age, channel, correction.age, follows_its_row=True)
        return against == "older" or (against == "unclear" and not _only_reveals(row, {name: correction}))

    kept = {name: correction for name, correction in history.corrections.items() if outlasts_the_row(name, correction)}
    document = _corrected(row, kept)
    if order == "unclear" and reveals(entry.meta, document.meta):
        return None
    replaced = history.but(synced=None) if age.has_own_revision else history
    remembered = History(age=age.after(replaced.ages_but(kept)), corrections=kept, clock=history.clock)
    return Entry(entry.id, document, remembered)


def apply_correction(entry: Entry, fields: Mapping[str, Any], age: Age, channel: Channel) -> Entry | None:
    """Change some fields. With no document they are remembered, and make one only if they hold a text or a title."""
    history = entry.history
    order = compare(age, channel, history.age, follows_its_row=history.deleted)
    if order == "older" or (order == "unclear" and history.deleted):
        return None
    if history.synced and not entry.document and not _may_undo(history.synced, age, channel):
        fields = {name: value for name, value in fields.items() if _is_guard(name)}
    remembered = age.after([history.age] if age.has_own_revision else history.ages)
    corrections = {name: Correction(age=remembered, value=value) for name, value in fields.items()}
    return _apply_fields(entry, corrections, age, channel, order)


def apply_deletion(entry: Entry, age: Age, channel: Channel) -> Entry | None:
    """Delete the document. The corrections that are newer stay."""
    history = entry.history

    def is_outranked_by(stored: Age) -> bool:
        is_tie = _have_revisions(age, stored) and age.revision == stored.revision
        return not is_tie and compare(age, channel, stored) == "older"

    kept = {name: correction for name, correction in history.corrections.items() if is_outranked_by(correction.age)}
    # A later text may have brought the article back. Only revisions tell for sure that the rest of it should go.
    rewritten = kept.get(TEXT if entry.has_own_text else "title")
    if is_outranked_by(history.age) or (rewritten and not _have_revisions(age, rewritten.age)):
        return None

    deletion = History(
        age=age.after([history.age] if age.has_own_revision else history.ages_but(kept)),
        deleted=True,
        corrections=kept,
        clock=history.clock,
        guards=guards_in(entry.meta),
        had_text=entry.has_own_text or history.had_text,
    )
    return _made_of_corrections(Entry(entry.id, None, deletion), kept)


def apply_removal(entry: Entry, age: Age, marks: Mapping[str, Any]) -> Entry:
    """Remove a document that an export lacks. Its row can bring it back, and what guarded it is remembered for that.

    :param marks: What the export says against the document, if it does more than lack it. That is as new as ``age``.
    """
    history = entry.history
    row = history.age if history.deleted else history.age.but(is_live=False)
    if marks:
        row = row.but(made=max(row.made, age.made), arrived=age.arrived)
    removal = history.but(
        age=row,
        synced=age.after(history.ages).but(made=0),
        corrections={name: correction for name, correction in history.corrections.items() if _is_guard(name)},
        guards=guards_in({**entry.meta, **marks}),
    )
    return Entry(entry.id, None, removal)


def apply_backup(entry: Entry, row: Record | None, backup: History) -> Entry | None:
    """Apply each change that a backup remembers, at the age that it had."""
    if not entry.document and entry.history == History():
        return Entry(entry.id, row, backup)

    restored = _apply_backups_row(entry, row, backup)
    has_its_row = restored is not None
    for name, correction in backup.corrections.items():
        if has_its_row:
            changed = _apply_fields(restored or entry, {name: correction}, correction.age, "backup", "newer")
        else:
            changed = apply_correction(restored or entry, {name: correction.value}, correction.age, "backup")
        restored = changed or restored
    return restored


def _apply_backups_row(entry: Entry, row: Record | None, backup: History) -> Entry | None:
    """Apply what lies under a backup's corrections: a whole row, a deletion, or a removal."""
    if backup.synced and all(backup.synced.arrived > age.arrived for age in entry.history.ages):
        removed = apply_removal(entry, backup.synced, {}).history
        history = backup.but(age=backup.age.after([removed.age]), corrections=_newer_than_row(removed, backup))
        return Entry(entry.id, None, history)
    if backup.deleted:
        deleted = apply_deletion(entry, backup.age, "backup")
        if deleted and not deleted.document and backup.age.arrived > entry.history.age.arrived:
            return deleted._replace(history=deleted.history.but(guards=backup.guards, had_text=backup.had_text))
        return deleted
    return apply_row(entry, row, backup.age, "backup") if row and not backup.synced else None


def _newer_than_row(history: History, backup: History) -> dict[str, Correction]:
    """Return the corrections that a backup's row does not replace."""
    corrections = history.corrections.items()
    return {
        name: correction for name, correction in corrections if compare(backup.age, "backup", correction.age) != "newer"
    }


def _apply_fields(
    entry: Entry, corrections: Mapping[str, Correction], age: Age, channel: Channel, order: Order
) -> Entry | None:
    """Apply each correction that no newer one to its field outranks.

    :param order: How the corrections compare with the stored row.
    """
    standing, taken = dict(entry.history.corrections), dict[str, Correction]()
    current = Record(id=entry.id, content="", meta=dict(entry.meta))
    for name, correction in corrections.items():
        fields = [name, *implied_by_correction(current.meta, name, correction.value)]
        rivals = {
            other: earlier.age
            for other, earlier in entry.history.corrections.items()
            if other in standing and other not in taken and any(_is_same_field(field, other) for field in fields)
        }
        orders = {order, *(compare(age, channel, rival) for rival in rivals.values())}
        changed = _corrected(current, {name: correction})
        if "older" in orders or ("unclear" in orders and reveals(current.meta, changed.meta)):
            continue
        for other in rivals:
            del standing[other]
        standing[name] = taken[name] = correction.but(age=correction.age.after(rivals.values()))
        current = changed
    if corrections and not taken:
        return None
    history = entry.history.but(corrections=standing)
    if entry.document:
        return Entry(entry.id, _corrected(entry.document, taken), history)
    return _made_of_corrections(Entry(entry.id, None, history), taken)


def _made_of_corrections(entry: Entry, new: Mapping[str, Correction]) -> Entry:
    """Give an id with no document one, if the new corrections hold a text or a title. It inherits the guards."""
    history = entry.history
    if TEXT not in new:
        if "title" not in new:
            return entry
        # A headline does not ask for a deleted article back, unless revisions put it after the deletion.
        if history.had_text and not _have_revisions(history.age, new["title"].age):
            return entry
    blank = Record(id=entry.id, content="", meta=history.guards)
    return entry._replace(document=_corrected(blank, history.corrections))


def _corrected(document: Record, corrections: Mapping[str, Correction]) -> Record:
    content, meta = document.content, dict(document.meta)
    for name, correction in corrections.items():
        if name == TEXT:
            content = correction.value
        elif name == "date" and correction.value is None:
            meta.pop(name, None)
        else:
            meta |= implied_by_correction(meta, name, correction.value)
            # A filter knows the field by its stored spelling.
            spellings = [field for field in meta if bare_name(field) == bare_name(name)]
            meta |= dict.fromkeys([name] if name in meta or not spellings else spellings, correction.value)
    return Record(id=document.id, content=content, meta=meta)


def _only_reveals(row: Record, corrections: Mapping[str, Correction]) -> bool:
    corrected = _corrected(row, corrections).meta
    return reveals(row.meta, corrected) and not reveals(corrected, row.meta)


def _have_revisions(*ages: Age) -> bool:
    return all(age.has_own_revision for age in ages)


def _may_undo(synced: Age, correction: Age, channel: Channel) -> bool:
    """Whether a correction may bring back what a sync removed. A line that is sent again, or restored, may not."""
    if channel == "backup":
        return correction.arrived > synced.arrived
    return channel == "file" or compare(correction, channel, synced) == "newer"


def _is_guard(name: str) -> bool:
    return bare_name(str(name)) in GUARD_FIELDS


def _is_same_field(one: str, other: str) -> bool:
    return one == other or (TEXT not in (one, other) and bare_name(one) == bare_name(other))
