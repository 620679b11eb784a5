"""Answering queries from an index. It runs the stages that the shipped pipelines run."""

import math
import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from haystack_fbc.errors import UnknownIdError
from haystack_fbc.jobs import boxes
from haystack_fbc.jobs.citation_keys import cited_ids
from haystack_fbc.jobs.conditions import fields_in
from haystack_fbc.jobs.requests import Query, QueryOptions, Scope
from haystack_fbc.jobs.stories import links_of
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.config import CheckpointConfig
from haystack_fbc.presets import DEFAULT_PRESET, FindName
from haystack_fbc.query import SHORTLIST, Ranked, Ranker, Retriever, Shortlist, candidates_for
from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.ranking.finds import chosen_find
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.options import RankOptions
from haystack_fbc.readers.columns import FileDocument
from haystack_fbc.readers.papers.bibtex_writer import OWN_KEY, citation_key, distinct_keys
from haystack_fbc.record import Record
from haystack_fbc.retrieval import with_copies
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.opening import checkpoint_of, open_index
from haystack_fbc.stores.overrides import links_with
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.fields import MetaFields, as_ids
from haystack_fbc.text.formats import PasteFormat

_KEPT_LOGITS, _KEPT_STORY_LINKS = 50_000, 4_000
_FROM_EACH = 50


@dataclass(frozen=True)
class Answer:
    name: str | list[str] | None
    """The query's id, if it has one, or the ids of several that were asked together."""
    query: Record
    related: list[Record]
    citing: dict[str, Record] = field(default_factory=dict)
    """The papers that the evidence names, by id."""
    other_queries: Sequence[Record] = ()
    of_papers: bool = False

    @property
    def cited(self) -> frozenset[str]:
        """The ids of the papers that the query cites already."""
        return MetaFields().cited(self.query.meta) if self.of_papers else frozenset()

    def query_of(self, result: Record) -> Record:
        closest = result.meta[EVIDENCE_KEY].get("closest_to")
        return next((query for query in self.other_queries if query.id == closest), self.query)


class _Stages:
    """The first stage and the rankers of one checkpoint."""

    def __init__(self, index: IndexView, model: str) -> None:
        self.model, self.retriever = model, Retriever(index, model, Runtime())
        matcher = Matcher(load_checkpoint(model), Runtime(), cached_logits=_KEPT_LOGITS)
        self.light, self.fbc = Ranker(matcher, "light"), Ranker(matcher, "fbc")


