"""A whole query, from top to bottom. The components, the command, the service and training all run it.

```text
Retriever.prepare   a document, to one with its digest, features and vector
Retriever.search    to a shortlist: about 100 rows of the index, as one batch
Ranker.rank         to an order: by the signals, then the networks, then the rules
Ranked.results      to the best few documents, with their texts and evidence
```
"""

import logging
import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from haystack_fbc.errors import InputError, WarnsOnce
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.config import Stage
from haystack_fbc.models.idf import Idf, Sampled, TermCounts
from haystack_fbc.models.vector_marks import FOREIGN_TOWER, mark
from haystack_fbc.presets import FindName
from haystack_fbc.ranking import evidence, rules
from haystack_fbc.ranking.analysis import Analyser
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.boilerplate import (
    find_boilerplate,
    most_shared_with_query,
    share_of_query,
    without_boilerplate,
)
from haystack_fbc.ranking.comparison import MIN_LIST, Comparison
from haystack_fbc.ranking.features import counted_terms
from haystack_fbc.ranking.finds import SAME_EVENT, SAME_STORY, Find, chosen_find, find_named
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.ranking.scoring import Network, Ranking, Scoring, cascade, rank_stage, uses_signals
from haystack_fbc.ranking.signals import Values
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.record import Record, Surroundings
from haystack_fbc.retrieval import VOTERS, CandidateSearch, dated
from haystack_fbc.stores.filters import Filters, all_of
from haystack_fbc.stores.preparing import Preparer
from haystack_fbc.stores.provenance import Provenance, provenance_of
from haystack_fbc.stores.view import IndexView
from haystack_fbc.support.caching import lazy
from haystack_fbc.text.digest import DIGEST_KEY, DigestSettings
from haystack_fbc.text.entities import if_installed
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.languages import LanguageCheck

logger = logging.getLogger(__name__)

SHORTLIST = 100
"""How many candidates the command ranks. The shipped pipelines name the same number."""

_BOILERPLATE_WITNESSES = 12
_MISLEADING_SHARE = 0.15


class Measured(NamedTuple):
    """What a ranker worked out on a wider list, for the next one."""

    pairs: Sequence[tuple[object, ...]]
    """What each candidate's values depend on: the checkpoint, the find, and the two texts and dates."""
    values: Values
    cited_by: Sequence[list[str]]


@dataclass(frozen=True, kw_only=True)
class Shortlist:
    """A query's candidates, with what their archive and any earlier ranker know."""

    candidates: Batch
    scores: Sequence[float] = ()
    counts: TermCounts | None = None
    pinned: Sequence[str] = ()
    """The ids that editors have pinned to the query, in their order."""
    measured: Measured | None = None

    def documents(self) -> list[Record]:
        pairs = zip(self.candidates.documents, self.scores, strict=True)
        return [replace(document.record, score=score) for document, score in pairs]


def candidates_for(top_k: int, shortlist: int = SHORTLIST) -> int:
    return max(shortlist, 2 * top_k)


