"""Data augmentation: lists and documents as rankers really meet them.

A list may come from another retriever or a small archive, or lack dates, vectors or references. A document may be a
title alone, or a text with no title.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.models.inputs import SegmentTokenizer
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.comparison import MIN_LIST, Comparison
from haystack_fbc.ranking.features import pack
from haystack_fbc.ranking.finds import SAME_SUBJECT, WHOLE_PAPER, Find
from haystack_fbc.text.digest import Digest, DigestSettings, make_digest, split_text
from haystack_fbc.text.document import PlainDocument, SplitText
from haystack_fbc_training.console import track
from haystack_fbc_training.data.first_stage import FirstStage
from haystack_fbc_training.data.lists import CandidateList, ListMaker, undated
from haystack_fbc_training.data.mined import Mined, Query, Record, batch_of
from haystack_fbc_training.recipe import Training

_STOCK_LISTS, _SMALL_ARCHIVES = (MIN_LIST, 33), (MIN_LIST, 60)
# Labelled sets have cleaner dates than archives do, and few late follow-ups.
_MISDATED, _MISDATED_BY_DAYS = 0.06, (7, 730)
# How often each of the rarer augmentations is made.
_SOMETIMES = 0.25
_MEANING_OVER_WORDS = 0.3


def augment_lists(lists: Sequence[CandidateList], seed: int) -> list[CandidateList]:
    random = np.random.default_rng(seed)
    return [augmented for full in track(lists, "Measuring the signals") for augmented in _augment_list(full, random)]


def _augment_list(full: CandidateList, random: np.random.Generator) -> Iterator[CandidateList]:
    if not full.has_signals:
        yield full.measured()
        return
    whole = full.comparison()
    by_meaning = np.nan_to_num(whole.query_vector_cosine) - _MEANING_OVER_WORDS
    likeliest = np.argsort(-np.where(whole.is_foreign, by_meaning, whole.terms.query_cosine), kind="stable")
    sizes = [full]
    if len(likeliest) >= MIN_LIST:
        sizes.append(_from_another_retriever(full, likeliest[: random.integers(3, MIN_LIST)]))
    if len(likeliest) > _STOCK_LISTS[1]:
        sizes.append(_from_another_retriever(full, likeliest[: random.integers(*_STOCK_LISTS)]))
    if len(likeliest) > _SMALL_ARCHIVES[1] and random.random() < _SOMETIMES:
        sizes.append(_in_small_archive(full, random))
    for sized in filter(lambda each: len(each.candidates), sizes):
        comparison = whole if sized is full else sized.comparison()
        yield from _with_fields_removed(sized, comparison, random)


def _with_fields_removed(
    sized: CandidateList, comparison: Comparison, random: np.random.Generator
) -> Iterator[CandidateList]:
    """All that it yields share the ``TermTable`` of ``comparison``, since their texts are the same."""
    whole = comparison.batch
    periods = [whole.periods[0], *(_misdated(whole, row, random) for row in range(1, len(whole)))]
    # Papers are compared by their years, which are seldom wrong.
    batches = [whole if sized.find.looks_back else replace(whole, periods=periods)]
    if sized.is_dated:
        batches.append(undated(whole))
    for batch in batches:
        if sized.find.relation == "story" and random.random() < _SOMETIMES:
            batch = replace(batch, references=[batch.references[0], *[()] * comparison.size])
        yield sized.measured(comparison := replace(comparison, batch=batch))
        chance = random.random()
        if chance < 2 * _SOMETIMES and sized.find is not WHOLE_PAPER:
            yield sized.measured(replace(comparison, batch=replace(batch, vectors=[None, *batch.vectors[1:]])))
        elif sized.draft:
            yield sized.measured(replace(comparison, draft=None, paragraph=None))
        elif whole.languages[0] and not sized.is_pair and chance < 2.5 * _SOMETIMES:
            # Labelled pairs in two languages are mostly translations, which are easy, and have no dates.
            yield sized.measured(replace(comparison, all_foreign=True))


def _misdated(batch: Batch, row: int, random: np.random.Generator) -> Sequence[int]:
    """Return a row's period. A few are corrupted, so that a date alone cannot outweigh a clear match."""
    if not (day := batch.day(row)) or random.random() >= _MISDATED:
        return batch.periods[row]
    day -= round(np.exp(random.uniform(*np.log(_MISDATED_BY_DAYS))))
    return day, day + 1


