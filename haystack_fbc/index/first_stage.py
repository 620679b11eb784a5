"""The first stage: preparing a query the way an index's documents were, and finding its candidates."""

import threading
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice

from haystack_fbc.backends.runner import Runtime
from haystack_fbc.index.citation_search import VOTERS, with_most_cited, with_named_authors
from haystack_fbc.index.filters import Filters, all_of
from haystack_fbc.index.floods import beyond_copies
from haystack_fbc.index.hybrid_search import Scores, hybrid_search
from haystack_fbc.index.preparing import Preparer, digested
from haystack_fbc.index.rulings import links_with
from haystack_fbc.index.story_search import with_other_periods
from haystack_fbc.index.view import IndexView
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.idf import Idf
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.archive import ARCHIVE_KEY, Archive
from haystack_fbc.ranking.boilerplate import find_boilerplate
from haystack_fbc.ranking.finds import chosen_find
from haystack_fbc.ranking.items import ItemMaker
from haystack_fbc.ranking.naming import is_sentence
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.ranking.sealing import is_sealed, unsealed
from haystack_fbc.ranking.surroundings import surroundings_of
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, digest_meta
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.pieces import blank_pieces, pieces_of
from haystack_fbc.text.works import Work

SHORTLIST = 100
"""How many candidates the command ranks. The shipped pipelines name the same number."""

_WITNESSES = 12
_MISLEADING_SHARE = 0.15


def candidates_for(top_k: int, shortlist: int = SHORTLIST) -> int:
    return max(shortlist, 2 * top_k)


class FirstStage:
    """Prepares queries and finds their candidates. It is safe to share between threads."""

    def __init__(
        self, index: IndexView, model: str, fields: MetaFields, runtime: Runtime, token: str | None = None
    ) -> None:
        """:param model: The checkpoint whose IDF picks the query's terms.

        It also supplies settings that the index lacks.
        """
        self._index, self._model, self._fields, self._runtime, self._token = index, model, fields, runtime, token
        self._preparer: Preparer | None = None
        self._loading = threading.Lock()

    def prepare(self, query: Record) -> Record:
        """Return the query with its digest, features and vector. Any that it already has are not made again."""
        if is_sealed(query):
            return self._index.shown([self.prepare(unsealed(query))])[0]
        self._index.whole.require()
        built = self._index.whole.provenance()
        settings = DigestSettings.from_fingerprint(built.digest) if built.digest else self._checkpoint.config.digest
        if built.tower and (preparer := self._preparer_for(built.tower)):
            return preparer.prepare([query], settings)[0]
        return replace(digested(query, self._fields.plain(query.content, query.meta), settings), embedding=None)

    def search(
        self, query: Record, count: int, filters: Filters, name: FindName | None = None, *, as_ruled: bool = False
    ) -> list[Record]:
        """Return the best ``count`` candidates for a prepared query, with their scores.

        :param as_ruled: Honour the links that editors have pinned to the query, or blocked from it.
        """
        (find, _), index = chosen_find(self._checkpoint.config, name), self._index
        query = unsealed(query)
        allowed, filters = filters, all_of(filters, self._not_after(query) if find.looks_back else None)
        with index.whole.one_view():
            counts = index.term_counts()
            idf, depth = self._checkpoint.idf_in(counts), max(count, VOTERS) if find.follows_references else count
            best = partial(self._best, query, idf, filters)
            found = self._fetched(scores := best(depth))
            if boilerplate := self._boilerplate(query, list(found.values()), idf, is_narrowed=len(found) < depth):
                best = partial(self._best, self._without(query, boilerplate), idf, filters)
                found = self._fetched(scores := best(depth))
            if len(found) == depth:
                scores = beyond_copies(scores, found, best, index.fetch_to_rank)
            if find.spans_events and len(found) == count and (own_day := self._fields.day(query.meta)):
                days = [day for each in found.values() if (day := self._fields.day(each.meta))]
                scores = with_other_periods(scores, days, own_day, self._fields.date, best)
            if find.follows_references:
                own = self._work(next(iter(surroundings_of(query)), query))
                citing = ((each, cited) for each in found.values() if (cited := self._fields.cited(each.meta)))
                voters = (cited for each, cited in citing if not own.is_same(self._work(each)))
                scores = with_most_cited(index, scores, voters, query_id=query.id, filters=filters)
                if is_sentence(plain := self._fields.plain(query.content, query.meta)):
                    scores = with_named_authors(index, scores, plain.content, count, filters)
            rulings = index.rulings(query.id) if as_ruled and query.id else []
            pinned, blocked = (
                index.passing(links_with(rulings, "pin"), allowed) if rulings else [],
                links_with(rulings, "block"),
            )
            scores = dict.fromkeys(pinned, 1.0) | {
                id_: score for id_, score in scores.items() if id_ not in (*pinned, *blocked)
            }
            found |= self._fetched(set(islice(scores, count)).difference(found))
            # A server may have lost a document since the search.
            kept = index.shown([found[id_] for id_ in islice(scores, count) if id_ in found])
        note = {ARCHIVE_KEY: Archive(counts, boilerplate, pinned)}
        return [replace(each, score=scores[each.id], meta=each.meta | note) for each in kept]

    def _fetched(self, ids: Collection[str]) -> dict[str, Record]:
        return {each.id: each for each in self._index.fetch_to_rank(ids)}

    def _best(self, query: Record, idf: Idf, filters: Filters, top_k: int, more: Filters = None) -> Scores:
        return hybrid_search(
            self._index,
            query_id=query.id,
            digest=Digest.from_meta(query.meta[DIGEST_KEY]),
            vector=query.embedding,
            idf=idf,
            top_k=top_k,
            filters=all_of(filters, more),
            text=f"{self._fields.plain(None, query.meta).title}\n\n{query.content or ''}",
        )

    def _boilerplate(self, query: Record, found: list[Record], idf: Idf, *, is_narrowed: bool) -> frozenset[str]:
        """Return the boilerplate of the nearest documents, if the query has enough of it to have misled the search."""
        own, nearest = pieces_of(query.content or ""), found[:_WITNESSES]
        least = _MISLEADING_SHARE * len(query.content or "")
        if not any(sum(map(len, own & pieces_of(each.content or ""))) > least for each in nearest):
            return frozenset()
        if is_narrowed:
            # A filter may leave too few documents to tell boilerplate by.
            nearest += self._index.fetch_to_rank(
                self._best(query, idf, None, _WITNESSES).keys() - {each.id for each in nearest}
            )
        pieces = find_boilerplate([self._items(each).profile for each in (query, *nearest)], idf)
        return pieces if sum(map(len, own & pieces)) > least else frozenset()

    def _without(self, query: Record, boilerplate: frozenset[str]) -> Record:
        meta = {name: value for name, value in query.meta.items() if name != DIGEST_KEY}
        return self.prepare(Record(id=query.id, content=blank_pieces(query.content or "", boilerplate), meta=meta))

    @cached_property
    def _items(self) -> ItemMaker:
        return ItemMaker(self._checkpoint, Reader(self._checkpoint, self._token), self._fields, None)

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return load_checkpoint(self._model, self._token)

    def _preparer_for(self, identity: str) -> Preparer | None:
        """Return a preparer with the tower that made the index's vectors, if that tower is available."""
        with self._loading:
            if self._preparer is None or self._preparer.tower.identity != identity:
                tower = self._index.whole.kept_tower() or self._checkpoint.tower
                is_the_one = tower.identity == identity
                self._preparer = Preparer(tower, self._runtime, self._fields, self._token) if is_the_one else None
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