class Retriever:
    """The first stage: it prepares queries, and finds their candidates in an index. Threads may share one."""

    def __init__(self, index: IndexView, model: str | Checkpoint, runtime: Runtime, token: str | None = None) -> None:
        """:param model: Its IDF picks the query's terms, and its settings serve where the index has none."""
        self._index, self._fields, self._runtime, self._token = index, index.fields, runtime, token
        self._checkpoint = model if isinstance(model, Checkpoint) else load_checkpoint(model, token)
        self._analyser = Analyser(self._checkpoint.config.backbone, self._fields, token)
        self._language = LanguageCheck(self._checkpoint.config.digest.language)
        self._preparer: Preparer | None = None
        self._loading, self._warn = threading.Lock(), WarnsOnce(logger)

    def prepare(self, query: Record) -> Record:
        """Return the query with its digest, features and vector, made as those of the index's documents were."""
        if query.withheld:
            return replace(query, withheld=self.prepare(query.whole))
        self._index.unfiltered.require()
        with self._index.unfiltered.read_transaction():
            (query,), built = self._index.with_links([query]), self._index.unfiltered.provenance()
        settings = self._settings(built)
        if DIGEST_KEY not in query.meta:
            self._language.check([query.content])
        if built.tower and (preparer := self._preparer_for(built.tower)):
            return preparer.prepare([query], settings, as_queries=True)[0]
        vector, query = self._brought_vector(query, built), self._analyser.analysed(query, settings)[0]
        marks = mark(built.tower, vector) if vector and built.tower and built.tower != FOREIGN_TOWER else {}
        return replace(query, embedding=vector, meta=query.meta | {DIGEST_KEY: query.meta[DIGEST_KEY] | marks})

    def search(
        self, query: Record, count: int, filters: Filters, name: FindName | None = None, *, overrides: bool = False
    ) -> Shortlist:
        """Return the best ``count`` candidates for a prepared query.

        :param overrides: Honour the links that editors have pinned to the query, or blocked from it.
        """
        find = find_named(name, self._checkpoint.config.relation)
        depth = max(count, VOTERS) if find.follows_references else count
        with self._index.unfiltered.read_transaction():
            own, counts = self._batch_of([query]), self._index.term_counts()
            idf, eligible = (
                self._checkpoint.idf_in(counts),
                all_of(filters, _not_later(own) if find.looks_back else None),
            )
            begin = partial(
                CandidateSearch, self._index, idf=idf, filters=eligible, depth=depth, by_sentence=find.by_sentence
            )
            search = begin(own)
            # A search by sentence will replace many of these rows, so they are not all fetched yet.
            nearest = search.batch(_BOILERPLATE_WITNESSES if find.by_sentence else None)
            if boilerplate := self._misleading_boilerplate(own, nearest, idf, is_full=len(search.scores) == depth):
                search = begin(own := self._without(own, boilerplate))
            if find.by_sentence:
                search.add_sentence_matches()
            search.collapse_copies()
            if find is SAME_STORY:
                search.add_other_periods()
            if find.follows_references and len(citing := search.citing()):
                parts = query.surroundings.parts if query.surroundings else ()
                search.add_most_cited(self._completed((self._batch_of(parts[:1]) if parts else own) + citing))
            if find.relation == "citation" and rules.is_sentence(plain := own.documents[0].plain):
                search.add_named_authors(plain.content, count)
            pinned = search.apply_overrides(filters, self._completed) if overrides and query.id else []
            candidates = search.batch(count)
        return Shortlist(
            candidates=replace(candidates, boilerplate=boilerplate),
            scores=list(map(search.scores.__getitem__, candidates.rows)),
            counts=counts,
            pinned=pinned,
        )

    def _misleading_boilerplate(self, query: Batch, nearest: Batch, idf: Idf, *, is_full: bool) -> frozenset[int]:
        """Return the boilerplate of the nearest documents, if the query has enough of it to have misled the search."""
        witnesses = self._completed(query + nearest.take(range(min(len(nearest), _BOILERPLATE_WITNESSES))))
        if most_shared_with_query(witnesses) <= _MISLEADING_SHARE:
            return frozenset()
        if not is_full:
            # A filter may leave too few documents to tell boilerplate by.
            more = CandidateSearch(self._index, query, idf, None, _BOILERPLATE_WITNESSES).batch()
            new = [row for row, id_ in enumerate(more.ids) if id_ not in witnesses.ids]
            witnesses = self._completed(witnesses + more.take(new))
        boilerplate = find_boilerplate(witnesses, idf)
        return boilerplate if share_of_query(query, boilerplate) > _MISLEADING_SHARE else frozenset()

    def _without(self, query: Batch, boilerplate: frozenset[int]) -> Batch:
        """Return the query as it would have been prepared without its boilerplate."""
        whole, content = query.documents[0].record.whole, replace(query, boilerplate=boilerplate).document(0).content
        meta = {name: value for name, value in whole.meta.items() if name != DIGEST_KEY}
        return self._batch_of([self.prepare(replace(whole, content=content, meta=meta))])

    def _batch_of(self, documents: Sequence[Record]) -> Batch:
        return self._completed(Batch.of(documents, self._fields))

    def _completed(self, batch: Batch) -> Batch:
        return self._analyser.completed(batch, self._settings(self._index.unfiltered.provenance()))

    def _settings(self, built: Provenance) -> DigestSettings:
        return built.digest_settings or self._checkpoint.config.digest

    def _brought_vector(self, query: Record, built: Provenance) -> Sequence[float] | None:
        """Return the query's own vector, if it can be compared with those of an index whose embedder we lack."""
        own = provenance_of(query)
        if built.width and own.width == built.width and own.tower == built.tower:
            return query.embedding
        if built.width:
            brought = f"one {own.width} wide, by another embedder" if own.width else "none"
            self._warn(
                f"only words are searched, since the index has vectors {built.width} wide and the query has {brought}. "
                "Give the query as a Document, with an embedding by the index's embedder."
            )
        return None

    def _preparer_for(self, identity: str) -> Preparer | None:
        """Return a preparer with the tower that made the index's vectors, if that tower is available."""
        with self._loading:
            if self._preparer is None or self._preparer.tower.identity != identity:
                own = self._checkpoint.tower
                tower = own if own.identity == identity else self._index.unfiltered.stored_tower() or own
                is_the_one = tower.identity == identity
                self._preparer = (
                    Preparer(self._checkpoint, self._runtime, self._fields, self._token, tower) if is_the_one else None
                )
            return self._preparer