def _from_another_retriever(full: CandidateList, positions: np.ndarray) -> CandidateList:
    return replace(full.select(positions), idf=full.shipped_idf)


def _in_small_archive(full: CandidateList, random: np.random.Generator) -> CandidateList:
    """Return the list that an archive of a few random documents, and up to two of the partners, would give."""
    drawn = full.archive[random.permutation(len(full.archive))[: random.integers(*_SMALL_ARCHIVES)]]
    partners = random.permutation(np.flatnonzero(full.labels))[: random.integers(3)]
    others = drawn[~np.isin(drawn, full.kin)]
    return replace(
        full,
        candidates=np.append(full.candidates[partners], others),
        shows_references=np.append(full.shows_references[partners], np.ones(len(others), bool)),
        labels=np.arange(len(partners) + len(others)) < len(partners),
        idf=full.shipped_idf,
    )


def drop_title_or_body(
    batch: Batch, tokenizer: SegmentTokenizer, training: Training, random: np.random.Generator
) -> Batch:
    """Return the batch with a few documents cut down to a title alone, or to a text with no title."""
    metas, documents, features = list(batch.metas), list(batch.documents), list(batch.features)
    for row, document in enumerate(batch.documents):
        plain, draw = document.plain, random.random()
        if not (plain.title and plain.content) or draw >= training.title_only + training.untitled:
            continue
        digest = Digest.from_meta(document.digest)
        if draw >= training.title_only:
            text = SplitText(PlainDocument(content=plain.content), digest.language)
        else:
            # A headline that is given as a string arrives as a text.
            is_text = draw < training.title_only / 2
            title = PlainDocument(content=plain.title) if is_text else PlainDocument(title=plain.title, content="")
            settings = DigestSettings.from_fingerprint(digest.settings)
            text = split_text(title, settings)
            digest = make_digest(text, settings)
        cut = batch_of([Record(id=batch.ids[row], document=text.document, digest=digest)])
        metas[row], documents[row] = cut.metas[0], cut.documents[0]
        features[row] = pack(text, digest, tokenizer, checksums=(0, 0))
    return replace(batch, metas=metas, documents=documents, features=features)


_FOR_AN_ARCHIVE = 100


def out_of_domain_lists(
    archives: Sequence[Mined], checkpoint: Checkpoint, find: Find = SAME_SUBJECT
) -> list[CandidateList]:
    """Return lists for out-of-domain queries.

    Each is given the date of one of the archive's own queries, so that its date tells nothing.
    """
    if len(archives) < 2:
        return []
    random, lists = np.random.default_rng(0), []
    for own in archives:
        maker, first_stage = ListMaker(own, checkpoint, find, signals=True), FirstStage(own, checkpoint, find)
        others = [archive for archive in archives if archive is not own and archive.of("train")]
        for turn in track(range(_FOR_AN_ARCHIVE if others and own.of("train") else 0), f"Asking {own.name}"):
            other = others[turn % len(others)]
            position, like = (
                some[random.integers(len(some))].position for some in (other.of("train"), own.of("train"))
            )
            day = own.records[like].day
            candidates, boilerplate = first_stage.out_of_domain_candidates(other, position, day)
            if candidates:
                assert other.vectors is not None
                row = batch_of(
                    [replace(other.records[position], day=day, year=None)], other.vectors[position : position + 1]
                )
                query = Query(
                    position=like, split="train", story=0, related=[], candidates=candidates, boilerplate=boilerplate
                )
                lists.append(maker.list_of(query, row))
    return lists
