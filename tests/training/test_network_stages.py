"""Weighing a network on whole lists, with made-up logits."""

from types import SimpleNamespace

import numpy as np
import pytest

from haystack_fbc.models.config import Reading, Readings, Scorer, Weights
from haystack_fbc.ranking.finds import SAME_EVENT
from haystack_fbc.ranking.scoring import weighted_sum
from haystack_fbc_training.data.lists import CandidateList
from haystack_fbc_training.fitting.network_stages import add_network

SIZE = 20
SCORER = Scorer(
    reading=Readings(fbc=Reading(depth=10, most=7, least=1, average=2.5)),
    in_list={"signals": Weights(bias=-4, weights={"words": 2})},
)


@pytest.fixture(scope="module")
def lists():
    draw, labels = np.random.default_rng(0), np.arange(SIZE) == 0
    unused = dict.fromkeys(("query", "collection", "kin", "archive", "idf", "shipped_idf"))
    return [
        CandidateList(
            set_name="made-up",
            split="train",
            story=story,
            candidates=np.arange(SIZE),
            shows_references=np.zeros(SIZE, bool),
            labels=labels,
            partners=1,
            is_pair=False,
            find=SAME_EVENT,
            has_signals=True,
            values={"words": 2 * labels + draw.normal(size=SIZE), "list_size": np.ones(SIZE)},
            **unused,
        )
        for story in range(300)
    ]


def added_with(logits, lists, scorer=SCORER):
    return add_network(scorer, "fbc", lists, SimpleNamespace(read=lambda source, read: {"fbc": logits(source)[read]}))


def test_a_network_that_knows_more_than_the_signals_gains_and_reads_its_average(lists):
    added = added_with(lambda source: 3.0 * source.labels - 7, lists)
    assert added.gain > 5
    assert np.mean([(~np.isnan(source.values["fbc"])).sum() for source in added.lists]) == pytest.approx(2.5, abs=0.05)


def test_a_network_that_misleads_only_breaks_ties(lists):
    added = added_with(lambda source: -1.0 * source.labels, lists)
    assert added.scorer.in_list["fbc"].weights == {"signals": 1, "fbc": 0.03}
    assert added.gain > -0.5


def test_a_network_that_repeats_the_signals_lifts_nothing_above_the_unread(lists):
    added = added_with(lambda source: 5 + source.values["words"], lists)
    read, expected = np.arange(SIZE), added.scorer.expected["fbc"]
    surplus = [source.values["fbc"] - weighted_sum(expected, source.values, read, {}) for source in added.lists]
    assert np.nanmean(np.abs(surplus)) < 0.05
    assert added.gain == pytest.approx(0, abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_a_network_that_guesses_only_breaks_ties(lists, seed):
    noise = np.random.default_rng(seed).normal(size=(len(lists), SIZE))
    fitted_on = [source for source in lists if source.story % 4 == seed]
    added = added_with(lambda source: noise[source.story], fitted_on)
    assert added.scorer.in_list["fbc"].weights == {"signals": 1, "fbc": 0.03}


def test_a_retrained_network_gets_a_new_neutral_value(lists):
    earlier = SCORER.model_copy(update={"neutral": {"fbc": -9}})
    assert added_with(lambda source: np.full(SIZE, 5.0), lists, earlier).scorer.neutral["fbc"] == 5
