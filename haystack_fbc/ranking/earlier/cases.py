"""Scoring with one set of weights for each case of what is known about a pair."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import get_args

import numpy as np

from haystack_fbc.models.config import CaseScoring, Readings, Scorer, Stage, Weights
from haystack_fbc.ranking.catalogue import SIGNALS
from haystack_fbc.ranking.signals import Knowledge, Values

# The order gives each its bit in a case's number, and its place in the case's name.
_KNOWLEDGE: tuple[Knowledge, ...] = get_args(Knowledge)


@dataclass(frozen=True)
class ScoringByCase:
    stored: CaseScoring

    @property
    def reading(self) -> Readings:
        return self.stored.reading

    @property
    def usual_meaning(self) -> float:
        return self.stored.centres.get("meaning", 0)

    def signal_names(self, *, in_list: bool) -> Collection[str]:
        weighed = {name for case in self.stored.stages["signals"].values() for name in case.weights}
        return [name for name in SIGNALS if name in weighed]

    def stages(self, values: Values) -> Collection[Stage]:
        return self.stored.stages

    def completed(self, values: Values) -> Values:
        return values

    def parts(self, stage: Stage, values: Values, places: np.ndarray) -> Values:
        cases = self._cases(values)[places]
        parts = {name: np.full(len(places), np.nan) for name in ("baseline", *values)}
        for case in np.unique(cases):
            linear, chosen = self._weights(stage, int(case)), cases == case
            parts["baseline"][chosen] = linear.bias + self.stored.logit_shift
            for name in linear.weights.keys() & values.keys():
                parts[name][chosen] = linear.weights[name] * (values[name][places[chosen]] - self.stored.centres[name])
        return parts

    def as_scorer(self) -> Scorer:
        """Return the signals' weights for the fullest cases, for training to start from."""
        everything = 2 ** len(_KNOWLEDGE) - 1 - _bit("languages")
        in_list, alone = (self._weights("signals", case) for case in (everything, everything - _bit("list")))
        return Scorer(
            reading=self.reading, neutral=self.stored.centres, in_list={"signals": in_list}, alone={"signals": alone}
        )

    def _cases(self, values: Values) -> np.ndarray:
        cases = np.zeros(len(values["words"]), int)
        for name in values.keys() & set(self.signal_names(in_list=True)):
            cases |= ~np.isnan(values[name]) * sum(map(_bit, SIGNALS[name].needs))
        return cases

    def _weights(self, stage: Stage, case: int) -> Weights:
        """A case that training never met uses the fullest one that it did meet and that needs nothing more."""
        fitted = self.stored.stages[stage]
        usable = [known for known in range(case + 1) if known & ~case == 0 and _name(known) in fitted]
        return fitted[_name(max(usable, key=int.bit_count))]


def _bit(knowledge: Knowledge) -> int:
    return 1 << _KNOWLEDGE.index(knowledge)


def _name(case: int) -> str:
    return "+".join(["text", *(name for name in _KNOWLEDGE if case & _bit(name))])
