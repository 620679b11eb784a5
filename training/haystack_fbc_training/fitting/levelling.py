"""Setting the level of each list's scores, with data sets that may not change the order within a list."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from haystack_fbc.models.config import LinearWeights, Scoring
from haystack_fbc.ranking.scoring import rank_stage
from haystack_fbc.ranking.signals import LEVEL_SIGNALS
from haystack_fbc_training.data.lists import CandidateList
from haystack_fbc_training.fitting.stages import with_each_case


def levelled(scoring: Scoring, lists: Sequence[CandidateList]) -> Scoring:
    """Return ``scoring`` with the level signals' weights fitted again, on lists as its last stage reads them.

    Every stage and case gets the same change, so no candidate overtakes another.
    """
    names = [each.name for each in LEVEL_SIGNALS if each.name in scoring.centres]
    logits, signs, features = [], [], []
    for each in lists:
        ranking = rank_stage(scoring, list(scoring.stages)[-1], each.values, np.arange(len(each.labels)))
        levels = np.array([each.values[name][ranking.places] - scoring.centres[name] for name in names]).T
        if not np.isnan(levels).any():
            logits.append(ranking.logits)
            signs.append(np.where(each.labels[ranking.places], 1, -1))
            features.append(levels)
    if not names or not logits:
        return scoring
    logit, sign, feature = map(np.concatenate, (logits, signs, features))
    # The bias that is fitted here is dropped, so that an ordinary list keeps its level.
    _, *added = minimize(
        lambda w: np.logaddexp(0, -sign * (logit + w[0] + feature @ w[1:])).mean(), np.zeros(1 + len(names))
    ).x
    changes = dict(zip(names, map(float, added), strict=True))

    def changed(linear: LinearWeights) -> LinearWeights:
        weights = {name: round(weight + changes.get(name, 0), 5) for name, weight in linear.weights.items()}
        return LinearWeights(bias=linear.bias, weights=weights)

    return with_each_case(scoring, changed)
