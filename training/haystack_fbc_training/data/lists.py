"""Candidate lists: each query with its candidates, and their signals as the ranker measures them."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.models.term_counts import SAMPLE_SIZE, Sampled, TermCounts
from haystack_fbc.ranking.boilerplate import find_boilerplate
from haystack_fbc.ranking.comparison import Comparison, Embed
from haystack_fbc.ranking.finds import ALWAYS_MEASURED, Find
from haystack_fbc.ranking.profile import Item, Profile
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.ranking.signals import Values
from haystack_fbc.ranking.without_boilerplate import without_boilerplate
from haystack_fbc_training.data.mined import Mined, Query, Split
from haystack_fbc_training.progress import track


@dataclass(frozen=True, kw_only=True)
class CandidateList:
    set_name: str
    split: Split
    story: int
    query: Item
    candidates: Sequence[Item]
    labels: np.ndarray
    partners: int
    """How many related documents the query has, found or not."""
    kin: Sequence[Item]
    """The documents that must not be used as the query's negatives."""
    archive: Sequence[Item]
    """All the documents that training may see in the query's collection."""
    draft: Sequence[Item] = ()
    """If the query is a passage, the other parts of its draft."""
    paragraph: Item | None = None
    is_pair: bool
    find: Find
    idf: Idf
    shipped_idf: Idf
    """It is all that a ranker has behind another retriever than ours."""
    has_signals: bool
    reads_excerpts: bool = False
    embed: Embed | None = None
    chosen: np.ndarray | None = None
    """Which of the query's sentences a network reads beside each candidate, if it does not read the whole."""
    values: Values = field(default_factory=dict)

    @property
    def teaches(self) -> bool:
        """Whether a network can learn from it: it is a labelled pair, or has both a partner and a negative."""
        return self.is_pair or bool(self.labels.any() and not self.labels.all())

    @property
    def is_dated(self) -> bool:
        dates = [item.year if self.find.looks_back else item.day for item in (self.query, *self.candidates)]
        return self.has_signals and any(dates[1:]) and bool(dates[0] or self.find.looks_back)

    def comparison(self) -> Comparison:
        return Comparison(
            self.query, self.candidates, self.idf, draft=self.draft, paragraph=self.paragraph, embed=self.embed
        )

    def measured(self, given: Comparison | None = None, names: Collection[str] | None = None) -> "CandidateList":
        """Return the list with its signals. By default they are those that training weighs."""
        if not self.has_signals:
            return replace(self, values=dict.fromkeys(ALWAYS_MEASURED, np.full(len(self.labels), np.nan)))
        given = given or self.comparison()
        names = self.find.signal_names(in_list=given.is_list) if names is None else names
        chosen = self.find.chosen_sentences(given) if self.reads_excerpts else None
        return replace(self, values=self.find.measure(given, names), chosen=chosen)

    def pairs(self) -> list[tuple[Profile, Profile]]:
        """Return what a network reads for each candidate."""
        own = self.query.profile
        shown = [own] * len(self.candidates) if self.chosen is None else map(own.excerpt, self.chosen.tolist())
        return [(query, item.profile) for query, item in zip(shown, self.candidates, strict=True)]

    def without_dates(self) -> "CandidateList":
        query, *candidates = (replace(each, day=None, year=None) for each in (self.query, *self.candidates))
        return replace(self, query=query, candidates=candidates)

    def without_references(self) -> "CandidateList":
        return replace(self, candidates=[replace(each, references=frozenset()) for each in self.candidates])

    def select(self, places: np.ndarray) -> "CandidateList":
        """Keep some candidates, with the signals that they had in the whole list."""
        values = {name: column[places] for name, column in self.values.items()}
        candidates = [self.candidates[place] for place in places]
        chosen = None if self.chosen is None else self.chosen[places]
        return replace(self, candidates=candidates, labels=self.labels[places], values=values, chosen=chosen)


class ListMaker:
    """Makes the lists of one collection. Their signals are not measured yet."""

    def __init__(self, mined: Mined, reader: Reader, find: Find, *, signals: bool, embed: Embed | None = None) -> None:
        self._embed = embed
        self._mined, self._reader, self._find, self._signals = mined, reader, find, signals
        self.items = items = [
            Item(
                id=each.id,
                profile=each.profile(reader),
                day=each.day,
                year=each.year if find.looks_back else None,
                references=frozenset(each.references),
                vector=None if mined.vectors is None else mined.vectors[at],
            )
            for at, each in enumerate(mined.records)
        ]
        self._by_id: dict[str | None, Item] = {item.id: item for item in items}
        self._archive = [items[at] for at in sorted({at for query in mined.of("train") for at in query.candidates})]
        library = [item for item, record in zip(items, mined.records, strict=True) if not record.draft]
        by_hash = [] if mined.kind == "pairs" else sorted(library, key=lambda item: zlib.crc32(item.id.encode()))
        sample = (Sampled(item.profile.language, item.profile.terms.keys) for item in by_hash[:SAMPLE_SIZE])
        self._idf, self._drafts = reader.idf_in(TermCounts(sample)), mined.drafts()

    def lists(self, splits: Collection[Split]) -> list[CandidateList]:
        queries = [query for query in self._mined.queries if query.split in splits and query.candidates]
        return [self.list_of(query) for query in track(queries, f"Reading {self._mined.name}")]

    def list_of(self, query: Query, stranger: Item | None = None) -> CandidateList:
        """:param stranger: The query, if it is of another collection."""
        records, items = self._mined.records, self.items
        both = [stranger or items[query.place]]
        for at in query.candidates:
            is_hidden = items[at].references and not records[at].cites(query.horizon)
            both.append(replace(items[at], references=frozenset()) if is_hidden else items[at])
        if self._signals:
            found = find_boilerplate([item.profile for item in both], self._idf)
            both = without_boilerplate(both, found.union(query.boilerplate))
        return CandidateList(
            set_name=self._mined.name,
            split=query.split,
            story=query.story,
            query=both[0],
            candidates=both[1:],
            labels=np.isin(query.candidates, query.related),
            partners=len(query.related),
            kin=[items[place] for place in (query.place, *query.related, *query.doubtful)],
            archive=self._archive,
            draft=[items[at] for at in self._drafts.get(records[query.place].draft, ()) if at != query.place],
            paragraph=self._by_id.get(records[query.place].paragraph),
            is_pair=self._mined.kind == "pairs",
            find=self._find,
            idf=self._idf,
            shipped_idf=self._reader.idf,
            has_signals=self._signals,
            reads_excerpts=self._reader.reads_excerpts,
            embed=self._embed,
        )


def apart_from_events(lists: Sequence[CandidateList], data: Sequence[Mined]) -> list[CandidateList]:
    """Take the pairs that ``data`` labels as one event out of the lists for running stories.

    Events and stories are split separately, so such a pair could teach a network an event that is kept for testing.
    """
    events = {
        (mined.records[query.place].id, mined.records[other].id)
        for mined in data
        if mined.find in (None, "same-event")
        for query in mined.queries
        for other in query.related
    }
    return [
        each.select(np.flatnonzero([(each.query.id, item.id) not in events for item in each.candidates]))
        if each.find.spans_events
        else each
        for each in lists
    ]
