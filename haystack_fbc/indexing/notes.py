"""Notes: the revision history that an index stores for each id whose rows had revisions."""

from collections.abc import Mapping
from typing import Any

from haystack_fbc.files.changes import revision_of
from haystack_fbc.files.history import History
from haystack_fbc.files.options import ReadOptions
from haystack_fbc.hashing import fingerprint
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY

Note = dict[str, Any]


def note_of(history: History, document: Record | None) -> Note | None:
    """Return the note to store: the history, and a fingerprint of the document that results from it."""
    if history.latest is None:
        return None
    return history.model_dump(mode="json", exclude_defaults=True) | ({"of": _identity(document)} if document else {})


def history_in(note: Mapping[str, Any] | None, document: Record | None, options: ReadOptions) -> History:
    """Return an id's history.

    Haystack's own methods write and delete without updating the note, which makes it stale.
    """
    fields = dict(note or {})
    identity = fields.pop("of", None)
    if document is None:
        return History(**fields).closed() if identity else History(**fields)
    if note and identity == _identity(document):
        return History(**fields)
    revision = revision_of(document.meta, f"The stored {document.id!r}", options, is_strict=False)
    return History(revised=revision.value, clock=revision.clock) if revision else History()


def _identity(document: Record) -> str:
    return fingerprint(document.content, {name: value for name, value in document.meta.items() if name != DIGEST_KEY})
