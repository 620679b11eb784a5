"""Telling which articles of a running story report one event, and whether one comes before another."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.idf import Idf
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.copies import is_copy, is_of_one_template
from haystack_fbc.ranking.finds import SAME_EVENT, scoring_in
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.scoring import Ranking, rank_stage
from haystack_fbc.ranking.signals import Values

When = Literal["earlier", "same event", "later"]
TEMPLATE = "template"
"""In the evidence, what was taken from a candidate that shares only a template with the query."""

_SAME_EVENT_LOGIT = -1.0
# However alike it is, a later report is a follow-up. Only a copy may come later, and it is not looked for far.
_LONGEST_EVENT_DAYS, _LATEST_COPY_DAYS = 2, 14
_TEMPLATE_LOGIT = -3.0


def is_same_event(checkpoint: Checkpoint, given: Comparison, logits: Values, places: np.ndarray) -> np.ndarray:
    """Whether each candidate at ``places`` reports the query's event, by the last stage that has read it.

    Each pair is judged alone, so the answer does not depend on how much was written about the event.

    :param logits: It holds those that the networks have given, by name.
    """
    same, cosines = np.zeros(len(places), bool), given.words[0, 1:]
    own, profiles = given.query.profile, [given.candidates[place].profile for place in places]
    near = [
        at
        for at, place in enumerate(places)
        if not given.days_apart[place] > _LONGEST_EVENT_DAYS or is_copy(own, profiles[at], cosines[place])
        if not is_of_one_template(own, profiles[at], cosines[place])
    ]
    if not near or not (scoring := scoring_in(checkpoint.config, SAME_EVENT)):
        return same
    pairs = Comparison(given.query, [given.candidates[place] for place in places[near]], given.idf, as_list=False)
    values = SAME_EVENT.measure(pairs, scoring.signal_names(in_list=False))
    stages: list[Stage] = [
        stage for stage in checkpoint.networks if stage in logits and stage in scoring.stages(values)
    ]
    values |= {name: logits[name][places[near]] for stage in stages for name in checkpoint.config.logit_names(stage)}
    for stage in ("signals", *stages):
        read = np.arange(len(near)) if stage == "signals" else np.flatnonzero(~np.isnan(values[stage]))
        ranking = rank_stage(scoring, stage, values, read)
        same[np.array(near)[ranking.places]] = ranking.logits >= _SAME_EVENT_LOGIT
    return same


def below_other_events(ranking: Ranking, given: Comparison) -> Ranking:
    """Lower the candidates that share only a template with the query. Every signal takes them for one event."""
    fall = np.full(len(ranking.places), np.nan)
    for at in np.flatnonzero(ranking.logits > _TEMPLATE_LOGIT):
        place = ranking.places[at]
        if is_of_one_template(given.query.profile, given.candidates[place].profile, given.words[0, place + 1]):
            fall[at] = _TEMPLATE_LOGIT - ranking.logits[at]
    lowered = Ranking(ranking.places, ranking.logits + np.nan_to_num(fall), ranking.contributions | {TEMPLATE: fall})
    return lowered.only(np.argsort(-lowered.logits, kind="stable"))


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
    return is_same_event(checkpoint, Comparison(leader, others, idf, as_list=False), {}, np.arange(len(others)))
