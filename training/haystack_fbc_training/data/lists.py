"""Candidate lists: each query with its candidates and signals, with and without dates and vectors."""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from haystack_fbc.models.idf import Idf
from haystack_fbc.models.term_counts import SAMPLE_SIZE, Sampled, TermCounts
from haystack_fbc.ranking.boilerplate import find_boilerplate
from haystack_fbc.ranking.comparison import MIN_LIST, Comparison
from haystack_fbc.ranking.finds import Find
from haystack_fbc.ranking.profile import Item
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.ranking.scoring import forgetting
from haystack_fbc.ranking.signals import Values, date_signals
from haystack_fbc.ranking.without_boilerplate import without_boilerplate
from haystack_fbc_training.data.mined import Mined, Split
from haystack_fbc_training.progress import track

_STOCK_LIST = 20
# The signals of a story depend more on the length of the list.
_STOCK_LISTS = (MIN_LIST, 33)
_SMALL_ARCHIVE, _SMALL_ARCHIVE_SHARE = (MIN_LIST, 60), 0.5
# Labelled sets have cleaner dates than archives do, and few late follow-ups.
_MISDATED = 0.04
_MISDATED_BY_DAYS = (7, 730)
# Labelled pairs in two languages are mostly translations, which are easier than two reports, and have no dates.
_AS_IF_TRANSLATED = 0.25
_MEANING_OVER_WORDS = 0.3
_WITHOUT_DRAFT = 0.5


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
    is_pair: bool
    find: Find
    idf: Idf
    """The shipped table, which is all that a ranker has behind another retriever than ours."""
    values: Values

    @property
    def teaches(self) -> bool:
        """Whether a network can learn from it: it is a labelled pair, or has both a partner and a negative."""
        return self.is_pair or bool(self.labels.any() and not self.labels.all())

    @property
    def is_dated(self) -> bool:
        return any(not np.isnan(self.values[each.name]).all() for each in self.find.signals if "dates" in each.needs)

    @property
    def likeliest(self) -> np.ndarray:
        """The candidates' places, in the order of their words, or of their meaning if they are in another language."""
        by_meaning = np.nan_to_num(self.values["meaning"]) - _MEANING_OVER_WORDS
        return np.argsort(-np.where(np.isnan(self.values["words"]), by_meaning, self.values["words"]), kind="stable")

    def as_if_translated(self) -> "CandidateList":
        """Return the list as it would be if all the candidates were in another language than the query."""
        return replace(self, values=self.find.across_languages(self.values, np.ones(len(self.labels), bool)))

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
        return replace(
            selected, values=self.find.measure(Comparison(self.query, selected.candidates, self.idf, draft=self.draft))
        )

    def in_small_archive(self, random: np.random.Generator) -> "CandidateList":
        """Return the list that an archive of a few random documents, and up to two of the partners, would give."""
        kin = {item.id for item in self.kin}
        drawn = random.permutation(len(self.archive))[: random.integers(*_SMALL_ARCHIVE)]
        partners = [self.candidates[at] for at in random.permutation(np.flatnonzero(self.labels))[: random.integers(3)]]
        candidates = partners + [self.archive[at] for at in drawn if self.archive[at].id not in kin]
        values = self.find.measure(Comparison(self.query, candidates, self.idf))
        return replace(self, candidates=candidates, labels=np.arange(len(candidates)) < len(partners), values=values)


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
    archive = [items[at] for at in sorted({at for query in mined.of("train") for at in query.candidates})]
    library = [item for item, record in zip(items, mined.records, strict=True) if not record.draft]
    sample = (
        () if mined.kind == "pairs" else sorted(library, key=lambda item: zlib.crc32(item.id.encode()))[:SAMPLE_SIZE]
    )
    idf = reader.idf_in(TermCounts(Sampled(item.profile.language, item.profile.terms.keys) for item in sample))
    lists, drafts = [], mined.drafts()
    for query in track([query for query in mined.queries if query.split in splits and query.candidates], "Signals"):
        candidates = [(items if mined.records[at].cites(query.horizon) else bare)[at] for at in query.candidates]
        both = [items[query.place], *candidates]
        boilerplate = find_boilerplate([item.profile for item in both], idf) if signals else frozenset()
        asking, *candidates = without_boilerplate(both, boilerplate)
        draft = [items[at] for at in drafts.get(mined.records[query.place].draft, ()) if at != query.place]
        unknown = dict.fromkeys(find.signal_names, np.full(len(candidates), np.nan))
        lists.append(
            CandidateList(
                set_name=mined.name,
                split=query.split,
                story=query.story,
                query=asking,
                candidates=candidates,
                labels=np.isin(query.candidates, query.related),
                partners=len(query.related),
                kin=[items[place] for place in (query.place, *query.related, *query.doubtful)],
                archive=archive,
                draft=draft,
                is_pair=mined.kind == "pairs",
                find=find,
                idf=reader.idf,
                values=find.measure(Comparison(asking, candidates, idf, draft=draft)) if signals else unknown,
            )
        )
    return lists


def apart_from_events(lists: Sequence[CandidateList], data: Sequence[Mined]) -> list[CandidateList]:
    """Take the pairs that ``data`` labels as one event out of the lists for running stories.

    Events and stories are split separately, so such a pair could teach a network an event that is kept for testing.
    """
    events = {
        (mined.records[query.place].id, mined.records[other].id)
        for mined in data
        if mined.find != "same-story"
        for query in mined.queries
        for other in query.related
    }
    return [
        each.select(np.flatnonzero([(each.query.id, item.id) not in events for item in each.candidates]))
        if each.find.spans_events
        else each
        for each in lists
    ]


def as_rankers_meet_them(full: CandidateList, random: np.random.Generator) -> Iterator[CandidateList]:
    """Yield the list as our retriever, a stock one, a caller with a few documents and a small archive would give it."""
    if all(np.isnan(column).all() for column in full.values.values()):
        yield full
        return
    by_words = full.likeliest
    sizes = [full]
    if len(by_words) > _STOCK_LIST:
        sizes.append(
            full.narrowed(by_words[: random.integers(*_STOCK_LISTS) if full.find.spans_events else _STOCK_LIST])
        )
    if len(by_words) >= MIN_LIST:
        sizes.append(full.narrowed(by_words[: random.integers(3, MIN_LIST)]))
    if full.find.counts_days and len(by_words) > _SMALL_ARCHIVE[1] and random.random() < _SMALL_ARCHIVE_SHARE:
        sizes.append(full.in_small_archive(random))
    if full.find.counts_days and full.query.profile.language and not full.is_pair:
        sizes += [each.as_if_translated() for each in sizes if random.random() < _AS_IF_TRANSLATED]
    if full.draft and random.random() < _WITHOUT_DRAFT:
        sizes = [full, *(each.without("draft") for each in sizes)]
    for sized in sizes:
        for variant in (sized, sized.without("vectors")):
            yield variant.misdated(random) if full.find.counts_days else variant
            if variant.is_dated:
                yield variant.without("dates")
