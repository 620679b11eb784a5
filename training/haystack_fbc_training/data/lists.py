"""Queries with their candidates and signals, under each case of what a ranker may be told."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from haystack_fbc.models.profile import Item
from haystack_fbc.models.reader import Reader
from haystack_fbc.models.signals import MIN_LIST, SIGNALS, Values, compute_signals
from haystack_fbc_training.data.mined import Mined, Split
from haystack_fbc_training.progress import track

_STOCK_LIST = 20
_DATE_SIGNALS = ("date_gap", "same_days")
_VECTOR_SIGNALS = ("meaning", "rival_meaning")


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
    """All that may not serve as the query's negative."""
    is_pair: bool
    values: Values

    @property
    def teaches(self) -> bool:
        """Whether a network could learn from it."""
        return self.is_pair or bool(self.labels.any() and not self.labels.all())

    def is_held_out(self, share: float) -> bool:
        return zlib.crc32(str(self.story).encode()) / 2**32 < share

    def without(self, *signals: str) -> "CandidateList":
        return replace(self, values=self.values | {name: np.full(len(self.labels), np.nan) for name in signals})

    def undated(self) -> "CandidateList":
        return self.without(*_DATE_SIGNALS)

    def select(self, places: np.ndarray) -> "CandidateList":
        """Keep some candidates, with the signals that they had in the whole list."""
        values = {name: column[places] for name, column in self.values.items()}
        candidates = [self.candidates[place] for place in places]
        return replace(self, candidates=candidates, labels=self.labels[places], values=values)

    def narrowed(self, places: np.ndarray) -> "CandidateList":
        """Keep some candidates, as if there had been no others."""
        selected = self.select(places)
        return replace(selected, values=compute_signals(self.query, selected.candidates))


def make_lists(mined: Mined, reader: Reader, splits: Sequence[Split], *, signals: bool) -> list[CandidateList]:
    items = [
        Item(reader.profile(each.document, each.digest), each.day, None if mined.vectors is None else mined.vectors[at])
        for at, each in enumerate(mined.records)
    ]
    lists = []
    for query in track([query for query in mined.queries if query.split in splits and query.candidates], "Signals"):
        candidates = [items[place] for place in query.candidates]
        unknown = dict.fromkeys(SIGNALS, np.full(len(candidates), np.nan))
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
                values=compute_signals(items[query.place], candidates) if signals else unknown,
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
        for variant in (sized, sized.without(*_VECTOR_SIGNALS)):
            yield variant
            if not np.isnan(variant.values["date_gap"]).all():
                yield variant.undated()
