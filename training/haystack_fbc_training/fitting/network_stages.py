"""Weighing each network against the stage before it, on lists that it did not train on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from haystack_fbc.models.config import Reading, Scorer, Stage, Weights
from haystack_fbc.ranking.scoring import LinearScoring, is_list, rank_stage, to_read
from haystack_fbc_training.data.lists import CandidateList
from haystack_fbc_training.evaluation.metrics import ndcg_at_10
from haystack_fbc_training.fitting.linear import Labelled, Table, calibrated, fit_order, fit_pairs, rounded
from haystack_fbc_training.fitting.stages import add_lists_without_positives, neutral_of
from haystack_fbc_training.logit_cache import LogitCache

# The weights are fitted on more candidates than a ranker may read, so that they also see poor ones.
# Candidates that the stage before firmly rejects are left out: they teach nothing, and would take most of the time.
_FITTED_ON = {
    "light": Reading(depth=30, most=30, least=3, min_score=0.003),
    "fbc": Reading(depth=10, most=10, least=3, min_score=0.003),
}
_AS_BEFORE = Weights(bias=0, weights={"signals": 1})


class Added(NamedTuple):
    scorer: Scorer
    shortlists: list[CandidateList]
    """The lists as this stage reads them, for the next."""
    gain: float | None
    """What the stage adds to the nDCG@10 of the lists, with each set counting the same."""


def add_network(
    scorer: Scorer, stage: Stage, lists: Sequence[CandidateList], cache: LogitCache, least_gain: float | None = None
) -> Added:
    """Add ``stage`` after the scorer's last.

    It weighs the signals' sum as a whole. Few queries are held out from the networks, too few for each signal.
    """
    scoring = LinearScoring(scorer)
    shortlists = [_shortlist(scoring, stage, each) for each in lists]
    found = cache.logits(shortlists)
    shortlists = [replace(each, values=each.values | logits) for each, logits in zip(shortlists, found, strict=True)]
    summed = [_with_sum(scoring, each) for each in shortlists]
    neutral = scorer.neutral | {name: neutral_of(summed, name) or 0 for name in found[0] if name not in scorer.neutral}
    changed: dict[str, object] = {"neutral": neutral}
    for case, stages in (("in_list", scorer.in_list), ("alone", scorer.alone)):
        is_only = not (scorer.in_list and scorer.alone)
        if stages and (own := [each for each in summed if is_only or is_list(each.values) == (case == "in_list")]):
            # A network's logits are named after it.
            names = [
                "signals",
                *(name for name in own[0].values if name.split("_")[0] in {*stages, stage} - {"signals"}),
            ]
            if lists[0].find.has_partial_labels:
                changed[case] = stages | {stage: _on_the_same_scale(own, names, neutral)}
            else:
                changed[case] = stages | {stage: _as_probability(own, names, neutral, in_list=case == "in_list")}
    added = scorer.model_copy(update=changed)
    gain = _gain(added, stage, shortlists) if stage in added.in_list else None
    if gain is not None and least_gain is not None and gain < least_gain:
        added = added.model_copy(update={"in_list": scorer.in_list})
    return Added(added, shortlists, gain)


def _shortlist(scoring: LinearScoring, stage: Stage, whole: CandidateList) -> CandidateList:
    whole = replace(whole, values=scoring.completed(whole.values))
    ranking = rank_stage(scoring, list(scoring.stages(whole.values))[-1], whole.values, np.arange(len(whole.labels)))
    return whole.select(to_read(_FITTED_ON[stage], ranking))


def _with_sum(scoring: LinearScoring, each: CandidateList) -> Labelled:
    ranking = rank_stage(scoring, "signals", each.values, np.arange(len(each.labels)))
    return Labelled(
        each.set_name, each.values | {"signals": ranking.logits[np.argsort(ranking.candidates)]}, each.labels
    )


def _as_probability(
    lists: Sequence[Labelled], names: Sequence[str], neutral: Mapping[str, float], *, in_list: bool
) -> Weights:
    if not in_list:
        return fit_pairs(Table(lists, names, neutral), _AS_BEFORE)
    order = fit_order(Table(lists, names, neutral), _AS_BEFORE.weights)
    return calibrated(add_lists_without_positives(lists), order, neutral, _AS_BEFORE)


def _on_the_same_scale(lists: Sequence[Labelled], names: Sequence[str], neutral: Mapping[str, float]) -> Weights:
    """A link's score is no probability of its label, so the signals keep the scale that they were given."""
    order = fit_order(Table(lists, names, neutral), _AS_BEFORE.weights)
    return rounded(0, {name: weight / max(order["signals"], 0.1) for name, weight in order.items()})


def _gain(scorer: Scorer, stage: Stage, shortlists: Sequence[CandidateList]) -> float | None:
    gains = defaultdict(list)
    for each in (each for each in shortlists if is_list(each.values) and each.partners):
        order = rank_stage(LinearScoring(scorer), stage, each.values, np.arange(len(each.labels))).candidates
        after, before = (ndcg_at_10(labels, each.partners) for labels in (each.labels[order], each.labels))
        gains[each.set_name].append(after - before)
    return 100 * float(np.mean([np.mean(each) for each in gains.values()])) if gains else None