class Ranker:
    """Orders a query's candidates with one checkpoint. It needs no index. Threads may share one."""

    def __init__(
        self, matcher: Matcher, last: Stage, fields: MetaFields | None = None, entities: str | None = None
    ) -> None:
        """
        :param last: The stage to stop after.
        :param entities: Use only digests made with this recogniser. Otherwise any will do.
        """
        self._matcher, self.checkpoint, self.fields = matcher, matcher.checkpoint, fields or MetaFields()
        config = self.checkpoint.config
        self._stages = [stage for stage in self.checkpoint.networks if last in (stage, "fbc")]
        self._accepted = config.digest.model_copy(update={"entities": entities})
        self._for_new = config.digest.model_copy(update={"entities": entities or if_installed(config.recogniser)})
        self._analyser = Analyser(config.backbone, self.fields, matcher.token)
        self._language = LanguageCheck(config.digest.language)

    def load(self) -> None:
        """Load the networks now. Otherwise each is loaded when it is first needed."""
        for stage in self._stages:
            self._matcher.load(stage)

    def rank(self, query: Record, shortlist: Shortlist, options: RankOptions) -> "Ranked | None":
        """Order the candidates, unless none is eligible. A query with an empty id is no stored document."""
        own = Batch.of([query], self.fields)
        is_whole = bool(own.title(0)) and own.vectors[0] is not None and not query.surroundings
        find, scoring = self._chosen(options, is_whole=is_whole)
        if DIGEST_KEY not in query.whole.meta:
            self._language.check([query.content])
        batch = self._eligible(own, shortlist, find)
        if len(batch) == 1:
            return None
        batch = self._analyser.completed(batch, self._accepted, self._for_new)
        idf = self.checkpoint.idf_in(shortlist.counts or _counts_in_list(batch, find))
        handed_on = self._handed_on(batch, shortlist, find)
        # A later ranker sees a shorter list, and would find less boilerplate.
        batch = without_boilerplate(batch, frozenset() if shortlist.measured else find_boilerplate(batch, idf))
        comparison = self._compared(batch, idf, find, scoring, query.surroundings)
        if options.as_box:
            # These go before the signals are measured, since a copy of the query would make the rest look weak.
            fits = rules.fits_in_a_box(comparison) | _is_among(batch, shortlist.pinned)
            if not fits.any():
                return None
            if not fits.all():
                batch = batch.take([0, *fits.nonzero()[0] + 1])
                comparison = self._compared(batch, idf, find, scoring, query.surroundings)
        values, cited_by = handed_on or _measured(comparison, find, scoring)

        is_pinned = _is_among(batch, shortlist.pinned)
        wanted = self._wanted(comparison, scoring, values, options)
        is_unwanted_pin = is_pinned.copy()
        is_unwanted_pin[wanted] = False
        networks = self._networks(comparison, find, options)
        ranking = cascade(scoring, values, np.append(wanted, is_unwanted_pin.nonzero()[0]), networks, options.top_k)

        if find.relation == "citation":
            ranking = rules.raise_named_works(ranking, comparison.batch)
        if find is SAME_EVENT and find.name in self.checkpoint.config.scorers:
            ranking = rules.lower_templates(rules.overrule_date(ranking, values), comparison)
        if find.by_sentence:
            ranking = rules.lower_single_phrases(ranking, comparison)
        for_events = self._networks(comparison, SAME_EVENT, options)
        is_same_event = partial(rules.is_same_event, self.checkpoint, comparison, networks=for_events)
        if options.one_per_event:
            # FBC may find more reports of the query's event than the signals did.
            ranking = ranking.only(~is_same_event(ranking.candidates) | is_pinned[ranking.candidates])
        return Ranked(
            self.checkpoint, find, options, shortlist, batch, comparison, values, cited_by, ranking, is_same_event
        )

    def completed(self, documents: Sequence[Record]) -> Batch:
        """Return a batch of the documents, with the digests and features that they would be ranked by."""
        return self._analyser.completed(Batch.of(documents, self.fields), self._accepted, self._for_new)

    def compared(self, batch: Batch, counts: TermCounts | None) -> Comparison:
        """Set documents side by side as a ranking would, with the first as the query."""
        batch, idf = self._analyser.completed(batch, self._accepted, self._for_new), self.checkpoint.idf_in(counts)
        find, scoring = chosen_find(self.checkpoint.config, None)
        return self._compared(without_boilerplate(batch, find_boilerplate(batch, idf)), idf, find, scoring, None)

    def _chosen(self, options: RankOptions, *, is_whole: bool = False) -> tuple[Find, Scoring]:
        """Return what the query looks for, and its scoring. Raise if the checkpoint cannot answer it."""
        find, scoring = chosen_find(self.checkpoint.config, options.find, is_whole=is_whole)
        if options.one_per_event and not find.spans_events:
            raise InputError(
                f"One result for each event goes with same-subject or same-story, and this query finds {find.name}."
            )
        return find, scoring

    def _eligible(self, query: Batch, shortlist: Shortlist, find: Find) -> Batch:
        """Return the query and its candidates, less repeats, the query itself, and papers dated after it."""
        candidates, end = shortlist.candidates, query.periods[0][1] if find.looks_back else 0
        first_rows: dict[str, int] = {}
        for row, (id_, period) in enumerate(zip(candidates.ids, candidates.periods, strict=True)):
            if id_ not in first_rows and id_ != query.ids[0] and (not 0 < end <= period[0] or id_ in shortlist.pinned):
                first_rows[id_] = row
        return query + (
            candidates if len(first_rows) == len(candidates) else candidates.take(list(first_rows.values()))
        )

    def _handed_on(self, batch: Batch, shortlist: Shortlist, find: Find) -> tuple[Values, list[list[str]]] | None:
        """Return what an earlier ranker measured, if it did so for these very pairs."""
        if not (measured := shortlist.measured):
            return None
        index_of, pairs = {pair: at for at, pair in enumerate(measured.pairs)}, _pairs(self.checkpoint, find, batch)
        if not index_of.keys() >= set(pairs):
            return None
        indexes = [index_of[pair] for pair in pairs]
        values = {name: column[indexes] for name, column in measured.values.items()}
        return values, [measured.cited_by[index] for index in indexes]

    def _compared(
        self, batch: Batch, idf: Idf, find: Find, scoring: Scoring, around: Surroundings | None
    ) -> Comparison:
        batch, stretch = self._matcher.comparable(batch, scoring.usual_meaning, find.embeds_up_to)
        embed = self._matcher.embed if batch.towers[0] in (self.checkpoint.tower.identity, None) else None
        comparison = Comparison(batch, TermTable(batch, idf), stretch=stretch, embed=embed)
        if not around:
            return comparison
        parts = self.completed([*around.parts, *filter(None, [around.paragraph])])
        vectors = [
            vector if tower == batch.towers[0] else None
            for vector, tower in zip(parts.vectors, parts.towers, strict=True)
        ]
        draft = replace(parts, vectors=vectors).take(range(len(around.parts)))
        return replace(comparison, draft=draft or None, paragraph=vectors[-1] if around.paragraph else None)

    def _wanted(self, comparison: Comparison, scoring: Scoring, values: Values, options: RankOptions) -> np.ndarray:
        """Return the candidates to rank. What is left out has counted in the signals, so the rest keep their scores."""
        wanted = np.flatnonzero(
            ~_is_among(comparison.batch, comparison.batch.references[0] if options.exclude_cited else ())
        )
        if options.distinct or options.one_per_event or options.as_box:
            wanted = rank_stage(scoring, "signals", values, wanted).candidates
            wanted = wanted[
                np.flatnonzero([first is None for first in comparison.duplicates.originals((wanted + 1).tolist())])
            ]
        if options.one_per_event:
            wanted = wanted[~rules.is_same_event(self.checkpoint, comparison, wanted)]
            events = islice(
                rules.group_events(self.checkpoint, comparison, wanted + 1),
                max(options.top_k, scoring.reading.light.depth),
            )
            wanted = np.array([rows[0] - 1 for rows in events], np.intp)
        return wanted

    def _networks(self, comparison: Comparison, find: Find, options: RankOptions) -> dict[Stage, Network]:
        """Return the networks that may read this list. A whole site's boxes would take them too long."""
        # A checkpoint without signals has nothing else to score by.
        if options.as_box and uses_signals(self._chosen(options)[1]):
            return {}
        return {stage: partial(self._logits, stage, comparison, find) for stage in self._stages}

    def _logits(self, stage: Stage, comparison: Comparison, find: Find, candidates: np.ndarray) -> Values:
        sentences = find.chosen_sentences(comparison) if self.checkpoint.config.reads_excerpts else None
        return self._matcher.read(stage, comparison.batch, sentences, candidates)


