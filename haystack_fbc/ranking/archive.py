"""What is known of the archive behind a list, which one stage hands to the next in its documents' ``meta``."""

from collections.abc import Iterable, Sequence
from typing import Self

from haystack_fbc.models.term_counts import TermCounts
from haystack_fbc.record import Record

ARCHIVE_KEY = "fbc_archive"


class Archive(str):
    """It is text to whatever stores or prints a document, and copying it costs nothing."""

    counts: TermCounts | None
    boilerplate: frozenset[str]
    pinned: Sequence[str]
    """The ids that editors have pinned to the query, in their order."""
    is_judged: bool
    """Whether the list's boilerplate has been sought. A later ranker sees a shorter list, and would find less."""

    def __new__(
        cls,
        counts: TermCounts | None = None,
        boilerplate: frozenset[str] = frozenset(),
        pinned: Sequence[str] = (),
        *,
        is_judged: bool = False,
    ) -> Self:
        archive = super().__new__(cls, f"the terms of {counts.documents if counts else 0} documents")
        archive.counts, archive.boilerplate, archive.is_judged = counts, boilerplate, is_judged
        archive.pinned = pinned
        return archive

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def archive_behind(documents: Iterable[Record]) -> Archive:
    found = (document.meta.get(ARCHIVE_KEY) for document in documents)
    return next((each for each in found if isinstance(each, Archive)), Archive())
