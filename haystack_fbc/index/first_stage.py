"""The first stage: preparing a query the way an index's documents were, and finding its candidates."""

import threading
from dataclasses import replace
from functools import cached_property
from itertools import islice

from haystack_fbc.backends.runner import Runtime
from haystack_fbc.index.citation_search import VOTERS, with_most_cited
from haystack_fbc.index.filters import Filters, all_of
from haystack_fbc.index.hybrid_search import Scores, hybrid_search
from haystack_fbc.index.interface import Index
from haystack_fbc.index.preparing import Preparer, digested
from haystack_fbc.index.story_search import with_other_periods
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.presets import FindName
from haystack_fbc.ranking.finds import chosen_find
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY, Digest, DigestSettings, digest_meta
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.works import Work

SHORTLIST = 100
"""How many candidates the command ranks. The shipped pipelines name the same number."""


def candidates_for(top_k: int, shortlist: int = SHORTLIST) -> int:
    return max(shortlist, 2 * top_k)


class FirstStage:
    """Prepares queries and finds their candidates. It is safe to share between threads."""

    def __init__(
        self, index: Index, model: str, fields: MetaFields, runtime: Runtime, token: str | None = None
    ) -> None:
        """:param model: The checkpoint whose IDF picks the query's terms.

        It also supplies settings that the index lacks.
        """
        self._index, self._model, self._fields, self._runtime, self._token = index, model, fields, runtime, token
        self._preparer: Preparer | None = None
        self._loading = threading.Lock()

    def prepare(self, query: Record) -> Record:
        """Return the query with its digest, features and vector. Any that it already has are not made again."""
        self._index.require()
        built = self._index.provenance()
        settings = DigestSettings.from_fingerprint(built.digest) if built.digest else self._checkpoint.config.digest
        if built.tower and (preparer := self._preparer_for(built.tower)):
            return preparer.prepare([query], settings)[0]
        return replace(digested(query, self._fields.plain(query.content, query.meta), settings), embedding=None)

    def search(self, query: Record, count: int, filters: Filters, name: FindName | None = None) -> list[Record]:
        """Return the best ``count`` candidates for a prepared query, with their scores."""
        (find, _), index = chosen_find(self._checkpoint.config, name), self._index
        filters = all_of(filters, self._not_after(query) if find.looks_back else None)
        digest = Digest.from_meta(query.meta[DIGEST_KEY])

        def best(top_k: int, more: Filters = None) -> Scores:
            return hybrid_search(
                index,
                query_id=query.id,
                digest=digest,
                vector=query.embedding,
                idf=self._checkpoint.idf,
                top_k=top_k,
                filters=all_of(filters, more),
                text=f"{self._fields.plain(None, query.meta).title}\n\n{query.content or ''}",
            )

        with index.one_view():
            scores = best(max(count, VOTERS) if find.follows_references else count)
            found = {each.id: each for each in index.fetch(scores)}
            if find.spans_events and len(found) == count and (own_day := self._fields.day(query.meta)):
                days = [day for each in found.values() if (day := self._fields.day(each.meta))]
                scores = with_other_periods(scores, days, own_day, self._fields.date, best)
            if find.follows_references:
                own = self._work(query)
                citing = ((each, cited) for each in found.values() if (cited := self._fields.cited(each.meta)))
                voters = (cited for each, cited in citing if not own.is_same(self._work(each)))
                scores = with_most_cited(index, scores, voters, query_id=query.id, filters=filters)
            found |= {each.id: each for each in index.fetch(set(islice(scores, count)).difference(found))}
        # A server may have lost a document since the search.
        return [replace(found[id_], score=scores[id_]) for id_ in islice(scores, count) if id_ in found]

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return load_checkpoint(self._model, self._token)

    def _preparer_for(self, identity: str) -> Preparer | None:
        """Return a preparer with the tower that made the index's vectors, if that tower is available."""
        with self._loading:
            if self._preparer is None or self._preparer.tower.identity != identity:
                tower = self._index.kept_tower() or self._checkpoint.tower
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
