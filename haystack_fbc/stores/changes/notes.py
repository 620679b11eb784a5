"""Notes: what an index remembers of an id's changes, so that an older row cannot undo them."""

from collections.abc import Mapping
from typing import Any

from haystack_fbc.readers.changes import revision_of
from haystack_fbc.readers.history import History
from haystack_fbc.readers.options import USUAL, ReadOptions
from haystack_fbc.record import Record
from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.text.digest import DIGEST_KEY

Note = dict[str, Any]
FED = "fed"
"""The key of the time at which a feed or the service stored or deleted the document, unless a file has since."""


def note_of(history: History, document: Record | None, fed: float | None = None) -> Note | None:
    """Return the note to store: the history, and a fingerprint of the document that results from it."""
    live = {FED: fed} if fed else {}
    if history.latest is None:
        return live or None
    identity = {"of": _identity(document)} if document else {}
    return history.model_dump(mode="json", exclude_defaults=True) | identity | live


def history_in(note: Mapping[str, Any] | None, document: Record | None, options: ReadOptions) -> History:
    """Return an id's history.

    Haystack's own methods write and delete without updating the note, which makes it stale.
    """
    fields = {name: value for name, value in (note or {}).items() if name != FED}
    identity = fields.pop("of", None)
    if document is None:
        return History(**fields).closed() if identity else History(**fields)
    if identity and identity == _identity(document) and not _is_in_local_time(fields, document):
        return History(**fields)
    revision = revision_of(document.meta, f"The stored {document.id!r}", options, is_strict=False)
    return History(revised=revision.value, clock=revision.clock) if revision else History()


def _is_in_local_time(note: Note, document: Record) -> bool:
    """A stored note may hold WordPress's ``modified``, which cannot be compared with times in UTC."""
    if "modified_gmt" not in document.meta or note.get("corrections"):
        return False
    local = revision_of({"modified": document.meta.get("modified")}, document.id, USUAL, is_strict=False)
    return local is not None and local.value == note.get("revised")


def _identity(document: Record) -> str:
    return fingerprint(document.content, {name: value for name, value in document.meta.items() if name != DIGEST_KEY})