class Searcher:
    """Finds related documents in an index. It is safe to share between threads.

    Unpublished documents, and those that fail the standing filter, are as if they were not stored.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        audience = Audience(unpublished=scope.unpublished, standing=scope.standing, model=scope.model)
        self.index = IndexView(open_index(scope.index, scope.index_fields), audience)
        self._loaded: _Stages | None = None
        self._loading = threading.Lock()
        self._story_links: LRUCache[tuple[str, str], dict[str, float]] = LRUCache(_KEPT_STORY_LINKS)
        self.index.unfiltered.require()

    @property
    def ranker(self) -> Ranker:
        return self._stages().light if self._scope.fast else self._stages().fbc

    @property
    def holds_papers(self) -> bool:
        return self.config.relation == "citation"

    @property
    def paste_format(self) -> PasteFormat:
        """A paper is pasted as its source. Any other text is read as a stored one is, with its code and markup."""
        return "detect" if self.holds_papers else "text"

    @property
    def config(self) -> CheckpointConfig:
        """The settings of its checkpoint. Reading them loads no network."""
        return load_checkpoint(
            checkpoint_of(self.index.unfiltered.provenance(), self._scope.model) or DEFAULT_PRESET
        ).config

    def find_for(self, wanted: QueryOptions) -> FindName | None:
        """Return the requested find, or same-subject by default."""
        return wanted.find or ("same-subject" if "same-subject" in self.config.scorers else None)

    def related(self, query: Query, wanted: QueryOptions) -> Answer:
        return replace(self.answer(self.prepared(self.document(query)), wanted), name=name_of(query))

    def related_to_all(self, ids: Sequence[str], wanted: QueryOptions) -> Answer:
        """Return one list for several stored documents. Each result has the evidence of the one it is closest to."""
        queries = [self.prepared(self.document(id_)) for id_ in ids]
        deeper = replace(wanted, top_k=max(2 * wanted.top_k, _FROM_EACH) + len(ids), min_score=None, explained=None)
        lists = [self.answer(query, deeper).related for query in queries]
        blocked = self.blocked(ids, {result.id for results in lists for result in results})
        lists = [[result for result in results if result.id not in blocked] for results in lists]
        related = _merged(lists, queries, wanted)
        return Answer(list(ids), queries[0], related, self._citing(related), queries[1:], self.holds_papers)

    def blocked(self, articles: Sequence[str], among: Collection[str]) -> set[str]:
        """Return the ids that editors have blocked from any of the articles, with their copies among these ids."""
        links = {link for id_ in articles for link in links_with(self.index.overrides(id_), "block")}
        if not (originals := self.index.fetch(sorted(links)) if links else []):
            return set()
        batches = self.ranker.completed(originals), self.ranker.completed(self.index.fetch(sorted(among)))
        return with_copies(*batches, self.ranker.checkpoint.idf_in(self.index.term_counts()))

    def prepared(self, document: Record) -> Record:
        return self._stages().retriever.prepare(document)

    def answer(self, prepared: Record, wanted: QueryOptions) -> Answer:
        ranked = self.ranked(prepared, wanted)
        if ranked and wanted.is_readers_box:
            ranked = boxes.box_of(ranked, wanted)
        related = self._keyed(ranked.results()) if ranked else []
        return Answer(prepared.id or None, prepared, related, self._citing(related), of_papers=self.holds_papers)

    def ranked(self, prepared: Record, wanted: QueryOptions) -> Ranked | None:
        """Find and order a query's candidates. For a box no network runs, and no threshold applies yet."""
        ranker = self.ranker
        find = chosen_find(ranker.checkpoint.config, self.find_for(wanted))[0]
        options = replace(wanted, find=find.name, min_score=None if wanted.is_readers_box else wanted.min_score)
        count = candidates_for(wanted.top_k, boxes.SHORTLIST if wanted.is_readers_box else SHORTLIST)
        is_whole = prepared.surroundings is None
        shortlist = self._stages().retriever.search(prepared, count, wanted.filters, find.name, overrides=is_whole)
        return ranker.rank(prepared, shortlist, options)

    def scores(self, prepared: Record, ids: Sequence[str]) -> dict[str, float]:
        """Return the scores that these stored papers would have as citations, beside the usual candidates."""
        shortlist = self._stages().retriever.search(prepared, SHORTLIST, None)
        shortlist = replace(shortlist, candidates=shortlist.candidates + self.index.batch_of(ids))
        ranked = self.ranker.rank(prepared, shortlist, RankOptions(find="to-cite"))
        scores = ranked.scores() if ranked else {}
        return {id_: scores[id_] for id_ in ids if id_ in scores}

    def story_links(self, document: Record) -> dict[str, float]:
        """Return a document's nearest neighbours, with their scores for ``same-story``."""
        stages = self._stages()
        return links_of(stages.retriever.prepare(document), stages.retriever, stages.light)

    def kept_story_links(self, id_: str, state: str) -> dict[str, float]:
        """Return a stored article's ``story_links``, which are cached while the index is in this ``state``."""
        if (links := self._story_links.get((state, id_))) is None:
            self._story_links.put((state, id_), links := self.story_links(self.document(id_)))
        return links

    def nearest(self, document: Record, count: int, find: FindName | None = None) -> Shortlist:
        """Return the first stage's candidates for a document. None is left out for being later than it."""
        retriever = self._stages().retriever
        asking = replace(document, meta=document.meta | {"date": None}) if self.holds_papers else document
        return retriever.search(retriever.prepare(asking), count, None, find)

    def document(self, query: Query) -> Record:
        if isinstance(query, FileDocument):
            return self._with_cited(query)
        if not (stored := self.index.fetch([query])):
            self.index.unfiltered.require()
            raise UnknownIdError(f"No document has the id {query!r}.")
        return stored[0]

    def unknown(self, ids: list[str]) -> list[str]:
        known = set(self.index.rows_of(ids))
        return [id_ for id_ in ids if id_ not in known]

    def unused_fields(self) -> list[str]:
        """Return the standing filter's fields that no document has. With ``!=``, such a field hides nothing."""
        names = dict.fromkeys(fields_in(standing) if (standing := self._scope.standing) else [])
        has_any = self.index.unfiltered.has_any
        return [name for name in names if not has_any({"field": name, "operator": "!=", "value": None})]

    def check(self) -> None:
        """Raise unless the index can be searched under the standing filter."""
        self.index.unfiltered.require()
        self.index.has_any()

    def size(self) -> int:
        """Return how many documents may be seen."""
        return self.index.count()

    def state(self, filters: Filters = None) -> str:
        """Return a text that changes whenever an answer may."""
        return self.index.version(filters)

    def close(self) -> None:
        self.index.unfiltered.close()

    def _stages(self) -> _Stages:
        """Return the first stage and the ranker, reloading them if the index now has another checkpoint."""
        built = self.index.unfiltered.provenance()
        with self._loading:
            if self._loaded is None or self._loaded.model != (self._scope.model or built.model or DEFAULT_PRESET):
                self._loaded = _Stages(self.index, checkpoint_of(built, self._scope.model) or DEFAULT_PRESET)
            return self._loaded

    def _with_cited(self, draft: FileDocument) -> Record:
        """Add the ids that the draft's keys stand for to its references. A bare ``@name`` counts only now."""
        record = as_record(draft)
        if not (ids := cited_ids(self.index, draft.passages)):
            return record
        references = list(dict.fromkeys([*as_ids(record.meta.get("references")), *ids.values()]))
        return replace(record, meta=record.meta | {"references": references})

    def _keyed(self, results: list[Record]) -> list[Record]:
        if not self.holds_papers or all(citation_key(result.id) == result.id for result in results):
            return results
        keys = distinct_keys(self.index.ids())
        return [
            replace(result, meta=result.meta | {OWN_KEY: keys[result.id]}) if result.id in keys else result
            for result in results
        ]

    def _citing(self, results: Sequence[Record]) -> dict[str, Record]:
        ids = list({id_ for paper in results for id_ in paper.meta[EVIDENCE_KEY]["cited_by"]})
        return {paper.id: paper for paper in self.index.fetch(ids)} if ids else {}


