"""Each list as rankers meet it: behind another retriever, in a small archive, or without some of what is known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.ranking.comparison import MIN_LIST, Comparison
from haystack_fbc.ranking.profile import Item
from haystack_fbc_training.data.lists import CandidateList

_STOCK_LISTS, _SMALL_ARCHIVES = (MIN_LIST, 33), (MIN_LIST, 60)
# Labelled sets have cleaner dates than archives do, and few late follow-ups.
_MISDATED, _MISDATED_BY_DAYS = 0.06, (7, 730)
# How often each of the rarer variants is made.
_SOMETIMES = 0.25
_MEANING_OVER_WORDS = 0.3


def variants_of(lists: Sequence[CandidateList], seed: int) -> list[CandidateList]:
    random = np.random.default_rng(seed)
    return [variant for full in lists for variant in _variants(full, random)]


def _variants(full: CandidateList, random: np.random.Generator) -> Iterator[CandidateList]:
    if not full.has_signals:
        yield full.measured()
        return
    whole = full.comparison()
    by_meaning = np.nan_to_num(whole.meaning[0, 1:]) - _MEANING_OVER_WORDS
    likeliest = np.argsort(-np.where(whole.is_foreign, by_meaning, whole.words[0, 1:]), kind="stable")
    sizes = [full]
    if len(likeliest) >= MIN_LIST:
        sizes.append(_behind_another(full, likeliest[: random.integers(3, MIN_LIST)]))
    if len(likeliest) > _STOCK_LISTS[1]:
        sizes.append(_behind_another(full, likeliest[: random.integers(*_STOCK_LISTS)]))
    if len(likeliest) > _SMALL_ARCHIVES[1] and random.random() < _SOMETIMES:
        sizes.append(_in_small_archive(full, random))
    for sized in filter(lambda each: each.candidates, sizes):
        given = whole if sized is full else sized.comparison()
        yield from _with_less_known(sized, given, random)


def _with_less_known(sized: CandidateList, given: Comparison, random: np.random.Generator) -> Iterator[CandidateList]:
    query, candidates = sized.query, [_misdated(each, random) for each in sized.candidates]
    knowns = [(query, candidates)]
    if sized.is_dated:
        knowns.append(
            (replace(query, day=None, year=None), [replace(each, day=None, year=None) for each in candidates])
        )
    for query, candidates in knowns:
        if sized.find.relation == "story" and random.random() < _SOMETIMES:
            candidates = [replace(each, references=frozenset()) for each in candidates]
        yield sized.measured(given := given.with_items(query, candidates))
        other, chance = given.with_items(query, candidates), random.random()
        if chance < 2 * _SOMETIMES:
            yield sized.measured(given.with_items(replace(query, vector=None), candidates))
        elif sized.draft:
            other.draft, other.paragraph = (), None
            yield sized.measured(other)
        elif query.profile.language and not sized.is_pair and chance < 2.5 * _SOMETIMES:
            # Labelled pairs in two languages are mostly translations, which are easy, and have no dates.
            other.is_foreign = np.ones(len(candidates), bool)
            yield sized.measured(other)


def _misdated(item: Item, random: np.random.Generator) -> Item:
    """Corrupt a few dates, so that a date alone cannot outweigh a clear match."""
    if not item.day or random.random() >= _MISDATED:
        return item
    return replace(item, day=item.day - round(np.exp(random.uniform(*np.log(_MISDATED_BY_DAYS)))))


def _behind_another(full: CandidateList, places: np.ndarray) -> CandidateList:
    return replace(full.select(places), idf=full.shipped_idf)


def _in_small_archive(full: CandidateList, random: np.random.Generator) -> CandidateList:
    """Return the list that an archive of a few random documents, and up to two of the partners, would give."""
    kin = {item.id for item in full.kin}
    drawn = random.permutation(len(full.archive))[: random.integers(*_SMALL_ARCHIVES)]
    partners = [full.candidates[at] for at in random.permutation(np.flatnonzero(full.labels))[: random.integers(3)]]
    candidates = partners + [full.archive[at] for at in drawn if full.archive[at].id not in kin]
    return replace(full, candidates=candidates, labels=np.arange(len(candidates)) < len(partners), idf=full.shipped_idf)
