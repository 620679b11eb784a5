"""The kinds of relation that a query can look for, one record each."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.config import CheckpointConfig, Relation, ScorerName
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.retired import ScoringByCase
from haystack_fbc.ranking.scoring import LinearScoring, Scoring
from haystack_fbc.ranking.signals import SIGNALS, Knowledge, Values, headline_subject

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
    has_partial_labels: bool = False
    """Whether its labels are a writer's pick among many that would do, so that a missing one is no judgement."""
    embeds_up_to: int = 0
    """A ranker makes this many missing vectors for it, even if the checkpoint's ``embeds_up_to`` is lower."""
    counts_its_list: bool = False
    """Whether the list's term counts stand in for a missing archive's. One event may fill a list, and look common."""
    ignores: tuple[Knowledge, ...] = ()
    """The signals that need any of these have no say."""

    @property
    def scorer_name(self) -> ScorerName:
        """Which of a checkpoint's ``scorers`` has its weights."""
        return "whole-paper" if self is WHOLE_PAPER else self.name

    def for_query(self, config: CheckpointConfig, *, is_whole: bool) -> "Find":
        """:param is_whole: Whether the query has a title and a vector, and is no passage of a draft."""
        return WHOLE_PAPER if self is TO_CITE and is_whole and WHOLE_PAPER.scorer_name in config.scorers else self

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
            if name == "subject" and self is SAME_EVENT and comparison.is_headline:
                values[name] = headline_subject(comparison)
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
    has_partial_labels=True,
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
_OF_ANY_TEXT = "log_days title_words phrases "
SAME_ISSUE = Find(
    name="same-issue",
    relation="story",
    in_list=_OF_A_LIST + _OF_ANY_TEXT + "relative_meaning crowding_meaning",
    alone=_OF_NEWS + _OF_ANY_TEXT + "words",
    # Two people seldom put one problem in the same words.
    embeds_up_to=32,
    counts_its_list=True,
)
SIMILAR = Find(
    name="similar",
    relation="story",
    in_list=_OF_A_LIST + _OF_ANY_TEXT + "wide_circle_words relative_meaning crowding_meaning",
    alone=SAME_ISSUE.alone,
    counts_its_list=True,
    head=1,
    has_partial_labels=True,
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
WHOLE_PAPER = replace(
    TO_CITE,
    in_list=_OF_A_PAPER + "rare_words sentence_meaning company_meaning rival_meaning recent_votes close_recent_votes "
    "too_new_for_votes cites_nearest list_size",
)
"""A whole paper cites several times as many as a passage does, and more of them for their standing in the field.

Without vectors the words would need other weights, so such a query is scored as a passage is.
"""
SIMILAR_PAPERS = Find(
    name="similar", relation="citation", in_list=TO_CITE.in_list, alone=TO_CITE.alone, ignores=("dates", "references")
)

FINDS = {find.name: find for find in (SAME_SUBJECT, SAME_EVENT, SAME_STORY, SAME_ISSUE, TO_CITE, SIMILAR)}
USUAL_FINDS = {find.relation: find for find in (SAME_EVENT, TO_CITE)}
"""What a component looks for with a checkpoint of each relation, unless it is told otherwise."""


def find_named(name: FindName | None, relation: Relation) -> Find:
    """Return the find that a name stands for in checkpoints of this relation. They need not offer it."""
    if name is None:
        return USUAL_FINDS[relation]
    return SIMILAR_PAPERS if (name, relation) == (SIMILAR_PAPERS.name, SIMILAR_PAPERS.relation) else FINDS[name]


def scoring_in(config: CheckpointConfig, find: Find) -> Scoring | None:
    if config.relation != find.relation:
        return None
    if scorer := config.scorers.get(find.scorer_name):
        return LinearScoring(scorer)
    if find is SIMILAR_PAPERS:
        return scoring_in(config, TO_CITE)
    stored = config if find in USUAL_FINDS.values() else config.same_story if find is SAME_STORY else None
    return ScoringByCase(stored) if stored and stored.stages else None


def offered_by(config: CheckpointConfig) -> list[FindName]:
    return [name for name in FINDS if scoring_in(config, find_named(name, config.relation))]


def chosen_find(config: CheckpointConfig, name: FindName | None, *, is_whole: bool = False) -> tuple[Find, Scoring]:
    """Return what a query's ``find`` names, and how the checkpoint scores it."""
    find = find_named(name, config.relation) if name is None or name in FINDS else None
    find = find and find.for_query(config, is_whole=is_whole)
    if find and (scoring := scoring_in(config, find)):
        return find, scoring
    offered = " or ".join(offered_by(config))
    is_for_news = find and find.relation == "story"
    advice = " The presets for news can find it, and training can teach it to others." if is_for_news else ""
    raise InputError(f"This checkpoint can find {offered}, and not {name!r}.{advice}")
