"""Telling which articles of a running story report one event, and whether one comes before another."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.comparison import COPY_SIMILARITY, Comparison
from haystack_fbc.ranking.finds import SAME_EVENT
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.scoring import forgetting, rank_stage
from haystack_fbc.ranking.signals import Values, date_signals

When = Literal["earlier", "same event", "later"]

_SAME_EVENT_LOGIT = -1.0
# However alike it is, a later report is a follow-up. Only a copy may come later, and it is not looked for far.
_LONGEST_EVENT_DAYS, _LATEST_COPY_DAYS = 2, 14


def is_same_event(checkpoint: Checkpoint, values: Values, places: np.ndarray) -> np.ndarray:
    """Whether each candidate at ``places`` reports the query's event, by the last stage that has read it.

    Each pair is judged alone, so the answer does not depend on how much was written about the event.
    """
    alone, logits = forgetting(values, "list"), np.zeros(len(values["words"]))
    stages: list[Stage] = ["signals", *(stage for stage in checkpoint.networks if stage in values)]
    for stage in stages:
        read = places if stage == "signals" else places[~np.isnan(values[stage][places])]
        ranking = rank_stage(checkpoint.config, stage, alone, read)
        logits[ranking.places] = ranking.logits
    is_apart = values["date_gap"] > date_signals(np.array(_LONGEST_EVENT_DAYS + 0.5))["date_gap"]
    is_copy = values["words"] ** 2 >= COPY_SIMILARITY
    return ((logits >= _SAME_EVENT_LOGIT) & (~is_apart | is_copy))[places]


def when(query: Item, candidate: Item, *, same_event: bool) -> When | None:
    if same_event:
        return "same event"
    if query.day is None or candidate.day is None or query.day == candidate.day:
        return None
    return "earlier" if candidate.day < query.day else "later"


def group_events(
    checkpoint: Checkpoint, items: Sequence[Item], idf: Idf, most: int | None = None
) -> Iterable[list[int]]:
    """Yield the places of each event's articles. The first one that is still free leads each event.

    :param most: Stop after this many events.
    """
    free, days = np.arange(len(items)), np.array([item.day for item in items], float)
    for _ in range(most or len(items)):
        if not len(free):
            return
        leader, others = free[0], free[1:]
        joins = ~(np.abs(days[others] - days[leader]) > _LATEST_COPY_DAYS)
        joins[joins] = _with_leader(checkpoint, items[leader], [items[at] for at in others[joins]], idf)
        yield [int(leader), *others[joins].tolist()]
        free = others[~joins]


def _with_leader(checkpoint: Checkpoint, leader: Item, others: Sequence[Item], idf: Idf) -> np.ndarray:
    if not others:
        return np.zeros(0, bool)
    values = SAME_EVENT.measure(Comparison(leader, others, idf, as_list=False))
    return is_same_event(checkpoint, values, np.arange(len(others)))
