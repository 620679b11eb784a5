"""The first stage: preparing a query the way an index's documents were, and finding its candidates."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import islice

from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.idf import Idf
from haystack_fbc.models.vector_marks import FOREIGN_TOWER, mark
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.boilerplate import find_boilerplate
from haystack_fbc.ranking.finds import FINDS, SAME_STORY, USUAL_FINDS
from haystack_fbc.ranking.items import ItemMaker
from haystack_fbc.ranking.naming import is_sentence
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.ranking.sealing import is_sealed, unsealed
from haystack_fbc.ranking.shortlist import Shortlist
from haystack_fbc.ranking.surroundings import surroundings_of
from haystack_fbc.record import Record
from haystack_fbc.retrieval.citation_search import VOTERS, with_most_cited, with_named_authors
from haystack_fbc.retrieval.floods import beyond_copies
from haystack_fbc.retrieval.hybrid_search import Scores, hybrid_search
from haystack_fbc.retrieval.story_search import with_other_periods
from haystack_fbc.retrieval.subject_search import NEARBY_WEIGHT, SENTENCE_WEIGHT, fused, nearby, sentence_terms
from haystack_fbc.stores.filters import Filters, all_of
from haystack_fbc.stores.preparing import Preparer, digested
from haystack_fbc.stores.provenance import Provenance, provenance_of
from haystack_fbc.stores.rulings import links_with
from haystack_fbc.stores.view import IndexView
from haystack_fbc.support.warning import WarnsOnce
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, digest_meta
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.pieces import blank_pieces
from haystack_fbc.text.works import Work

logger = logging.getLogger(__name__)

SHORTLIST = 100
"""How many candidates the command ranks. The shipped pipelines name the same number."""

_WITNESSES = 12
_MISLEADING_SHARE = 0.15


def candidates_for(top_k: int, shortlist: int = SHORTLIST) -> int:
    return max(shortlist, 2 * top_k)


@dataclass
class _Search:
    """One query's search, which each step takes further."""

    query: Record
    idf: Idf
    filters: Filters
    depth: int
    scores: Scores = field(default_factory=dict)
    fetched: dict[str, Record] = field(default_factory=dict)


