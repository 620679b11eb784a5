"""Deciding what ``--sync`` deletes, so that a cut or a stale export costs nothing."""

from typing import NamedTuple

from haystack_fbc.errors import InputError
from haystack_fbc.readers.exports import Export
from haystack_fbc.stores.changes.notes import FED
from haystack_fbc.stores.interface import Index

_ALWAYS_ALLOWED = 10
_ALLOWED_SHARE = 0.1


class Missing(NamedTuple):
    """The stored ids that an export lacks."""

    gone: list[str]
    newer: list[str]
    """A feed or the service stored these too late for the export to hold them."""
    stored: int

    def check(self, most_deleted: int | None) -> None:
        most = max(_ALWAYS_ALLOWED, self.stored * _ALLOWED_SHARE) if most_deleted is None else most_deleted
        if len(self.gone) > most:
            raise InputError(
                f"--sync would delete {len(self.gone):,} of {self.stored:,} documents, so nothing was changed. "
                f"If the export is whole, add --most-deleted {len(self.gone)}."
            )


def missing_from(export: Export, index: Index) -> Missing:
    stored = index.ids()
    absent = [id_ for id_ in stored if id_ not in export.ids]
    made = export.made
    newer = {id_ for id_, note in (index.notes(absent) if absent else {}).items() if note.get(FED, 0) > made}
    return Missing([id_ for id_ in absent if id_ not in newer], sorted(newer), len(stored))
