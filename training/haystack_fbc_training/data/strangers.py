"""The lists that an archive gives for other archives' articles. They show what an unrelated result scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.ranking.finds import SAME_SUBJECT
from haystack_fbc.ranking.reader import Reader
from haystack_fbc_training.data.first_stage import Collected
from haystack_fbc_training.data.lists import CandidateList, ListMaker
from haystack_fbc_training.data.mined import Mined, Query
from haystack_fbc_training.progress import track

_FOR_AN_ARCHIVE = 100


def stranger_lists(archives: Sequence[Mined], checkpoint: Checkpoint) -> list[CandidateList]:
    """Each stranger is given the date of one of the archive's own queries, so that its date tells nothing."""
    if len(archives) < 2:
        return []
    reader, random, lists = Reader(checkpoint), np.random.default_rng(0), []
    makers = [ListMaker(each, reader, SAME_SUBJECT, signals=True) for each in archives]
    for own, maker in zip(archives, makers, strict=True):
        collected = Collected(own, checkpoint, SAME_SUBJECT)
        others = [
            (each, its) for each, its in zip(archives, makers, strict=True) if each is not own and each.of("train")
        ]
        for turn in track(range(_FOR_AN_ARCHIVE if others and own.of("train") else 0), f"Asking {own.name}"):
            other, its = others[turn % len(others)]
            place, like = (some[random.integers(len(some))].place for some in (other.of("train"), own.of("train")))
            day = own.records[like].day
            found, boilerplate = collected.candidates_for_stranger(other, place, day)
            if found:
                query = Query(place=like, split="train", story=0, related=[], candidates=found, boilerplate=boilerplate)
                lists.append(maker.list_of(query, replace(its.items[place], day=day)))
    return lists
