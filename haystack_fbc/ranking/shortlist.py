"""A query's candidates, with what their archive knows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from haystack_fbc.models.term_counts import TermCounts
from haystack_fbc.record import Record
from haystack_fbc.support.recent import Recent

ARCHIVE_KEY = "fbc_archive"
SIGNALS_KEY = "fbc_signals"
"""Where a ranker that is not the last leaves what it worked out on the wider list."""
HANDED_ON = (ARCHIVE_KEY, SIGNALS_KEY)

_ARCHIVES_KEPT = 8
_COUNTS: Recent[str, TermCounts] = Recent(_ARCHIVES_KEPT)


@dataclass(frozen=True)
class Shortlist:
    documents: Sequence[Record]
    counts: TermCounts | None = None
    boilerplate: frozenset[str] = frozenset()
    pinned: Sequence[str] = ()
    """The ids that editors have pinned to the query, in their order."""
    is_judged: bool = False
    """Whether the list's boilerplate has been sought. A later ranker sees a shorter list, and would find less."""

    def carried(self) -> list[Record]:
        """Return the documents with the rest in their ``meta``, as plain data. Components hand on only documents."""
        note: dict[str, Any] = {"pinned": list(self.pinned), "is_judged": self.is_judged}
        note["boilerplate"] = "\n".join(sorted(self.boilerplate))
        first = note
        if self.counts:
            # The counts are long. Only the first document has them, and the others name them.
            _COUNTS.put(self.counts.identity, self.counts)
            note["counts_id"] = self.counts.identity
            first = note | {"counts": self.counts.text}
        return [
            replace(each, meta=each.meta | {ARCHIVE_KEY: note if place else first})
            for place, each in enumerate(self.documents)
        ]

    @classmethod
    def carried_by(cls, documents: Sequence[Record]) -> Self:
        notes = [note for each in documents if isinstance(note := each.meta.get(ARCHIVE_KEY), dict)]
        if not notes:
            return cls(documents)
        note = next((each for each in notes if "counts" in each), notes[0])
        if (counts := _COUNTS.get(note.get("counts_id", ""))) is None and "counts" in note:
            _COUNTS.put(note["counts_id"], counts := TermCounts.from_text(note["counts"]))
        boilerplate = frozenset(filter(None, note["boilerplate"].split("\n")))
        return cls(documents, counts, boilerplate, note["pinned"], note["is_judged"])