class FirstStage:
    """Prepares queries and finds their candidates. It is safe to share between threads."""

    def __init__(
        self, index: IndexView, model: str | Checkpoint, fields: MetaFields, runtime: Runtime, token: str | None = None
    ) -> None:
        """:param model: The checkpoint whose IDF picks the query's terms.

        It also supplies settings that the index lacks.
        """
        self._index, self._model, self._fields, self._runtime, self._token = index, model, fields, runtime, token
        self._preparer: Preparer | None = None
        self._loading, self._warn = threading.Lock(), WarnsOnce(logger)

    def prepare(self, query: Record) -> Record:
        """Return the query with its digest, features and vector. Any that it already has are not made again."""
        if is_sealed(query):
            return self._index.shown([self.prepare(unsealed(query))])[0]
        self._index.whole.require()
        (query,), built = self._index.with_links([query]), self._index.whole.provenance()
        settings = DigestSettings.from_fingerprint(built.digest) if built.digest else self._checkpoint.config.digest
        if built.tower and (preparer := self._preparer_for(built.tower)):
            return preparer.prepare([query], settings, as_queries=True)[0]
        vector = self._brought_vector(query, built)
        result = digested(query, self._fields.plain(query.content, query.meta), settings)
        marks = mark(built.tower, vector) if vector and built.tower and built.tower != FOREIGN_TOWER else {}
        return replace(result, embedding=vector, meta=result.meta | {DIGEST_KEY: result.meta[DIGEST_KEY] | marks})

    def search(
        self, query: Record, count: int, filters: Filters, name: FindName | None = None, *, as_ruled: bool = False
    ) -> Shortlist:
        """Return the best ``count`` candidates for a prepared query, with their scores.

        :param as_ruled: Honour the links that editors have pinned to the query, or blocked from it.
        """
        find, index = FINDS[name] if name else USUAL_FINDS[self._checkpoint.config.relation], self._index
        query = unsealed(query)
        allowed, filters = filters, all_of(filters, self._not_after(query) if find.looks_back else None)
        with index.whole.one_view():
            counts = index.term_counts()
            idf, depth = self._checkpoint.idf_in(counts), max(count, VOTERS) if find.follows_references else count
            search = _Search(query, idf, filters, depth)
            boilerplate = self._by_whole_text(search)
            if find.by_sentence:
                self._by_sentence(search)
            if find is SAME_STORY:
                self._from_other_periods(search)
            if find.follows_references:
                self._by_references(search)
            if find.relation == "citation" and is_sentence(plain := self._fields.plain(query.content, query.meta)):
                search.scores = with_named_authors(index, search.scores, plain.content, count, filters)
            pinned = self._as_ruled(search, allowed) if as_ruled and query.id else []
            kept = index.shown(self._documents(search, count))
        return Shortlist([replace(each, score=search.scores[each.id]) for each in kept], counts, boilerplate, pinned)

    def _brought_vector(self, query: Record, built: Provenance) -> Sequence[float] | None:
        """Return the query's own vector, if it can be compared with those of an index whose embedder we lack."""
        own = provenance_of(query)
        if built.width and own.width == built.width and own.tower == built.tower:
            return query.embedding
        if built.width:
            found = f"one {own.width} wide, by another embedder" if own.width else "none"
            self._warn(
                f"only words are searched, since the index has vectors {built.width} wide and the query has {found}. "
                "Give the query as a Document, with an embedding by the index's embedder."
            )
        return None

    def _by_whole_text(self, search: _Search) -> frozenset[str]:
        """Search by words and meaning, and again if boilerplate or copies fill the list. Return the boilerplate."""
        search.scores = self._best(search, search.depth)
        if boilerplate := self._boilerplate(search):
            search.query = self._without(search.query, boilerplate)
            search.scores = self._best(search, search.depth)
        self._beyond_copies(search, partial(self._best, search))
        return boilerplate

    def _beyond_copies(self, search: _Search, deeper: Callable[[int], Scores]) -> None:
        if len(found := {each.id: each for each in self._documents(search)}) == search.depth:
            search.scores = beyond_copies(search.scores, found, deeper, self._index.fetch_to_rank)

    def _by_sentence(self, search: _Search) -> None:
        before = search.scores
        if groups := sentence_terms(self._items(search.query).profile, search.idf):
            found = self._index.search_groups(groups, search.depth + 1, search.filters)
            others = [id_ for id_ in found if id_ != search.query.id]
            search.scores = fused(search.scores, others, SENTENCE_WEIGHT, search.depth)
        if day := self._fields.day(search.query.meta):
            others = list(self._best(search, search.depth, nearby(self._fields.date, day)))
            search.scores = fused(search.scores, others, NEARBY_WEIGHT, search.depth)
        # These searches find the copies again.
        self._beyond_copies(search, lambda _: before)

    def _from_other_periods(self, search: _Search) -> None:
        if len(found := self._documents(search)) == search.depth and (own_day := self._fields.day(search.query.meta)):
            days = [day for each in found if (day := self._fields.day(each.meta))]
            search.scores = with_other_periods(
                search.scores, days, own_day, self._fields.date, partial(self._best, search)
            )

    def _by_references(self, search: _Search) -> None:
        own = self._work(next(iter(surroundings_of(search.query).parts), search.query))
        citing = ((each, cited) for each in self._documents(search) if (cited := self._fields.cited(each.meta)))
        voters = (cited for each, cited in citing if not own.is_same(self._work(each)))
        search.scores = with_most_cited(
            self._index, search.scores, voters, query_id=search.query.id, filters=search.filters
        )

    def _as_ruled(self, search: _Search, allowed: Filters) -> list[str]:
        """Put the pinned links first, and return them. Take the blocked ones out."""
        if not (rulings := self._index.rulings(search.query.id)):
            return []
        pinned, blocked = self._index.passing(links_with(rulings, "pin"), allowed), links_with(rulings, "block")
        others = {id_: score for id_, score in search.scores.items() if id_ not in (*pinned, *blocked)}
        search.scores = dict.fromkeys(pinned, 1.0) | others
        return pinned

    def _documents(self, search: _Search, count: int | None = None) -> list[Record]:
        """Return the best so far. A server may have lost one since it was found."""
        ids = list(islice(search.scores, count))
        if missing := [id_ for id_ in ids if id_ not in search.fetched]:
            search.fetched |= {each.id: each for each in self._index.fetch_to_rank(missing)}
        return [search.fetched[id_] for id_ in ids if id_ in search.fetched]

    def _best(self, search: _Search, top_k: int, more: Filters = None) -> Scores:
        query = search.query
        return hybrid_search(
            self._index,
            query_id=query.id,
            digest=Digest.from_meta(query.meta[DIGEST_KEY]),
            vector=query.embedding,
            idf=search.idf,
            top_k=top_k,
            filters=all_of(search.filters, more),
            text=f"{self._fields.plain(None, query.meta).title}\n\n{query.content or ''}",
        )

    def _boilerplate(self, search: _Search) -> frozenset[str]:
        """Return the boilerplate of the nearest documents, if the query has enough of it to have misled the search."""
        query, found = search.query, self._documents(search)
        own, nearest = self._items(query).profile, found[:_WITNESSES]
        least = _MISLEADING_SHARE * len(query.content or "")
        if not any(own.piece_keys.length_in(self._items(each).profile.piece_keys) > least for each in nearest):
            return frozenset()
        if len(found) < search.depth:
            # A filter may leave too few documents to tell boilerplate by.
            nearest += self._index.fetch_to_rank(
                sorted(self._best(replace(search, filters=None), _WITNESSES).keys() - {each.id for each in nearest})
            )
        pieces = find_boilerplate([self._items(each).profile for each in (query, *nearest)], search.idf)
        return pieces if sum(map(len, own.pieces & pieces)) > least else frozenset()

    def _without(self, query: Record, boilerplate: frozenset[str]) -> Record:
        meta = {name: value for name, value in query.meta.items() if name != DIGEST_KEY}
        return self.prepare(replace(query, content=blank_pieces(query.content or "", boilerplate), meta=meta))

    @cached_property
    def _items(self) -> ItemMaker:
        return ItemMaker(self._checkpoint, Reader(self._checkpoint, self._token), self._fields, None)

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return self._model if isinstance(self._model, Checkpoint) else load_checkpoint(self._model, self._token)

    def _preparer_for(self, identity: str) -> Preparer | None:
        """Return a preparer with the tower that made the index's vectors, if that tower is available."""
        with self._loading:
            if self._preparer is None or self._preparer.tower.identity != identity:
                own = self._checkpoint.tower
                tower = own if own.identity == identity else self._index.whole.kept_tower() or own
                is_the_one = tower.identity == identity
                self._preparer = (
                    Preparer(self._checkpoint, self._runtime, self._fields, self._token, tower) if is_the_one else None
                )
            return self._preparer

    def _not_after(self, query: Record) -> Filters:
        """Return a filter that drops papers dated after the query, and keeps undated ones."""
        if not (period := self._fields.period(query.meta)):
            return None
        later = {"field": f"meta.{self._fields.date}", "operator": ">=", "value": period[1].isoformat()}
        return {"operator": "NOT", "conditions": [later]}

    def _work(self, document: Record) -> Work:
        plain = self._fields.plain(document.content, document.meta)
        return Work.of(plain.title, digest_meta(document.meta).get("terms", "").split())
