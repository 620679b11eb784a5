"""The kinds of relation that a query can look for, one record each."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.config import CheckpointConfig, Relation
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.retired import ScoringByCase
from haystack_fbc.ranking.scoring import LinearScoring, Scoring
from haystack_fbc.ranking.signals import SIGNALS, Knowledge, Values

ALWAYS_MEASURED = ("words", "list_size")


@dataclass(frozen=True, kw_only=True, eq=False)
class Find:
    name: FindName
    relation: Relation
    """The ``relation`` of the recipes and checkpoints that may offer it."""
    in_list: str
    """The names of the signals that training weighs for a list."""
    alone: str
    """And for candidates that are too few to be judged by one another."""
    head: int = 0
    """Which of a network's logits learns it."""
    spans_events: bool = False
    """Whether its results tell of other events than the query's, before it and after it."""
    by_sentence: bool = False
    """Whether one of the query's sentences may be all that calls for a result."""
    looks_back: bool = False
    """Whether it returns nothing that is dated after the query."""
    follows_references: bool = False
    """Whether the documents nearest the query vote for those that they cite."""
    ignores: tuple[Knowledge, ...] = ()
    """The signals that need any of these have no say."""

    def signal_names(self, *, in_list: bool) -> list[str]:
        return (self.in_list if in_list else self.alone).split()

    def chosen_sentences(self, comparison: Comparison) -> np.ndarray | None:
        """Return which of the query's sentences calls for each candidate. An event or a story has no such sentence."""
        is_citation = self.relation == "citation"
        return comparison.best_sentences(by_meaning=is_citation) if is_citation or self.by_sentence else None

    def measure(self, comparison: Comparison, names: Collection[str]) -> Values:
        """Return the values of these signals, and of those that are always measured."""
        values, unknown = {}, np.full(comparison.size, np.nan)
        # Shared words say nothing of a candidate in another language.
        has_foreign = self.relation == "story" and comparison.is_foreign.any()
        for name in dict.fromkeys([*ALWAYS_MEASURED, *names]):
            signal = SIGNALS[name]
            values[name] = signal.values(comparison) if set(signal.needs).isdisjoint(self.ignores) else unknown
            if has_foreign and not (signal.crosses or signal.of_all):
                values[name] = np.where(comparison.is_foreign, np.nan, values[name])
        return values


_OF_NEWS = "subject meaning undated no_vectors other_language meaning_across "
_OF_A_LIST = _OF_NEWS + "crowding no_dates list_size "
SAME_SUBJECT = Find(
    name="same-subject",
    relation="story",
    in_list=_OF_A_LIST + "log_days key_sentence best_sentence named shared_phrases linked",
    alone=_OF_NEWS + "log_days best_sentence named shared_phrases",
    head=1,
    spans_events=True,
    by_sentence=True,
    follows_references=True,
)
SAME_EVENT = Find(
    name="same-event",
    relation="story",
    in_list=_OF_A_LIST + "event_days title shared_phrases shared_numbers circle_lead circle_words rival_meaning",
    alone=_OF_NEWS + "event_days words title shared_numbers characters spelling contained",
)
SAME_STORY = Find(
    name="same-story",
    relation="story",
    in_list=_OF_A_LIST + "log_days title best_sentence circle_lead circle_words chain",
    alone=_OF_NEWS + "log_days title best_sentence",
    head=1,
    spans_events=True,
)
_OF_A_PAPER = "meaning no_vectors named phrases best_sentence year_gap same_year draft_words "
TO_CITE = Find(
    name="to-cite",
    relation="citation",
    in_list=_OF_A_PAPER + "rare_words sentence_meaning paragraph_meaning company_meaning rival_meaning wide_votes "
    "exposure cites_nearest list_size",
    alone=_OF_A_PAPER + "words",
    looks_back=True,
    follows_references=True,
)
SIMILAR = Find(
    name="similar", relation="citation", in_list=TO_CITE.in_list, alone=TO_CITE.alone, ignores=("dates", "references")
)

FINDS = {find.name: find for find in (SAME_SUBJECT, SAME_EVENT, SAME_STORY, TO_CITE, SIMILAR)}
USUAL_FINDS = {find.relation: find for find in (SAME_EVENT, TO_CITE)}
"""What a component looks for with a checkpoint of each relation, unless it is told otherwise."""


def scoring_in(config: CheckpointConfig, find: Find) -> Scoring | None:
    if config.relation != find.relation:
        return None
    if scorer := config.scorers.get(TO_CITE.name if find is SIMILAR else find.name):
        return LinearScoring(scorer)
    stored = None if find is SAME_SUBJECT else config.same_story if find is SAME_STORY else config
    return ScoringByCase(stored) if stored and stored.stages else None


def chosen_find(config: CheckpointConfig, name: FindName | None) -> tuple[Find, Scoring]:
    """Return what a query's ``find`` names, and how the checkpoint scores it."""
    find = USUAL_FINDS[config.relation] if name is None else FINDS.get(name)
    if find and (scoring := scoring_in(config, find)):
        return find, scoring
    offered = " or ".join(each.name for each in FINDS.values() if scoring_in(config, each))
    is_for_news = find and find.spans_events
    advice = " The presets for news can find it, and training can teach it to others." if is_for_news else ""
    raise InputError(f"This checkpoint can find {offered}, and not {name!r}.{advice}")
