"""Candidate lists: each query with its candidates and signals, with and without dates and vectors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.comparison import MIN_LIST, Comparison
from haystack_fbc.ranking.finds import Find
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.ranking.scoring import forgetting
from haystack_fbc.ranking.signals import Values, date_signals
from haystack_fbc_training.data.mined import Mined, Split
from haystack_fbc_training.progress import track

_STOCK_LIST = 20
# Labelled sets have cleaner dates than archives do, and few late follow-ups.
_MISDATED = 0.04
_MISDATED_BY_DAYS = (7, 730)


@dataclass(frozen=True, kw_only=True)
class CandidateList:
    split: Split
    story: int
    query: Item
    candidates: Sequence[Item]
    labels: np.ndarray
    partners: int
    """How many related documents the query has, found or not."""
    kin: Sequence[Item]
    """The documents that must not be used as the query's negatives."""
    is_pair: bool
    find: Find
    idf: IdfTable
    values: Values

    @property
    def teaches(self) -> bool:
        """Whether a network can learn from it: it is a labelled pair, or has both a partner and a negative."""
        return self.is_pair or bool(self.labels.any() and not self.labels.all())

    @property
    def is_dated(self) -> bool:
        return any(not np.isnan(self.values[each.name]).all() for each in self.find.signals if "dates" in each.needs)

    def without(self, knowledge: str) -> "CandidateList":
        return replace(self, values=forgetting(self.values, knowledge))

    def misdated(self, random: np.random.Generator) -> "CandidateList":
        """Corrupt a few of the candidates' dates, so that a date alone cannot outweigh a clear match."""
        wrong = (random.random(len(self.labels)) < _MISDATED) & ~np.isnan(self.values["date_gap"])
        low, high = np.log(_MISDATED_BY_DAYS)
        moved = date_signals(np.exp(random.uniform(low, high, len(wrong))))
        return replace(
            self, values=self.values | {name: np.where(wrong, moved[name], self.values[name]) for name in moved}
        )

    def select(self, places: np.ndarray) -> "CandidateList":
        """Keep some candidates, with the signals that they had in the whole list."""
        values = {name: column[places] for name, column in self.values.items()}
        candidates = [self.candidates[place] for place in places]
        return replace(self, candidates=candidates, labels=self.labels[places], values=values)

    def narrowed(self, places: np.ndarray) -> "CandidateList":
        """Keep some candidates, and measure their signals again as if there had been no others."""
        selected = self.select(places)
        return replace(selected, values=self.find.measure(Comparison(self.query, selected.candidates, self.idf)))


def make_lists(
    mined: Mined, reader: Reader, splits: Sequence[Split], find: Find, *, signals: bool
) -> list[CandidateList]:
    items = [
        Item(
            id=each.id,
            profile=reader.profile(each.document, each.digest),
            day=each.day,
            year=each.year,
            references=frozenset(each.references),
            vector=None if mined.vectors is None else mined.vectors[at],
        )
        for at, each in enumerate(mined.records)
    ]
    bare = [replace(item, references=frozenset()) if item.references else item for item in items]
    lists = []
    for query in track([query for query in mined.queries if query.split in splits and query.candidates], "Signals"):
        candidates = [(items if mined.records[at].cites(query.horizon) else bare)[at] for at in query.candidates]
        unknown = dict.fromkeys(find.signal_names, np.full(len(candidates), np.nan))
        lists.append(
            CandidateList(
                split=query.split,
                story=query.story,
                query=items[query.place],
                candidates=candidates,
                labels=np.isin(query.candidates, query.related),
                partners=len(query.related),
                kin=[items[place] for place in (query.place, *query.related, *query.doubtful)],
                is_pair=mined.kind == "pairs",
                find=find,
                idf=reader.idf,
                values=find.measure(Comparison(items[query.place], candidates, reader.idf)) if signals else unknown,
            )
        )
    return lists


def as_rankers_meet_them(full: CandidateList, random: np.random.Generator) -> Iterator[CandidateList]:
    """Yield the list as our retriever, a stock term retriever and a caller with a few documents would hand it over."""
    if np.isnan(full.values["words"]).all():
        yield full
        return
    by_words = np.argsort(-full.values["words"], kind="stable")
    sizes = [full]
    if len(by_words) > _STOCK_LIST:
        sizes.append(full.narrowed(by_words[:_STOCK_LIST]))
    if len(by_words) >= MIN_LIST:
        sizes.append(full.narrowed(by_words[: random.integers(3, MIN_LIST)]))
    for sized in sizes:
        for variant in (sized, sized.without("vectors")):
            yield variant.misdated(random) if full.find.counts_days else variant
            if variant.is_dated:
                yield variant.without("dates")