@dataclass(frozen=True, eq=False)
class Ranked:
    """A list in its order. No text has been read for it yet, but for the few that FBC was given."""

    checkpoint: Checkpoint
    find: Find
    options: RankOptions
    shortlist: Shortlist
    batch: Batch
    """The query and the candidates, with the vectors that they brought."""
    comparison: Comparison
    values: Values
    cited_by: Sequence[list[str]]
    ranking: Ranking
    is_same_event: Callable[[np.ndarray], np.ndarray]
    """Flags those of some candidates that report the query's event."""

    def scores(self) -> dict[str, float]:
        """Return the score of every candidate by its id, best first."""
        ids = self.batch.ids[1:]
        return dict(
            zip(map(ids.__getitem__, self.ranking.candidates.tolist()), self.ranking.scores.tolist(), strict=True)
        )

    def best_ids(self) -> list[str]:
        """Return the ids of ``results``, without reading a text."""
        return [self.batch.ids[row] for row in self._best.candidates + 1]

    def results(self) -> list[Record]:
        """Return scored copies of the best documents, with their evidence."""
        best, comparison = self._best, self.comparison
        rows = (best.candidates + 1).tolist()
        records = [self.batch.documents[row].record for row in rows]
        all_evidence = evidence.figures(comparison, best)
        restricted = self.batch.restricted
        explained = list(zip(rows, all_evidence, strict=True))[: 0 if restricted[0] else self.options.explained]
        by_row = {row: own for row, own in explained if not restricted[row]}
        words = evidence.shared_words(comparison, list(by_row), by_sentence=self.find.by_sentence)
        for own, shared in zip(by_row.values(), words, strict=True):
            own |= shared
        if self.find.spans_events:
            are_same = self.is_same_event(best.candidates).tolist()
            for row, own, is_same in zip(rows, all_evidence, are_same, strict=True):
                own["when"] = evidence.when(comparison.batch, row, is_same_event=is_same)
        for row, record, own in zip(rows, records, all_evidence, strict=True):
            own |= {"pinned": True} if record.id in self.shortlist.pinned else {}
            own["cited_by"] = list(self.cited_by[row - 1])
        return [
            replace(record, score=score, meta=record.meta | {evidence.EVIDENCE_KEY: own})
            for record, score, own in zip(records, self._scaled(best).tolist(), all_evidence, strict=True)
        ]

    def for_next_ranker(self) -> Shortlist:
        """Return the same documents as ``results``, as rows, with what was measured on the whole list."""
        best = self._best.candidates
        batch = self.batch.take([0, *best + 1])
        values = {name: column[best] for name, column in self.values.items()}
        measured = Measured(_pairs(self.checkpoint, self.find, batch), values, [self.cited_by[at] for at in best])
        candidates, scores = batch.take(range(1, len(batch))), self._scaled(self._best).tolist()
        return replace(self.shortlist, candidates=candidates, scores=scores, measured=measured)

    @lazy
    def _best(self) -> Ranking:
        """The pinned candidates, and then those that pass the threshold."""
        ranking, threshold, pinned = self.ranking, self.options.min_score, self.shortlist.pinned
        is_pinned = _is_among(self.batch, pinned)[ranking.candidates]
        pins = sorted(
            is_pinned.nonzero()[0], key=lambda rank: pinned.index(self.batch.ids[ranking.candidates[rank] + 1])
        )
        passes = self._scaled(ranking) >= (-np.inf if threshold is None else threshold)
        return ranking.only(np.append(pins, (passes & ~is_pinned).nonzero()[0]).astype(int)[: self.options.top_k])

    def _scaled(self, ranking: Ranking) -> np.ndarray:
        return ranking.scores if self.options.scale_score else ranking.logits


