"""Answering ``related`` and ``match``. The command, the service and the agents' tools all come through here.

``Searcher.related`` is the place to start. It runs the steps of ``query.py``, as the shipped pipelines do.
"""

import logging
import math
import threading
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from haystack_fbc.errors import InputError, UnknownIdError
from haystack_fbc.jobs import boxes
from haystack_fbc.jobs.citation_keys import cited_ids
from haystack_fbc.jobs.stories import story_neighbours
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
from haystack_fbc.readers.documents import draft_of, from_draft
from haystack_fbc.readers.papers.bibtex_writer import OWN_KEY, citation_key, distinct_keys
from haystack_fbc.record import Record
from haystack_fbc.retrieval import with_copies
from haystack_fbc.stores.filters import Filters
from haystack_fbc.stores.opening import checkpoint_of, open_index
from haystack_fbc.stores.overrides import links_with
from haystack_fbc.stores.view import Audience, IndexView
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta
from haystack_fbc.text.fields import MetaFields, as_ids
from haystack_fbc.text.formats import PasteFormat

logger = logging.getLogger(__name__)

_CACHED_LOGITS, _CACHED_NEIGHBOURS = 50_000, 4_000
# Lists that will be merged are at least this long.
_MERGE_DEPTH = 50

Query = str | FileDocument
"""A stored document's id, or a document from a file or a pasted text."""


@dataclass(frozen=True, kw_only=True)
class SearcherSettings:
    """What all queries of one run or service share."""

    index: str
    """A folder or a URL."""
    model: str | None = None
    """The checkpoint. The default is the one that the index was built with."""
    fast: bool = False
    """Stop after the light ranker."""
    index_fields: Mapping[str, str] = field(default_factory=dict)
    """What an index on a search engine calls the title, body and date."""
    standing: Filters = None
    unpublished: bool = False

    @property
    def audience(self) -> Audience:
        return Audience(unpublished=self.unpublished, standing=self.standing, model=self.model)


@dataclass(frozen=True, kw_only=True)
class QueryOptions(RankOptions):
    """What one query asks for."""

    filters: Filters = None
    is_readers_box: bool = False

    def for_readers(self) -> Self:
        """Return the options that ask for the box of links that readers see, which ``boxes.py`` describes."""
        return replace(self, as_box=True, is_readers_box=True)


@dataclass(frozen=True, kw_only=True)
class Answer:
    """A query with its results, best first. Each result has its score, and its evidence in ``meta``."""

    query: Record
    related: list[Record]
    of_papers: bool
    citing: dict[str, Record] = field(default_factory=dict)
    """The papers that the evidence names, by id."""
    other_queries: Sequence[Record] = ()
    """Any further queries that share this list."""

    @property
    def queries(self) -> list[Record]:
        return [self.query, *self.other_queries]

    @property
    def cited(self) -> frozenset[str]:
        """The ids of the papers that the query cites already."""
        return MetaFields().cited(self.query.meta) if self.of_papers else frozenset()

    def query_of(self, result: Record) -> Record:
        """Return the query that a result's evidence is about."""
        closest = result.meta[EVIDENCE_KEY].get("closest_to")
        return next((query for query in self.other_queries if query.id == closest), self.query)


class _Stages:
    """The retriever and the rankers of one checkpoint."""

    def __init__(self, index: IndexView, model: str) -> None:
        self.model, self.retriever = model, Retriever(index, model, Runtime())
        matcher = Matcher(load_checkpoint(model), Runtime(), cached_logits=_CACHED_LOGITS)
        self.light, self.fbc = Ranker(matcher, "light"), Ranker(matcher, "fbc")


