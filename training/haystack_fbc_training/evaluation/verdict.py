"""Comparing two models on the same queries, and saying which to use."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc_training.console import Deadline
from haystack_fbc_training.data.mined import Mined
from haystack_fbc_training.evaluation.evaluate import TFIDF, Result, evaluate
from haystack_fbc_training.evaluation.metrics import THRESHOLD, Bootstrap, Estimate

_CHANCE_AUC, _WEAK_AUC = 0.5, 0.6


class Contest(NamedTuple):
    """Two models on the same queries of one set. A query's merit is its nDCG@10, and a pair's whether it is right."""

    set_name: str
    of_pairs: bool
    stories: Sequence[int]
    merits: np.ndarray
    rival_merits: np.ndarray
    scores: np.ndarray = np.zeros(0)
    """The first model's, for each query's best candidates, as are ``labels``."""
    labels: np.ndarray = np.zeros(0, bool)

    @classmethod
    def of(cls, result: Result, rival: Result | None) -> "Contest":
        """With no ``rival``, it is TF-IDF."""
        merits = rival.merits if rival else result.tfidf_merits
        stories = [query.story for query in result.queries]
        return cls(result.name, not result.ranking, stories, result.merits, merits, result.scores, result.labels)


def contest(
    checkpoint: Checkpoint, rival: Checkpoint | None, mined: Mined, runtime: Runtime, cache: Path, deadline: Deadline
) -> Contest:
    """Ask both checkpoints for as many dev queries as the time allows. Each searches only if its tower is new."""

    def asked(model: Checkpoint, data: Mined, until: Deadline) -> Result:
        searches = data.tower != model.tower.identity
        return evaluate(model, data, "dev", runtime, search=searches, all_cases=False, cache=cache, deadline=until)[0]

    result = asked(checkpoint, mined, deadline)
    return Contest.of(result, asked(rival, replace(mined, queries=list(result.queries)), Deadline()) if rival else None)


@dataclass(frozen=True)
class Verdict:
    model: str
    rival: str | None
    """The other checkpoint. Without one, the model is compared with TF-IDF."""
    split: str
    contests: Sequence[Contest]
    """Those of one set are taken together, and each set counts the same."""

    @property
    def figures(self) -> tuple[Estimate, Estimate]:
        """The model's mean merit, and its rival's, on the same resamples."""
        by_set = defaultdict(list)
        for own in self.contests:
            by_set[own.set_name].append(own)
        estimates = []
        for contests in by_set.values():
            bootstrap = Bootstrap([story for own in contests for story in own.stories])
            merits = np.concatenate([(own.merits, own.rival_merits) for own in contests], axis=1)
            estimates.append([bootstrap.mean(row) for row in merits])
        first, second = map(Estimate.mean, zip(*estimates, strict=True))
        return first, second

    @property
    def is_useless(self) -> bool:
        """Whether its scores do no better than chance, or so little that they never change an answer."""
        scores = np.concatenate([own.scores for own in self.contests])
        labels = np.concatenate([own.labels for own in self.contests])
        if labels.all() or not labels.any():
            return False
        auc, is_one_sided = roc_auc_score(labels, scores), len(set(scores >= THRESHOLD)) == 1
        return auc <= _CHANCE_AUC or (is_one_sided and (auc < _WEAK_AUC or all(own.of_pairs for own in self.contests)))

    @property
    def is_better(self) -> bool:
        own, rival = self.figures
        return (own - rival).interval[0] > 0 and not self.is_useless

    def as_json(self) -> dict[str, Any]:
        own, rival = self.figures
        return {"model": self.rival or TFIDF, "difference": (own - rival).as_json(), "verdict": str(self)}

    def __str__(self) -> str:
        (own, rival), name = self.figures, self.rival or TFIDF
        kinds = {contest.of_pairs for contest in self.contests}
        measure = " or ".join("accuracy" if of_pairs else "nDCG@10" for of_pairs in sorted(kinds))
        count, unit = sum(len(contest.merits) for contest in self.contests), "pairs" if all(kinds) else "queries"
        if self.is_useless:
            advice = f"{self.model} is no use, since its scores do not tell related documents from others."
        elif self.is_better:
            advice = f"{self.model} is better, so use it."
        elif (own - rival).interval[1] < 0:
            advice = f"{self.model} is worse, so " + (f"keep {name}." if self.rival else "do not use it.")
        else:
            advice = (
                "That may be chance, so " + (f"keep {name}, or " if self.rival else "") + "label more and try again."
            )
        return (
            f"On {count:,} {self.split} {unit}, {measure} is {own.value:.1f} with {self.model} "
            f"and {rival.value:.1f} with {name}. The difference, with its 95% interval, is {own - rival:+}. {advice}"
        )
