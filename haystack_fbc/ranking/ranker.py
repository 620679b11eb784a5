"""The ranking core: from a query and its candidates, through the stages, to scored copies with evidence.

The components, the command and the service all rank through it.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.config import Stage
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.asking import Asked, Listed
from haystack_fbc.ranking.boilerplate import find_boilerplate
from haystack_fbc.ranking.boxes import fit_for_a_box
from haystack_fbc.ranking.citations import citing_papers
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.copies import find_originals
from haystack_fbc.ranking.events import below_other_events, group_events, is_same_event
from haystack_fbc.ranking.finds import ALWAYS_MEASURED, SAME_EVENT, Find, chosen_find
from haystack_fbc.ranking.items import ItemMaker
from haystack_fbc.ranking.matcher import Matcher, Pair
from haystack_fbc.ranking.naming import named_works, put_first
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.results import pair_key, results_of, scores_by_id
from haystack_fbc.ranking.scoring import Ranking, Scoring, cascade, rank_stage
from haystack_fbc.ranking.sealing import unsealed
from haystack_fbc.ranking.shortlist import SIGNALS_KEY, Shortlist
from haystack_fbc.ranking.signals import Values
from haystack_fbc.ranking.surroundings import surroundings_of
from haystack_fbc.ranking.vectors import ListVectors
from haystack_fbc.ranking.without_boilerplate import without_boilerplate
from haystack_fbc.record import Record
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.languages import LanguageCheck

# The networks read so many lists in one go. Each list holds about 5 MB while it waits.
_LISTS_AT_ONCE = 8

_Measured = tuple[Values, list[list[str]]]
"""The signals, and the ids that cite each candidate."""


class Ranker:
    """Orders a query's candidates with one checkpoint. Threads may share one."""

    def __init__(
        self, matcher: Matcher, last: Stage, fields: MetaFields | None = None, entities: str | None = None
    ) -> None:
        """:param last: The stage to stop after."""
        checkpoint = matcher.checkpoint
        self._matcher, self.checkpoint, self._fields = matcher, checkpoint, fields or MetaFields()
        self._is_last = last == "fbc"
        self._stages = [stage for stage in checkpoint.networks if self._is_last or stage == last]
        self._language = LanguageCheck(checkpoint.config.digest.language)
        self.items = ItemMaker(checkpoint, matcher.reader, self._fields, entities)
        self._vectors = ListVectors(matcher)
        for stage in self._stages:
            matcher.load(stage)

    def rank(self, query: Record, shortlist: Shortlist, asked: Asked) -> list[Record]:
        """Return copies of the best documents. A query with an empty id is no stored document."""
        return next(self.rank_each([(query, shortlist)], asked))

    def rank_each(self, lists: Iterable[tuple[Record, Shortlist]], asked: Asked) -> Iterator[list[Record]]:
        """Yield what ``rank`` returns for each query. The networks read several lists in one go, which is quicker."""
        for ordered in self._ordered(lists, asked):
            yield results_of(*ordered, asked, self.checkpoint, is_last=self._is_last) if ordered else []

    def scores(self, lists: Iterable[tuple[Record, Shortlist]], find: FindName) -> Iterator[dict[str, float]]:
        """Yield the score of each query's every candidate, best first. It saves time by building no evidence."""
        return (scores_by_id(*ordered) if ordered else {} for ordered in self._ordered(lists, Asked(find=find)))

    def compared(
        self, query: Record, shortlist: Shortlist, find: FindName | None = None
    ) -> tuple[Shortlist, Comparison]:
        """Set the documents side by side, without their boilerplate, and weigh their terms as their archive does."""
        items = [self.items(unsealed(each)) for each in (query, *shortlist.documents)]
        idf = self.checkpoint.idf_in(shortlist.counts)
        if not shortlist.is_judged:
            found = find_boilerplate([item.profile for item in items], idf)
            shortlist = replace(shortlist, boilerplate=shortlist.boilerplate | found, is_judged=True)
        usual = chosen_find(self.checkpoint.config, find)[1].usual_meaning
        first, *others = self._vectors.comparable(without_boilerplate(items, shortlist.boilerplate), usual)
        around, embed = surroundings_of(query), self._vectors.embedder_for(first)
        draft = [self._beside(first, each) for each in around.parts]
        paragraph = self._beside(first, around.paragraph) if around.paragraph else None
        return shortlist, Comparison(first, others, idf, draft=draft, paragraph=paragraph, embed=embed)

    def _beside(self, query: Item, part: Record) -> Item:
        item = self.items(part)
        return item if item.tower == query.tower else replace(item, vector=None)

    def _ordered(
        self, lists: Iterable[tuple[Record, Shortlist]], asked: Asked
    ) -> Iterator[tuple[Listed, Ranking] | None]:
        """A query that has no eligible candidate gives ``None``."""
        find, scoring = self._chosen(asked)
        waiting = (self._listed(find, scoring, query, shortlist, asked) for query, shortlist in lists)
        while batch := list(islice(waiting, _LISTS_AT_ONCE)):
            filled = list(filter(None, batch))
            networks = {stage: partial(self._logits, stage, filled) for stage in self._stages}
            rankings = iter(cascade(scoring, [(each.values, each.places) for each in filled], networks, asked.top_k))
            yield from ((each, self._by_rules(each, next(rankings), asked)) if each else None for each in batch)

    def _listed(self, find: Find, scoring: Scoring, query: Record, shortlist: Shortlist, asked: Asked) -> Listed | None:
        self._language.check([query.content])
        if not (candidates := self._eligible(find, query, shortlist)):
            return None
        shortlist, given = self.compared(query, replace(shortlist, documents=candidates), find.name)
        if asked.as_box:
            # These go before the signals are measured, since a copy of the query would make the rest look weak.
            fit = fit_for_a_box(query, candidates, given)
            if not (candidates := [each for each in candidates if each.id in fit or each.id in shortlist.pinned]):
                return None
            shortlist, given = self.compared(query, replace(shortlist, documents=candidates), find.name)
        values, cited_by = self._handed_on(find, given, candidates) or _measured(find, scoring, given)
        wanted = self._wanted(scoring, given, values, asked)
        places = np.append(wanted, np.setdiff1d(_pinned(shortlist), wanted))
        return Listed(query, find, shortlist, given, values, cited_by, places)

    def _by_rules(self, listed: Listed, ranking: Ranking, asked: Asked) -> Ranking:
        _, find, shortlist, given, values, _, _ = listed
        if find.relation == "citation":
            ranking = put_first(
                ranking, named_works(given.query, given.candidates, shortlist.documents, ranking.places)
            )
        if find is SAME_EVENT and find.name in self.checkpoint.config.scorers:
            ranking = below_other_events(ranking, given)
        if asked.one_per_event:
            # The networks may have found more reports of the query's event than the signals did.
            is_other = ~is_same_event(self.checkpoint, given, values, ranking.places)
            ranking = ranking.only(is_other | np.isin(ranking.places, _pinned(shortlist)))
        return ranking

    def _chosen(self, asked: Asked) -> tuple[Find, Scoring]:
        """Return what the query looks for, and its scoring. Raise if the checkpoint cannot answer it."""
        find, scoring = chosen_find(self.checkpoint.config, asked.find)
        if asked.one_per_event and not find.spans_events:
            raise InputError(
                f"One result for each event goes with same-subject or same-story, and this query finds {find.name}."
            )
        return find, scoring

    def _eligible(self, find: Find, query: Record, shortlist: Shortlist) -> list[Record]:
        """Drop repeats, the query itself, and papers dated after it."""
        own = self._fields.period(query.meta) if find.looks_back else None
        by_id: dict[str, Record] = {}
        for document in shortlist.documents:
            is_later = own and (period := self._fields.period(document.meta)) and period[0] >= own[1]
            if (not is_later or document.id in shortlist.pinned) and document.id != query.id:
                by_id.setdefault(document.id, document)
        return list(by_id.values())

    def _handed_on(self, find: Find, given: Comparison, candidates: Sequence[Record]) -> _Measured | None:
        """Return what an earlier ranker worked out, if it did so for this very query and checkpoint."""
        notes = []
        for candidate, item in zip(candidates, given.candidates, strict=True):
            note = candidate.meta.get(SIGNALS_KEY)
            if not isinstance(note, dict) or note.get("pair") != pair_key(self.checkpoint, find, given.query, item):
                return None
            notes.append(note)
        names = dict.fromkeys([*ALWAYS_MEASURED, *(name for note in notes for name in note["values"])])
        values = {name: np.array([note["values"].get(name, np.nan) for note in notes]) for name in names}
        return values, [note["cited_by"] for note in notes]

    def _wanted(self, scoring: Scoring, given: Comparison, values: Values, asked: Asked) -> np.ndarray:
        """Return the places to rank. What is left out has counted in the signals, so the others keep their scores."""
        cited = given.query.references if asked.exclude_cited else frozenset()
        places = np.flatnonzero([item.id not in cited for item in given.candidates])
        if asked.distinct or asked.one_per_event or asked.as_box:
            places = rank_stage(scoring, "signals", values, places).places
            profiles = [given.candidates[place].profile for place in places.tolist()]
            originals = find_originals(profiles, given.words[1:, 1:][np.ix_(places, places)])
            places = places[np.flatnonzero([original is None for original in originals])]
        if asked.one_per_event:
            places = places[~is_same_event(self.checkpoint, given, values, places)]
            most = max(asked.top_k, scoring.reading.light.depth)
            events = group_events(self.checkpoint, [given.candidates[place] for place in places], given.idf, most)
            places = places[[event[0] for event in events]]
        return places

    def _logits(self, stage: Stage, lists: Sequence[Listed], read: Mapping[int, np.ndarray]) -> list[Values]:
        tables = self._matcher.logits(stage, [self._pairs(lists[at], places) for at, places in read.items()])
        return [dict(zip(self.checkpoint.config.logit_names(stage), each.T, strict=True)) for each in tables]

    def _pairs(self, listed: Listed, places: np.ndarray) -> list[Pair]:
        given, query = listed.given, listed.given.query.profile
        chosen = listed.find.chosen_sentences(given) if self.checkpoint.config.reads_excerpts else None
        return [
            (query if chosen is None else query.excerpt(int(chosen[at])), given.candidates[at].profile) for at in places
        ]


def _measured(find: Find, scoring: Scoring, given: Comparison) -> _Measured:
    values = scoring.completed(find.measure(given, scoring.signal_names(in_list=given.is_list)))
    return values, citing_papers(given) if find.relation == "citation" else [[] for _ in given.candidates]


def _pinned(shortlist: Shortlist) -> np.ndarray:
    return np.flatnonzero([each.id in shortlist.pinned for each in shortlist.documents])
