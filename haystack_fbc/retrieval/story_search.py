"""Adding candidates for a running story: the best ones from before and after the days that fill the list."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date

from haystack_fbc.retrieval.hybrid_search import Scores, best_first
from haystack_fbc.stores.filters import Filters, all_of

# The edges of the periods on each side of the query, in days from it.
_EDGES = (3, 14, 45, 120)
_FROM_A_PERIOD = 10
_CROWDED_DAYS, _CROWDED_SHARE = 30, 0.4


def with_other_periods(
    found: Scores, days: Sequence[int], own_day: int, date_field: str, search: Callable[[int, Filters], Scores]
) -> Scores:
    """Return ``found``, with its worst replaced by the best of each period that it has too few from.

    A big story's latest weeks fill any list, so its start is reached only by searching the earlier periods apart.

    :param days: The dates of those found, as ordinals.
    :param search: Returns so many of the best documents that pass a filter.
    """
    if sum(abs(day - own_day) <= _CROWDED_DAYS for day in days) < _CROWDED_SHARE * len(found):
        return found
    lowest = min(found.values())
    wanted: Scores = {}
    for first, end in _periods(own_day):
        if sum(first <= day < end for day in days) < _FROM_A_PERIOD:
            within = all_of(bound(date_field, ">=", first), bound(date_field, "<", end))
            wanted |= {id_: found.get(id_, lowest) for id_ in search(_FROM_A_PERIOD, within)}
    kept = [id_ for id_ in found if id_ not in wanted][: max(len(found) - len(wanted), len(found) // 2)]
    return best_first({id_: found[id_] for id_ in kept} | wanted)


def _periods(own_day: int) -> Iterator[tuple[int, int]]:
    """Yield each period's first day and the day after its last."""
    last = date.max.toordinal()
    for near, far in zip(_EDGES, (*_EDGES[1:], last), strict=True):
        for first, end in ((own_day - far, own_day - near), (own_day + near + 1, own_day + far + 1)):
            if max(first, 1) < min(end, last):
                yield first, end


def bound(field: str, operator: str, day: int) -> Filters:
    if not 1 <= day <= date.max.toordinal():
        return None
    return {"field": f"meta.{field}", "operator": operator, "value": date.fromordinal(day).isoformat()}
