"""The lists that an archive gives for other archives' articles. They show what an unrelated result scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from haystack_fbc.models.checkpoint import Checkpoint
from haystack_fbc.ranking.finds import SAME_SUBJECT, Find
from haystack_fbc_training.data.first_stage import Collected
from haystack_fbc_training.data.lists import CandidateList, ListMaker
from haystack_fbc_training.data.mined import Mined, Query, batch_of
from haystack_fbc_training.progress import track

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
        maker, collected = ListMaker(own, checkpoint, find, signals=True), Collected(own, checkpoint, find)
        others = [archive for archive in archives if archive is not own and archive.of("train")]
        for turn in track(range(_FOR_AN_ARCHIVE if others and own.of("train") else 0), f"Asking {own.name}"):
            other = others[turn % len(others)]
            place, like = (some[random.integers(len(some))].place for some in (other.of("train"), own.of("train")))
            day = own.records[like].day
            found, boilerplate = collected.out_of_domain_candidates(other, place, day)
            if found:
                assert other.vectors is not None
                row = batch_of([replace(other.records[place], day=day, year=None)], other.vectors[place : place + 1])
                query = Query(place=like, split="train", story=0, related=[], candidates=found, boilerplate=boilerplate)
                lists.append(maker.list_of(query, row))
    return lists
