"""Candidate lists: each query with its candidates, and their signals as the ranker measures them."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.idf import SAMPLE_SIZE, Idf, Sampled, TermCounts
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.boilerplate import find_boilerplate, without_boilerplate
from haystack_fbc.ranking.comparison import Comparison, Embed
from haystack_fbc.ranking.features import counted_terms
from haystack_fbc.ranking.finds import ALWAYS_MEASURED, Find
from haystack_fbc.ranking.signals import Values
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc_training.console import track
from haystack_fbc_training.data.mined import Mined, Query, Split, batch_of


@dataclass(frozen=True, kw_only=True)
class CandidateList:
    """A query, and some rows of its collection. It keeps nothing unpacked, since training holds tens of thousands."""

    set_name: str
    split: Split
    story: int
    query: Batch
    """One row, with the boilerplate of the whole list."""
    collection: Batch
    candidates: np.ndarray
    """Rows of the collection, as are ``kin``, ``archive`` and ``draft``."""
    shows_references: np.ndarray
    """For each candidate, whether the query may see what it cites."""
    shows_dates: bool = True
    labels: np.ndarray
    partners: int
    """How many related documents the query has, found or not."""
    kin: Sequence[int]
    """The documents that must not be used as the query's negatives."""
    archive: np.ndarray
    """All the documents that training may see in the query's collection."""
    draft: Sequence[int] = ()
    """If the query is a passage, the other parts of its draft."""
    paragraph: np.ndarray | None = None
    """If the query is a sentence, the vector of its paragraph."""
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
        batch = self.batch()
        is_known = ~np.isnan(batch.years if self.find.looks_back else batch.days)
        return self.has_signals and bool(is_known[1:].any() and (is_known[0] or self.find.looks_back))

    def batch(self) -> Batch:
        """Return a new batch of the query and its candidates, with the boilerplate masked."""
        candidates = self.collection.take(self.candidates)
        shown = zip(candidates.references, self.shows_references, strict=True)
        batch = self.query + replace(candidates, references=[own if is_shown else () for own, is_shown in shown])
        return without_boilerplate(batch if self.shows_dates else undated(batch), batch.boilerplate)

    def comparison(self) -> Comparison:
        batch, draft = self.batch(), self.collection.take(self.draft) or None
        return Comparison(batch, TermTable(batch, self.idf), draft=draft, paragraph=self.paragraph, embed=self.embed)

    def measured(self, comparison: Comparison | None = None, names: Collection[str] | None = None) -> "CandidateList":
        """Return the list with its signals. By default they are those that training weighs."""
        if not self.has_signals:
            return replace(self, values=dict.fromkeys(ALWAYS_MEASURED, np.full(len(self.labels), np.nan)))
        comparison = comparison or self.comparison()
        names = self.find.signal_names(in_list=comparison.is_list) if names is None else names
        chosen = self.find.chosen_sentences(comparison) if self.reads_excerpts else None
        return replace(self, values=self.find.measure(comparison, names), chosen=chosen)

    def without_dates(self) -> "CandidateList":
        return replace(self, shows_dates=False)

    def without_references(self) -> "CandidateList":
        return replace(self, shows_references=np.zeros(len(self.candidates), bool))

    def select(self, positions: np.ndarray) -> "CandidateList":
        """Keep some candidates, with the signals that they had in the whole list."""
        return replace(
            self,
            candidates=self.candidates[positions],
            shows_references=self.shows_references[positions],
            labels=self.labels[positions],
            values={name: column[positions] for name, column in self.values.items()},
            chosen=None if self.chosen is None else self.chosen[positions],
        )


def undated(batch: Batch) -> Batch:
    return replace(batch, periods=[(0, 0)] * len(batch))


class ListMaker:
    """Makes the lists of one collection, whose records have their features. The signals are not measured yet."""

    def __init__(
        self, mined: Mined, checkpoint: Checkpoint, find: Find, *, signals: bool, embed: Embed | None = None
    ) -> None:
        self._mined, self._checkpoint, self._find, self._signals, self._embed = mined, checkpoint, find, signals, embed
        self._collection = batch_of(mined.records, mined.vectors)
        self._vectors: dict[str | None, np.ndarray | None] = dict(
            zip(self._collection.ids, self._collection.vectors, strict=True)
        )
        self._archive = np.array(sorted({row for query in mined.of("train") for row in query.candidates}), np.intp)
        library = [] if mined.kind == "pairs" else [record for record in mined.records if not record.draft]
        sample = sorted(library, key=lambda record: zlib.crc32(record.id.encode()))[:SAMPLE_SIZE]
        counted = counted_terms([record.features for record in sample])
        self._idf = checkpoint.idf_in(TermCounts(Sampled(*terms) for terms in counted if terms))
        self._drafts = mined.drafts()

    def lists(self, splits: Collection[Split]) -> list[CandidateList]:
        queries = [query for query in self._mined.queries if query.split in splits and query.candidates]
        return [self.list_of(query) for query in track(queries, f"Reading {self._mined.name}")]

    def list_of(self, query: Query, out_of_domain: Batch | None = None) -> CandidateList:
        """:param out_of_domain: The query's row, if it is of another collection."""
        records, collection = self._mined.records, self._collection
        own = out_of_domain or collection.take([query.position])
        if self._signals:
            boilerplate = find_boilerplate(own + collection.take(query.candidates), self._idf)
            own = replace(own, boilerplate=boilerplate.union(query.boilerplate))
        return CandidateList(
            set_name=self._mined.name,
            split=query.split,
            story=query.story,
            query=own,
            collection=collection,
            candidates=np.array(query.candidates, np.intp),
            shows_references=np.array([bool(records[row].cites(query.horizon)) for row in query.candidates], bool),
            labels=np.isin(query.candidates, query.related),
            partners=len(query.related),
            kin=[query.position, *query.related, *query.doubtful],
            archive=self._archive,
            draft=[row for row in self._drafts.get(records[query.position].draft, ()) if row != query.position],
            paragraph=self._vectors.get(records[query.position].paragraph),
            is_pair=self._mined.kind == "pairs",
            find=self._find,
            idf=self._idf,
            shipped_idf=self._checkpoint.idf,
            has_signals=self._signals,
            reads_excerpts=self._checkpoint.config.reads_excerpts,
            embed=self._embed,
        )


def apart_from_events(lists: Sequence[CandidateList], data: Sequence[Mined]) -> list[CandidateList]:
    """Take the pairs that ``data`` labels as one event out of the lists for running stories.

    Events and stories are split separately, so such a pair could teach a network an event that is kept for testing.
    """
    events = {
        (mined.records[query.position].id, mined.records[other].id)
        for mined in data
        if mined.find in (None, "same-event")
        for query in mined.queries
        for other in query.related
    }
    return [
        source.select(
            np.flatnonzero(
                [(source.query.ids[0], source.collection.ids[row]) not in events for row in source.candidates]
            )
        )
        if source.find.spans_events
        else source
        for source in lists
    ]
