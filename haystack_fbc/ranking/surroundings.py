"""The rest of the draft that a passage belongs to, which its query carries in ``meta``."""

from collections.abc import Sequence

from haystack_fbc.record import Record

SURROUNDINGS_KEY = "fbc_surroundings"


class Surroundings(tuple[Record, ...]):
    """The draft's title with its first paragraph, and then its other passages. All are prepared as queries."""


def surroundings_of(query: Record) -> Sequence[Record]:
    found = query.meta.get(SURROUNDINGS_KEY)
    return found if isinstance(found, Surroundings) else ()
