"""Fitting the weights of a find's signals, which are the first stage of its scorer."""

from collections.abc import Mapping, Sequence

import numpy as np

from haystack_fbc.models.config import CheckpointConfig, Scorer, Stage, Weights
from haystack_fbc.ranking.finds import SAME_STORY, USUAL_FINDS, Find, scoring_in
from haystack_fbc.ranking.retired import ScoringByCase
from haystack_fbc.ranking.scoring import LinearScoring, is_level, is_list, rank_stage
from haystack_fbc_training.fitting.linear import Labelled, Table, calibrated, fit_order, fit_pairs, rounded

_NONE = Weights(bias=0, weights={})
# In a labelled set nearly every query has a partner. Calibration also sees each n-th list without its partners.
_WITHOUT_POSITIVES_EVERY = 2
_IN_A_BOX = 5
# Beside the writers' links, which weigh 1. They were chosen on dev, so that few out-of-domain queries get a result.
_OUT_OF_DOMAIN_WEIGHT, _OUTSIDE_WEIGHT = 4 / 3, 2 / 3


def scorer_of(config: CheckpointConfig, find: Find) -> Scorer:
    """Return how ``config`` scores ``find``, as far as that has been fitted."""
    scoring = scoring_in(config, find)
    return scoring.as_scorer() if isinstance(scoring, ScoringByCase) else config.scorers.get(find.scorer_name, Scorer())


def with_scorer(config: CheckpointConfig, find: Find, scorer: Scorer) -> CheckpointConfig:
    """The weights of an earlier format go, once they are replaced."""
    replaced: dict[str, object] = (
        {"same_story": None} if find is SAME_STORY else {"stages": {}} if find in USUAL_FINDS.values() else {}
    )
    return config.model_copy(update={"scorers": config.scorers | {find.scorer_name: scorer}} | replaced)


def without_signals(earlier: Scorer) -> Scorer:
    """Return a scorer with no signals. All candidates then tie, and reach the networks in the retriever's order."""
    return Scorer(reading=earlier.reading, alone={"signals": _NONE})


def without_networks(earlier: Scorer) -> Scorer:
    in_list, alone = ({"signals": case["signals"]} if case else {} for case in (earlier.in_list, earlier.alone))
    return earlier.model_copy(update={"in_list": in_list, "alone": alone, "expected": {}})


def fit_signals(
    find: Find, lists: Sequence[Labelled], earlier: Scorer, out_of_domain: Sequence[Labelled] = ()
) -> Scorer:
    """Fit the signals' weights, starting from the ``earlier`` ones. What ``lists`` do not teach stays as it was.

    :param out_of_domain: For a find with partial labels, the lists that other archives' articles get.
    """
    measured = {*find.signal_names(in_list=True), *find.signal_names(in_list=False)}
    neutral = {name: value for name in sorted(measured) if (value := neutral_of(lists, name)) is not None}
    neutral |= earlier.neutral
    fitted: dict[bool, dict[Stage, Weights]] = {}
    for in_list, before in ((True, earlier.in_list), (False, earlier.alone)):
        names = find.signal_names(in_list=in_list)
        own, others = (
            [source for source in some if is_list(source.values) == in_list] for some in (lists, out_of_domain)
        )
        prior = before.get("signals", _NONE)
        if not any(source.labels.any() for source in own):
            fitted[in_list] = {"signals": prior} if before else {}
        elif find.has_partial_labels:
            fitted[in_list] = {"signals": _fit_links(own, others, names, neutral, prior)}
        elif in_list:
            order = fit_order(Table(own, names, neutral), prior.weights)
            fitted[in_list] = {"signals": calibrated(add_lists_without_positives(own), order, neutral, prior)}
        else:
            fitted[in_list] = {"signals": fit_pairs(Table(own, names, neutral), prior)}
    used = {name for stages in fitted.values() for linear in stages.values() for name in linear.weights}
    neutral = {name: value for name, value in neutral.items() if name in used}
    return Scorer(reading=earlier.reading, neutral=neutral, in_list=fitted[True], alone=fitted[False])


def recalibrated(scorer: Scorer, lists: Sequence[Labelled]) -> Scorer:
    """Return the scorer with its lists in the same order, and scores that suit these."""
    earlier = scorer.in_list["signals"]
    own = add_lists_without_positives([source for source in lists if is_list(source.values)])
    weights = calibrated(own, earlier.weights, scorer.neutral, earlier)
    return scorer.model_copy(update={"in_list": {"signals": weights}, "expected": {}})


def add_lists_without_positives(lists: Sequence[Labelled]) -> list[Labelled]:
    mixed = (source for source in lists[::_WITHOUT_POSITIVES_EVERY] if source.labels.any() and not source.labels.all())
    return [*lists, *(_only(source, np.flatnonzero(~source.labels)) for source in mixed)]


def _fit_links(
    lists: Sequence[Labelled],
    out_of_domain: Sequence[Labelled],
    names: Sequence[str],
    neutral: Mapping[str, float],
    prior: Weights,
) -> Weights:
    """An unlinked article is often related too, so a score cannot be the probability of a link.

    It is the probability that a result is a writer's link, and neither what an out-of-domain query would get, nor
    what falls just outside a box. Without the last, a weak result would score as high as the best in its list.
    """
    order = fit_order(Table(lists, names, neutral), prior.weights)
    if not out_of_domain and prior.weights:
        # One archive has no out-of-domain queries. On average, its links keep the scores of the earlier weights.
        kept = order | {name: weight for name, weight in prior.weights.items() if is_level(name)}
        new, old = (
            _mean_of_links(lists, Weights(bias=0, weights=weights), neutral) for weights in (kept, prior.weights)
        )
        return rounded(prior.bias + old - new, kept)
    if not out_of_domain:
        return calibrated(lists, order, neutral, prior)

    def sample_weights(table: Table, ranks: np.ndarray) -> np.ndarray:
        is_out_of_domain = np.repeat(np.arange(len(table.lengths)) >= len(lists), table.lengths)
        shares = np.repeat(table.shares, table.lengths)
        links, others = shares * table.labels * (ranks < _IN_A_BOX), shares * is_out_of_domain * (ranks == 0)
        outside = shares * ~is_out_of_domain * (1 - table.labels) * (ranks // _IN_A_BOX == 1)
        groups = (1, links), (_OUT_OF_DOMAIN_WEIGHT, others), (_OUTSIDE_WEIGHT, outside)
        return np.sum([weight * group / group.sum() for weight, group in groups if group.any()], axis=0)

    return calibrated([*lists, *out_of_domain], order, neutral, prior, sample_weights)


def _mean_of_links(lists: Sequence[Labelled], weights: Weights, neutral: Mapping[str, float]) -> float:
    scoring = LinearScoring(Scorer(neutral=dict(neutral), in_list={"signals": weights}))
    ranked = (rank_stage(scoring, "signals", source.values, np.flatnonzero(source.labels)) for source in lists)
    return float(np.concatenate([ranking.logits for ranking in ranked]).mean())


def _only(source: Labelled, positions: np.ndarray) -> Labelled:
    values = {name: column[positions] for name, column in source.values.items()}
    return Labelled(source.collection, values, source.labels[positions])


def neutral_of(lists: Sequence[Labelled], name: str) -> float | None:
    """Return a signal's mean. One that only marks a case has none, and counts in full."""
    values = np.concatenate([np.zeros(0), *(source.values[name] for source in lists if name in source.values)])
    known = values[~np.isnan(values)]
    return None if (known == 1).all() else round(float(known.mean()), 4)