class Searcher:
    """Finds related documents in an index. Threads may share one.

    Unpublished documents, and those that fail the standing filter, are as if they were not stored.
    """

    def __init__(self, settings: SearcherSettings) -> None:
        self.settings = settings
        self.index = IndexView(open_index(settings.index, settings.index_fields), settings.audience)
        self.index.unfiltered.require()
        self._loaded: _Stages | None = None
        self._loading = threading.Lock()
        self._neighbours: LRUCache[tuple[str, str], dict[str, float]] = LRUCache(_CACHED_NEIGHBOURS)

    def close(self) -> None:
        self.index.unfiltered.close()

    def related(self, query: Query, options: QueryOptions) -> Answer:
        """Return the stored documents that belong with a query."""
        return self.answer(self.prepare(self.document(query)), options)

    def document(self, query: Query) -> Record:
        """Fetch the document that an id names. A draft instead gets the papers that it cites as its references."""
        if isinstance(query, str):
            if not (stored := self.index.fetch([query])):
                self.index.unfiltered.require()
                raise UnknownIdError(f"No document has the id {query!r}.")
            return stored[0]
        draft = as_record(query)
        # Only the library can tell whether a bare @name is a citation.
        if not (ids := cited_ids(self.index, query.passages)):
            return draft
        references = list(dict.fromkeys([*as_ids(draft.meta.get("references")), *ids.values()]))
        return replace(draft, meta=draft.meta | {"references": references})

    def prepare(self, document: Record) -> Record:
        """Return a document with the digest, features and vector that a query needs."""
        return self._stages.retriever.prepare(document)

    def answer(self, prepared: Record, options: QueryOptions) -> Answer:
        """Rank a prepared query's candidates, and fetch the best with their evidence."""
        ranked = self.rank(prepared, options)
        if ranked and options.is_readers_box:
            ranked = boxes.box_of(ranked, options)
        related = self._with_citation_keys(ranked.results()) if ranked else []
        return Answer(query=prepared, related=related, of_papers=self.holds_papers, citing=self._citing(related))

    def rank(self, prepared: Record, options: QueryOptions) -> Ranked | None:
        """Retrieve and order a prepared query's candidates, if it has any."""
        ranker = self.ranker
        find = chosen_find(ranker.checkpoint.config, options.find or self.default_find)[0].name
        count = candidates_for(options.top_k, boxes.SHORTLIST if options.is_readers_box else SHORTLIST)
        # Editors pin links to whole documents, and not to the passages of one.
        is_whole = prepared.surroundings is None
        shortlist = self._stages.retriever.search(prepared, count, options.filters, find, overrides=is_whole)
        # A box has thresholds of its own, which ``box_of`` applies afterwards.
        min_score = None if options.is_readers_box else options.min_score
        return ranker.rank(prepared, shortlist, replace(options, find=find, min_score=min_score))

    def related_to_all(self, ids: Sequence[str], options: QueryOptions) -> Answer:
        """Return one list for several stored documents. Each result has the evidence of the one it is closest to."""
        queries = [self.prepare(self.document(id_)) for id_ in ids]
        deeper = replace(options, top_k=max(2 * options.top_k, _MERGE_DEPTH) + len(ids), min_score=None, explained=None)
        results = [(result, query.id) for query in queries for result in self.answer(query, deeper).related]
        left_out = {*ids, *self.blocked(ids, {result.id for result, _ in results})}
        if options.exclude_cited:
            left_out.update(*(MetaFields().cited(query.meta) for query in queries))
        related = _merge([(result, query_id) for result, query_id in results if result.id not in left_out], options)
        return Answer(
            query=queries[0],
            other_queries=queries[1:],
            related=related,
            of_papers=self.holds_papers,
            citing=self._citing(related),
        )

    def blocked(self, articles: Sequence[str], among: Collection[str]) -> set[str]:
        """Return the ids that editors have blocked from any of the articles, with their copies among these ids."""
        links = {link for id_ in articles for link in links_with(self.index.overrides(id_), "block")}
        if not (originals := self.index.fetch(sorted(links)) if links else []):
            return set()
        batches = self.ranker.completed(originals), self.ranker.completed(self.index.fetch(sorted(among)))
        return with_copies(*batches, self.ranker.checkpoint.idf_in(self.index.term_counts()))

    def citation_scores(self, prepared: Record, ids: Sequence[str]) -> dict[str, float]:
        """Return the scores that these stored papers would have as citations, beside the usual candidates."""
        shortlist = self._stages.retriever.search(prepared, SHORTLIST, None)
        shortlist = replace(shortlist, candidates=shortlist.candidates + self.index.batch_of(ids))
        ranked = self.ranker.rank(prepared, shortlist, RankOptions(find="to-cite"))
        scores = ranked.scores() if ranked else {}
        return {id_: scores[id_] for id_ in ids if id_ in scores}

    def story_neighbours(self, document: Record) -> dict[str, float]:
        """Return a document's nearest neighbours, with their scores for ``same-story``."""
        stages = self._stages
        return story_neighbours(stages.retriever.prepare(document), stages.retriever, stages.light)

    def cached_story_neighbours(self, id_: str, version: str) -> dict[str, float]:
        """Return a stored article's ``story_neighbours``, which are cached for one ``version`` of the index."""
        if (neighbours := self._neighbours.get((version, id_))) is None:
            neighbours = self.story_neighbours(self.document(id_))
            self._neighbours.put((version, id_), neighbours)
        return neighbours

    def nearest(self, document: Record, count: int, find: FindName | None = None) -> Shortlist:
        """Return the retriever's candidates for a document. None is left out for being later than it."""
        query = without_date(document) if self.holds_papers else document
        return self._stages.retriever.search(self.prepare(query), count, None, find)

    @property
    def ranker(self) -> Ranker:
        return self._stages.light if self.settings.fast else self._stages.fbc

    @property
    def config(self) -> CheckpointConfig:
        """The settings of the checkpoint. Reading them loads no network."""
        model = checkpoint_of(self.index.unfiltered.provenance(), self.settings.model)
        return load_checkpoint(model or DEFAULT_PRESET).config

    @property
    def default_find(self) -> FindName | None:
        """``same-subject`` if the checkpoint has it. Otherwise the ranker chooses."""
        return "same-subject" if "same-subject" in self.config.scorers else None

    @property
    def holds_papers(self) -> bool:
        return self.config.relation == "citation"

    @property
    def paste_format(self) -> PasteFormat:
        """How to read pasted text: a paper as its source, and any other as a stored one, with its code and markup."""
        return "detect" if self.holds_papers else "text"

    @property
    def _stages(self) -> _Stages:
        """The retriever and the rankers. They are loaded at first use, and again if the index changes checkpoint."""
        built = self.index.unfiltered.provenance()
        with self._loading:
            if self._loaded is None or self._loaded.model != (self.settings.model or built.model or DEFAULT_PRESET):
                self._loaded = _Stages(self.index, checkpoint_of(built, self.settings.model) or DEFAULT_PRESET)
            return self._loaded

    def _with_citation_keys(self, results: list[Record]) -> list[Record]:
        """Give each paper whose id is no valid BibTeX key a key that no other paper of the library has."""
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


