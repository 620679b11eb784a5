"""Each equation of the papers, and each of our own, against a value worked by hand."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from haystack_fbc.models.config import FBCConfig, LightConfig, Weights
from haystack_fbc.models.fbc_network import FBCNetwork, fuse
from haystack_fbc.models.inputs import Part
from haystack_fbc.models.light_network import Fusion, LightNetwork
from haystack_fbc.models.pooling import RecurrentPooling, max_pool, mean_pool
from haystack_fbc_training.data.mined import batch_of, load_mined
from haystack_fbc_training.evaluation import metrics
from haystack_fbc_training.fitting.examples import Example, sources_of
from haystack_fbc_training.fitting.linear import Labelled, Table, fit_order, fit_pairs
from haystack_fbc_training.fitting.loop import rate_factor
from haystack_fbc_training.fitting.objectives import (
    consistency_loss,
    in_batch_labels,
    pair_loss,
    r_drop_loss,
    ranking_loss,
)
from haystack_fbc_training.recipe import Training


class Numbers(nn.Module):
    """An encoder of width one, whose state for a token is its id."""

    config = SimpleNamespace(hidden_size=1)

    def get_input_embeddings(self):
        return nn.Embedding.from_pretrained(torch.arange(10.0).unsqueeze(1))

    def forward(self, inputs_embeds, attention_mask):
        return SimpleNamespace(last_hidden_state=inputs_embeds)


def with_ones(module):
    for name, parameter in module.named_parameters():
        if parameter.requires_grad:
            nn.init.constant_(parameter, 0 if name.endswith(("bias", "scales")) else 1)
    return module.eval()


def test_mean_and_max_pooling():
    states, mask = torch.tensor([[[1.0], [4.0], [9.0]]]), torch.tensor([[True, True, False]])
    assert (mean_pool(states, mask).item(), max_pool(states, mask).item()) == (2.5, 4)


@pytest.mark.parametrize(
    ("removal", "features"),
    [
        ({}, [1, 3, 7, 4, 21, 5, 2, 3, 10]),
        ({"cls": False}, [3, 7, 4, 21, 5, 2, 3, 10]),
        ({"mul": False}, [1, 3, 7, 4, 5, 2, 3]),
        ({"sub": False}, [1, 3, 7, 21, 5, 2, 10]),
        ({"bi_encoder": False}, [1]),
    ],
)
def test_fbc_from_states_to_logit(removal, features):
    # The titles' means are 3 and 7, and the sentences' 5 and 2. Keywords and markers are not pooled.
    ids = torch.tensor([[1, 2, 4, 9, 9, 5, 7, 9, 1, 3]])
    parts = [Part.MARKER, Part.TITLE_1, Part.TITLE_1, Part.MARKER, Part.KEYWORDS_1, Part.SENTENCES_1]
    parts += [Part.TITLE_2, Part.KEYWORDS_2, Part.SENTENCES_2, Part.SENTENCES_2]
    network = FBCNetwork(Numbers(), FBCConfig(**removal)).eval()
    weights = torch.arange(1.0, len(features) + 1)
    network.head.load_state_dict({"weight": weights.unsqueeze(0), "bias": torch.tensor([0.5])})
    logit = network(ids, torch.tensor([parts]), torch.zeros_like(ids), torch.zeros_like(ids))
    assert logit.item() == np.dot(weights.tolist(), features) + 0.5


def test_fusion_of_vectors():
    assert fuse(torch.tensor([[1.0, 2.0]]), torch.tensor([[3.0, -1.0]])).tolist() == [[1, 2, 3, -1, 2, 3, 3, -2]]


def test_recurrent_pooling_is_an_lstm_over_the_segment_alone():
    pooling, states = RecurrentPooling(4), torch.randn(1, 7, 4)
    last_states = pooling.lstm(states[:, 2:5])[1][0]
    pooled = pooling(states, torch.tensor([[False, False, True, True, True, False, False]]))
    assert torch.allclose(pooled, torch.cat(list(last_states), dim=-1), atol=1e-6)


def test_the_light_matchers_fusion():
    # x = 3 and a = 2 give 3 + 2, 3 + (3 - 2) and 3 + 3 * 2.
    assert with_ones(Fusion(1))(torch.tensor([[[3.0]]]), torch.tensor([[[2.0]]])).tolist() == [[[5, 4, 9]]]


def test_the_light_matcher_from_words_to_logit():
    network = with_ones(LightNetwork(Numbers(), LightConfig(width=1, layers=0), symmetric=False))
    left, right = torch.tensor([[1, 2, 3]]), torch.tensor([[2]])
    convolved = [each.flatten().tolist() for each in network.encode(left, torch.ones_like(left))]
    assert convolved == [[3, 5, 3], [6, 5, 3], [6, 5, 3]]
    # The left aligns with 2, so its largest x gives (x + 2) + (2x - 2) + 3x = 6x. With t = 0 the right aligns with the
    # left's mean m, which gives (2 + m) + max(0, 4 - m) + (2 + 2m).
    expected = 6 * (5 + 6 + 6) + sum(4 + 3 * m + max(0, 4 - m) for m in (11 / 3, 14 / 3, 14 / 3))
    assert network(left, torch.ones_like(left), right, torch.ones_like(right)).item() == pytest.approx(expected)


def test_r_drop():
    first, second = torch.tensor([math.log(3)]), torch.tensor([0.0])
    forward = 0.75 * math.log(0.75 / 0.5) + 0.25 * math.log(0.25 / 0.5)
    backward = 0.5 * math.log(0.5 / 0.75) + 0.5 * math.log(0.5 / 0.25)
    assert consistency_loss(first, second).item() == pytest.approx((forward + backward) / 2)
    yes = torch.tensor([True])
    loss = r_drop_loss(pair_loss(first, yes, yes), pair_loss(second, yes, yes), first, second, alpha=4)
    assert loss.item() == pytest.approx(-math.log(0.75) - math.log(0.5) + 2 * (forward + backward))


def test_the_ranking_and_pair_losses_pass_over_padding():
    logits = torch.tensor([[math.log(3), 0.0, 50.0]])
    labels, mask = torch.tensor([[True, False, False]]), torch.tensor([[True, True, False]])
    assert ranking_loss(logits, labels, mask).item() == pytest.approx(-math.log(3 / 4))
    assert pair_loss(logits, labels, mask).item() == pytest.approx(-(math.log(3 / 4) + math.log(1 / 2)) / 2)


def test_the_schedule():
    schedule = Training(warmup=0.2, decay=0.04)
    assert [rate_factor(at, schedule) for at in (0.1, 0.2, 0.6, 1)] == pytest.approx([0.5, 1, 0.2, 0.04])


def test_in_batch_negatives_leave_out_a_querys_own_story(mined_folder):
    collection, labels = batch_of(load_mined(mined_folder).records), np.array([True, False])

    def example(query, candidates, kin):
        return Example(
            query=collection.take([query]),
            collection=collection,
            candidates=np.array(candidates),
            labels=labels,
            offsets=labels,
            kin=frozenset(sources_of(collection, kin)),
        )

    labels, counted = in_batch_labels([example(0, [1, 3], [0, 1, 2]), example(4, [5, 2], [4, 5])])
    assert labels.tolist() == [[1, 0, 0, 0], [0, 0, 1, 0]]
    assert counted.tolist() == [[1, 1, 1, 0], [1, 1, 1, 1]]


def test_ranking_measures():
    # The first query has three partners, one of them not found. The second has its one partner in twelfth place.
    ranked = [np.array([True, False, True]), np.arange(12) == 11]
    figures = metrics.ranking_figures(ranked, [3, 1], 30, [0, 1])
    assert {name: each.value for name, each in figures.items()} == pytest.approx(
        {
            "ndcg@10": 50 * 1.5 / (1.5 + 1 / math.log2(3)),
            "p@1": 50,
            "map": 50 * ((1 + 2 / 3) / 3 + 1 / 12),
            "recall@10": 50 * 2 / 3,
            "recall_handed_on": 50 * (2 / 3 + 1),
        }
    )


def test_pair_measures():
    # Two true positives, one false negative, one false positive and four true negatives.
    scores, labels = np.array([0.95, 0.95, 0.25, 0.55, 0.25, 0.25, 0.05, 0.05]), np.arange(8) < 3
    figures = {name: each.value for name, each in metrics.pair_figures(scores, labels, range(8)).items()}
    gaps = 0.1 + 0.25 + 0.55 + 0.1
    assert figures == pytest.approx(
        {"accuracy": 75, "f1": 200 / 3, "acc_pos": 200 / 3, "acc_neg": 80, "calibration_error": 100 * gaps / 8}
    )
    assert metrics.best_threshold(scores, labels) == {"threshold": 0.95, "f1": 80}


def test_an_interval_has_the_binomial_width_and_widens_when_stories_are_few():
    hits = np.arange(400) < 200
    low, high = metrics.Bootstrap(range(400)).mean(hits).interval
    assert (low, high) == pytest.approx((50 - 1.96 * 2.5, 50 + 1.96 * 2.5), abs=0.6)
    low, high = metrics.Bootstrap(np.arange(400) // 16).mean(hits).interval
    assert high - low > 30


def test_fitted_weights_recover_the_rule_that_made_the_labels():
    random = np.random.default_rng(0)
    lists = [
        Labelled("set", {"words": words, "title": title}, random.random(10) < 1 / (1 + np.exp(3 - 2 * words)))
        for words, title in random.normal(size=(600, 2, 10))
    ]
    table = Table(lists, ["words", "title"], {})
    linear = fit_pairs(table, Weights(bias=0, weights={}))
    assert {"title": 0} | linear.weights == pytest.approx({"words": 2, "title": 0}, abs=0.25)
    assert linear.bias == pytest.approx(-3, abs=0.3)
    order = fit_order(table, {})
    assert order["words"] > 1 > 10 * order["title"]


def test_a_small_collection_weighs_as_much_as_a_large_one():
    def collection(name, size):
        return [Labelled(name, {name: np.array([1.0, -1.0])}, np.array([True, False]))] * size

    order = fit_order(Table(collection("words", 1_000) + collection("title", 10), ["words", "title"], {}), {})
    assert order["words"] == pytest.approx(order["title"], rel=0.01)
