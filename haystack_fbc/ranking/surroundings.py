"""The rest of the draft that a passage belongs to, which its query carries in ``meta``."""

from collections.abc import Sequence
from dataclasses import dataclass

from haystack_fbc.record import Record

SURROUNDINGS_KEY = "fbc_surroundings"


@dataclass(frozen=True)
class Surroundings:
    """All are prepared as queries."""

    parts: Sequence[Record] = ()
    """The draft's title with its first paragraph, and then any of its other passages."""
    paragraph: Record | None = None
    """If the query is a sentence, the paragraph that holds it."""


def surroundings_of(query: Record) -> Surroundings:
    found = query.meta.get(SURROUNDINGS_KEY)
    return found if isinstance(found, Surroundings) else Surroundings()
