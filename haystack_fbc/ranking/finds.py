"""The kinds of relation that a query can look for, one record each."""

from dataclasses import dataclass

from haystack_fbc.models.config import Relation
from haystack_fbc.ranking.citations import CITATION_SIGNALS
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.signals import LIST_SIGNALS, NEWS_SIGNALS, PAIR_SIGNALS, Signal, Values


@dataclass(frozen=True, kw_only=True)
class Find:
    relation: Relation
    """Its name in a recipe and a checkpoint."""
    signals: tuple[Signal, ...]
    looks_back: bool = False
    """Whether it returns nothing that is dated after the query."""
    follows_references: bool = False
    """Whether the documents nearest the query vote for those that they cite."""
    counts_days: bool = False
    """Whether the days apart are a signal. Training then hides and corrupts some dates."""
    fitted_depth: int | None = None
    """The signals' weights are fitted on so many of the best by words, or on all."""

    @property
    def signal_names(self) -> list[str]:
        return [each.name for each in self.signals]

    def measure(self, given: Comparison) -> Values:
        return {each.name: each.values(given) for each in self.signals}


SAME_EVENT = Find(
    relation="story", signals=(*PAIR_SIGNALS, *NEWS_SIGNALS, *LIST_SIGNALS), counts_days=True, fitted_depth=30
)
TO_CITE = Find(
    relation="citation",
    signals=(*PAIR_SIGNALS, *LIST_SIGNALS, *CITATION_SIGNALS),
    looks_back=True,
    follows_references=True,
)

FINDS = {find.relation: find for find in (SAME_EVENT, TO_CITE)}
SIGNALS = {signal.name: signal for find in FINDS.values() for signal in find.signals}