def as_record(document: FileDocument) -> Record:
    return Record(id=document.id, content=document.content, meta=document.meta)


def name_of(query: Query) -> str | None:
    return query if isinstance(query, str) else query.id or None


def _merged(lists: Sequence[Sequence[Record]], queries: Sequence[Record], wanted: QueryOptions) -> list[Record]:
    """Merge the queries' lists. A result's score is the probability that it belongs with any of them."""
    left_out = {query.id for query in queries}
    if wanted.exclude_cited:
        left_out.update(*(MetaFields().cited(query.meta) for query in queries))
    by_id: dict[str, list[tuple[Record, str]]] = defaultdict(list)
    for query, results in zip(queries, lists, strict=True):
        for result in results:
            by_id[result.id].append((result, query.id))
    joined = [_joined(matches) for id_, matches in by_id.items() if id_ not in left_out]
    joined.sort(key=lambda result: (not _is_pinned(result), -(result.score or 0)))
    return [result for result in joined if _is_pinned(result) or (result.score or 0) >= (wanted.min_score or 0)][
        : wanted.top_k
    ]


def _is_pinned(result: Record) -> bool:
    return "pinned" in result.meta[EVIDENCE_KEY]


def _joined(results: Sequence[tuple[Record, str]]) -> Record:
    best, query = max(results, key=lambda result: (_is_pinned(result[0]), result[0].score or 0))
    score = 1 - math.prod(1 - (result.score or 0) for result, _ in results)
    return replace(best, score=score, meta=best.meta | {EVIDENCE_KEY: best.meta[EVIDENCE_KEY] | {"closest_to": query}})