def _not_later(query: Batch) -> Filters:
    """Return a filter that drops papers dated after the query, and keeps undated ones."""
    later = dated(query.fields.date, ">=", query.periods[0][1])
    return later and {"operator": "NOT", "conditions": [later]}


def _counts_in_list(batch: Batch, find: Find) -> TermCounts | None:
    """Count the candidates' terms. The shipped table takes a tracker's or a site's commonest words for rare ones."""
    if not find.counts_its_list or len(batch) <= MIN_LIST:
        return None
    return TermCounts(Sampled(*terms) for terms in counted_terms(batch.features[1:]) if terms)


def _measured(comparison: Comparison, find: Find, scoring: Scoring) -> tuple[Values, list[list[str]]]:
    """Return the signals, and the ids that cite each candidate."""
    values = scoring.completed(find.measure(comparison, scoring.signal_names(in_list=comparison.is_list)))
    return values, evidence.citing_papers(comparison) if find.relation == "citation" else [[]] * comparison.size


def _pairs(checkpoint: Checkpoint, find: Find, batch: Batch) -> list[tuple[object, ...]]:
    query, *candidates = zip(batch.ids, batch.headers["source"].tolist(), map(tuple, batch.periods), strict=True)
    return [(checkpoint.identity, find.scorer_name, query[1:], candidate) for candidate in candidates]


def _is_among(batch: Batch, ids: Collection[str]) -> np.ndarray:
    """Flag the candidates that have one of the ids."""
    return np.array([id_ in ids for id_ in batch.ids[1:]], bool) if ids else np.zeros(len(batch) - 1, bool)
