"""The kinds of relation that a query can look for, one record each."""

from dataclasses import dataclass

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.config import CheckpointConfig, Relation, Scoring
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.citations import CITATION_SIGNALS
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.draft_signals import DRAFT_SIGNALS
from haystack_fbc.ranking.lone_signals import LONE_SIGNALS
from haystack_fbc.ranking.signals import (
    LIST_SIGNALS,
    NEWS_SIGNALS,
    PAIR_SIGNALS,
    Knowledge,
    Signal,
    Values,
    background,
    other_language,
)
from haystack_fbc.ranking.story_signals import STORY_SIGNALS


@dataclass(frozen=True, kw_only=True, eq=False)
class Find:
    name: FindName
    relation: Relation
    """The ``relation`` of the recipes and checkpoints that may offer it."""
    signals: tuple[Signal, ...]
    spans_events: bool = False
    """Whether its results tell of other events than the query's, before it and after it."""
    looks_back: bool = False
    """Whether it returns nothing that is dated after the query."""
    follows_references: bool = False
    """Whether the documents nearest the query vote for those that they cite."""
    counts_days: bool = False
    """Whether the days apart are a signal. Training then hides and corrupts some dates."""
    ignores: tuple[Knowledge, ...] = ()
    """The signals that need any of these have no say."""
    fitted_depth: int | None = None
    """The signals' weights are fitted on so many of the best by words, or on all."""

    @property
    def signal_names(self) -> list[str]:
        return [each.name for each in self.signals]

    def measure(self, given: Comparison) -> Values:
        unknown = np.full(len(given.candidates), np.nan)
        values = {
            each.name: unknown if set(each.needs) & set(self.ignores) else each.values(given) for each in self.signals
        }
        return self.across_languages(values, given.is_foreign) if other_language in self.signals else values

    def across_languages(self, values: Values, is_foreign: np.ndarray) -> Values:
        """Return ``values`` without what shared words say of the candidates in another language."""
        if not is_foreign.any():
            return values
        hidden = {
            each.name: np.where(is_foreign, np.nan, values[each.name]) for each in self.signals if not each.crosses
        }
        return values | hidden | {other_language.name: np.where(is_foreign, 1.0, values[other_language.name])}

    def scoring_in(self, config: CheckpointConfig) -> Scoring | None:
        if config.relation != self.relation:
            return None
        return config.same_story if self.spans_events else config


SAME_EVENT = Find(
    name="same-event",
    relation="story",
    signals=(*PAIR_SIGNALS, *NEWS_SIGNALS, *LONE_SIGNALS, *LIST_SIGNALS, background),
    counts_days=True,
    fitted_depth=30,
)
SAME_STORY = Find(
    name="same-story",
    relation="story",
    signals=(*PAIR_SIGNALS, *NEWS_SIGNALS, *LONE_SIGNALS, background, *STORY_SIGNALS),
    spans_events=True,
    counts_days=True,
    fitted_depth=50,
)
TO_CITE = Find(
    name="to-cite",
    relation="citation",
    signals=(*PAIR_SIGNALS, *LIST_SIGNALS, *CITATION_SIGNALS, *DRAFT_SIGNALS),
    looks_back=True,
    follows_references=True,
)
SIMILAR = Find(name="similar", relation="citation", signals=TO_CITE.signals, ignores=("dates", "references"))

FINDS = {find.name: find for find in (SAME_EVENT, SAME_STORY, TO_CITE, SIMILAR)}
USUAL_FINDS = {find.relation: find for find in (SAME_EVENT, TO_CITE)}
"""What a checkpoint of each relation looks for, unless a query names something else."""
SIGNALS = {signal.name: signal for find in FINDS.values() for signal in find.signals}


def chosen_find(config: CheckpointConfig, name: FindName | None) -> tuple[Find, Scoring]:
    """Return what a query's ``find`` names, and how the checkpoint scores it."""
    find = USUAL_FINDS[config.relation] if name is None else FINDS.get(name)
    if find and (scoring := find.scoring_in(config)):
        return find, scoring
    offered = " or ".join(each.name for each in FINDS.values() if each.scoring_in(config))
    advice = " The presets for news can find it, and training can teach it to others." if find is SAME_STORY else ""
    raise InputError(f"This checkpoint can find {offered}, and not {name!r}.{advice}")
