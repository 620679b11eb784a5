from dataclasses import replace

import numpy as np
import pytest

from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.ranking.finds import SAME_EVENT
from haystack_fbc_training.data.lists import ListMaker
from haystack_fbc_training.data.preparing import with_features
from haystack_fbc_training.data.sources import read_data
from haystack_fbc_training.fitting.examples import examples_for, whole_example
from haystack_fbc_training.recipe import Training, load_recipe
from tests.helpers import write_rows


@pytest.fixture(scope="module")
def news():
    return load_checkpoint("news")


def examples(news, path, **settings):
    (mined,) = read_data([path], [], None).digested(load_recipe("news").digest, ["train"])
    lists = ListMaker(replace(with_features(mined, news), vectors=None), news, SAME_EVENT, signals=True).lists(
        ["train"]
    )
    return examples_for(Training(**settings), [whole_example(each, news.config) for each in lists], 0)


def test_draw_from_keeps_only_the_signals_best(news, mined_folder):
    usual, few = examples(news, mined_folder), examples(news, mined_folder, draw_from=4)
    best = {each.query.ids[0]: each.offsets[:4] for each in usual}
    assert max(len(each.candidates) for each in usual) > 4
    assert [np.array_equal(each.offsets, best[each.query.ids[0]]) for each in few] == [True] * len(few) != []


def test_easy_pairs_thins_only_the_unrelated_pairs_that_the_signals_reject(news, articles, tmp_path):
    others = [id_ for id_ in articles if id_ != "cup-final"]
    rows = [
        {"text_a": articles["cup-final"].content, "text_b": articles[id_].content, "label": int(id_ == "cup-parade")}
        for id_ in others
    ]
    write_rows(tmp_path / "dev.jsonl", {"text_a": "One.", "text_b": "Two.", "label": 0})
    write_rows(tmp_path / "train.jsonl", *rows)
    everything, hard = (examples(news, tmp_path, easy_pairs=share) for share in (1, 0))
    assert (len(everything), sum(each.labels[0] for each in hard)) == (len(others), 1)
    assert sorted(each.offsets[0] for each in hard) == sorted(each.offsets[0] for each in everything)[-len(hard) :]
    assert len(hard) < len(others) / 2
