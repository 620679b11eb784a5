"""Measures of a ranking and of a classifier, with bootstrap intervals. All are in percent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

DEPTH = 10
THRESHOLD = 0.5

_RESAMPLES = 1_000
_BINS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    resampled: np.ndarray
    """The value in each resample. Estimates on the same data share resamples, so their difference is paired."""

    @property
    def interval(self) -> tuple[float, float]:
        low, high = np.percentile(self.resampled, [2.5, 97.5]).tolist()
        return low, high

    @classmethod
    def mean(cls, estimates: Sequence["Estimate"]) -> "Estimate":
        value = np.mean([estimate.value for estimate in estimates])
        return cls(float(value), np.mean([estimate.resampled for estimate in estimates], axis=0))

    def as_json(self) -> dict[str, float]:
        return dict(zip(("value", "low", "high"), np.round([self.value, *self.interval], 2).tolist(), strict=True))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def __format__(self, sign: str) -> str:
        low, high = self.interval
        return f"{self.value:{sign}.1f} ({low:{sign}.1f} to {high:{sign}.1f})"


class Bootstrap:
    """Resamples whole stories, since the queries of one story are not independent."""

    def __init__(self, stories: Sequence[int] | np.ndarray) -> None:
        names, self._groups = np.unique(np.array(stories, np.uint64), return_inverse=True)
        random, count = np.random.default_rng(0), len(names)
        draws = [np.bincount(random.integers(count, size=count), minlength=count) for _ in range(_RESAMPLES)]
        self._weights = np.array([np.ones(count), *draws], np.float32)

    def mean(self, values: Sequence[float] | np.ndarray) -> Estimate:
        return self.ratio(np.asarray(values), np.ones(len(values)))

    def ratio(self, above: np.ndarray, below: np.ndarray) -> Estimate:
        return self.estimate([above, below], lambda sums: sums[0] / sums[1].clip(min=1e-9))

    def estimate(self, columns: Sequence[np.ndarray], formula: Callable[[np.ndarray], np.ndarray]) -> Estimate:
        """Return an estimate with its interval. ``formula`` gets each column's sum in each resample."""
        by_story = np.array([np.bincount(self._groups, column) for column in columns])
        values = 100 * formula(by_story @ self._weights.T)
        return Estimate(float(values[0]), values[1:])


def ndcg_at_10(labels: np.ndarray, partners: int) -> float:
    gains = 1 / np.log2(np.arange(DEPTH) + 2)
    return float(gains[: len(labels)] @ labels[:DEPTH] / gains[:partners].sum())


def average_precision(labels: np.ndarray, partners: int) -> float:
    """Return one query's average precision. A partner that was not found counts as zero."""
    return float((labels.cumsum() / np.arange(1, len(labels) + 1)) @ labels / partners)


def ranking_figures(
    ranked: Sequence[np.ndarray], partners: Sequence[int], handed_on: int, stories: Sequence[int]
) -> dict[str, Estimate]:
    """Return the ranking measures.

    :param ranked: The labels of each query's candidates, best first.
    """
    measures: dict[str, Callable[[np.ndarray, int], float]] = {
        "ndcg@10": ndcg_at_10,
        "p@1": lambda labels, _: float(labels[:1].sum()),
        "map": average_precision,
        "recall@10": lambda labels, count: labels[:DEPTH].sum() / count,
        "recall_handed_on": lambda labels, count: labels[:handed_on].sum() / count,
    }
    bootstrap = Bootstrap(stories)
    return {name: bootstrap.mean(list(map(measure, ranked, partners))) for name, measure in measures.items()}


def pair_figures(scores: np.ndarray, labels: np.ndarray, stories: Sequence[int] | np.ndarray) -> dict[str, Estimate]:
    """Accuracy and F1 are the light matcher's equations 16 and 17; Acc_pos and Acc_neg are FBC's table 7."""
    bootstrap, said = Bootstrap(stories), scores >= THRESHOLD
    bins = np.minimum(scores * _BINS, _BINS - 1).astype(int)
    gaps = [(scores - labels) * (bins == bin_) for bin_ in range(_BINS)]
    return {
        "accuracy": bootstrap.mean(said == labels),
        "f1": bootstrap.ratio(2 * (said & labels), said.astype(int) + labels),
        "acc_pos": bootstrap.ratio(said & labels, labels),
        "acc_neg": bootstrap.ratio(~said & ~labels, ~labels),
        "calibration_error": bootstrap.estimate(
            [np.ones(len(labels)), *gaps], lambda sums: np.abs(sums[1:]).sum(0) / sums[0]
        ),
    }


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Return the cut-off with the highest F1. Pairs of one score fall on the same side of it."""
    from sklearn.metrics import precision_recall_curve

    precision, recall, thresholds = precision_recall_curve(labels, scores)
    f1 = (2 * precision * recall / (precision + recall).clip(min=1e-9))[:-1]
    return {"threshold": round(float(thresholds[f1.argmax()]), 4), "f1": round(100 * float(f1.max()), 2)}