def pasted(text: str, name: str, format_: PasteFormat = "text", **fields: object) -> FileDocument:
    """Turn pasted text into a document, as if it were a file. A first line that looks like a title may become it.

    :param name: What messages call it.
    """
    draft = draft_of(text.replace("\r\n", "\n"), format_, name, has_title=bool(fields.get("title")))
    draft.fields |= {field: value for field, value in fields.items() if value}
    if (document := from_draft(draft, name, "")).is_empty:
        raise InputError(f"{name} is empty.")
    return replace(document, id="", source=text)


def as_record(document: FileDocument) -> Record:
    return Record(id=document.id, content=document.content, meta=document.meta)


def without_date(document: Record) -> Record:
    return replace(document, meta=document.meta | {"date": None})


def is_pinned(result: Record) -> bool:
    return "pinned" in result.meta[EVIDENCE_KEY]


def _merge(results: Sequence[tuple[Record, str]], options: QueryOptions) -> list[Record]:
    """Merge results, each with its query's id. A document's score is the probability that it belongs with any query."""
    by_id: dict[str, list[tuple[Record, str]]] = defaultdict(list)
    for result, query_id in results:
        by_id[result.id].append((result, query_id))
    merged = []
    for pairs in by_id.values():
        best, query_id = max(pairs, key=lambda pair: (is_pinned(pair[0]), pair[0].score or 0))
        score = 1 - math.prod(1 - (result.score or 0) for result, _ in pairs)
        if is_pinned(best) or score >= (options.min_score or 0):
            evidence = best.meta[EVIDENCE_KEY] | {"closest_to": query_id}
            merged.append(replace(best, score=score, meta=best.meta | {EVIDENCE_KEY: evidence}))
    return sorted(merged, key=lambda result: (not is_pinned(result), -(result.score or 0)))[: options.top_k]


def match(ranker: Ranker, first: Record, second: Record, find: FindName | None = None) -> Answer:
    """Score ``second`` against ``first``. It needs no index."""
    # The two may share an id, and a ranker leaves out a candidate with the query's.
    query, candidate = _with_digest(ranker, replace(first, id="A")), _with_digest(ranker, replace(second, id="B"))
    shortlist, options = Shortlist(candidates=ranker.completed([candidate])), RankOptions(find=find)
    if not (ranked := ranker.rank(query, shortlist, options)):
        logger.warning("Warning: B is dated after A, which could not have cited it. The score is of the texts alone.")
        ranked = ranker.rank(without_date(query), shortlist, options)
    assert ranked
    return Answer(
        query=replace(query, id=first.id),
        related=[replace(ranked.results()[0], id=second.id)],
        of_papers=ranker.checkpoint.config.relation == "citation",
    )


def _with_digest(ranker: Ranker, document: Record) -> Record:
    """Return a document with the digest that it is ranked by, so that a page can mark its key sentences."""
    if document.withheld:
        return document
    digest, brought = ranker.completed([document]).documents[0].digest, digest_meta(document.meta)
    if all(brought.get(key) == digest[key] for key in ("source", "settings")):
        return document
    return replace(document, meta=document.meta | {DIGEST_KEY: digest})
