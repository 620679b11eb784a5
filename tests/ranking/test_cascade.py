import random
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from haystack import Document
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc import FaissStore, FBCRanker, load_pipeline
from haystack_fbc.conversion import to_record
from haystack_fbc.models.backends.runner import Runner, Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.query import Ranker
from haystack_fbc.ranking.analysis import ANALYSED
from haystack_fbc.ranking.finds import ALWAYS_MEASURED, FINDS, chosen_find
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.scoring import cascade
from tests.helpers import ROOT, related


def logits(names, draw, read):
    return {name: draw.normal(0, 8, len(read)) for name in names}


@pytest.mark.parametrize("preset", ["news", "citations", "news-zh"])
@given(seed=st.integers(0, 1_000), count=st.integers(1, 100))
def test_every_candidate_comes_back_once_with_falling_scores_that_its_evidence_adds_up_to(preset, seed, count):
    checkpoint, draw = load_checkpoint(preset), np.random.default_rng(seed)
    _, scoring = chosen_find(checkpoint.config, None)
    values = {name: draw.random(count) * 0.6 for name in (*ALWAYS_MEASURED, *scoring.signal_names(in_list=True))}
    scorers = {name: partial(logits, checkpoint.config.logit_names(name), draw) for name in checkpoint.networks}
    ranking = cascade(scoring, values, np.arange(count), scorers, top_k=10)
    assert sorted(ranking.candidates) == list(range(count))
    assert (np.diff(ranking.logits) <= 0).all()
    assert np.nansum(list(ranking.contributions.values()), 0) == pytest.approx(ranking.logits)
    assert np.count_nonzero(~np.isnan(values.get("fbc", []))) <= scoring.reading.fbc.most


@pytest.fixture(scope="module")
def big_story(tmp_path_factory, articles):
    """Sixty reports of one event, which the stages put in very different orders."""
    facts = [fact for each in list(articles.values())[:5] for fact in each.content.replace("\n\n", " ").split(". ")]
    draw, folder = random.Random(0), tmp_path_factory.mktemp("story")
    story = [Document(id=f"story-{at}", content=". ".join(draw.sample(facts, 3))) for at in range(60)]
    load_pipeline("news-indexing", index=folder, entities="rules").run({"documents": [*articles.values(), *story]})
    return folder


@pytest.mark.parametrize("fast", [False, True])
@pytest.mark.parametrize("query", ["ferry-fire", "story-3", "story-17"])
def test_the_best_do_not_depend_on_top_k_and_the_command_agrees_with_the_pipeline(command, big_story, query, fast):
    pipeline = load_pipeline("news", index=big_story, fast=fast)
    (answer,) = related(command, big_story, "--id", query, "--find", "same-event", "--top-k", 50, *["--fast"] * fast)
    expected = [
        (each["id"], pytest.approx(each["score"], abs=1e-6), each["evidence"]["copy_of"]) for each in answer["related"]
    ]
    for top_k in (1, 5, 10, 25, 50):
        found = pipeline.run({"query_id": query, "top_k": top_k})["ranker"]["documents"]
        assert [(each.id, each.score, each.meta["fbc_evidence"]["copy_of"]) for each in found] == expected[:top_k]


def test_a_stored_query_is_ranked_without_digesting_or_tokenizing(archive, monkeypatch):
    pipeline = load_pipeline("news", index=FaissStore(archive))
    expected = pipeline.run({"query_id": "flood-dam"})
    ANALYSED.clear()
    for name in ("ranking.analysis.make_digest", "models.inputs.SegmentTokenizer.__call__", "ranking.analysis.pack"):
        monkeypatch.setattr(f"haystack_fbc.{name}", None)
    assert pipeline.run({"query_id": "flood-dam"}) == expected


def test_raw_candidates_get_the_recogniser_that_the_checkpoint_was_trained_with(monkeypatch):
    monkeypatch.setattr("haystack_fbc.text.digest.default_entities", lambda language: "xx_installed")
    query, candidates = "The Orsa ferry sank today.", [Document(content="Orsa has lost its ferry today.")]
    assert FBCRanker().run(query, candidates)["documents"]
    with pytest.raises(Exception, match="xx_named"):
        FBCRanker(entities="xx_named").run(query, candidates)


def test_every_signal_is_in_the_docs():
    page = (ROOT / "docs" / "how-it-works.md").read_text("utf-8")
    names = {name for find in FINDS.values() for name in f"{find.in_list} {find.alone}".split()}
    assert [name for name in names if f"`{name}`" not in page] == []


def test_a_light_logit_is_worked_out_once_for_both_ways_round(articles):
    checkpoint = load_checkpoint("news")
    records = [to_record(articles[id_]) for id_ in ("ferry-fire", "ferry-inquiry")]
    plain, caching = Matcher(checkpoint, Runtime()), Matcher(checkpoint, Runtime(), cached_logits=10)
    batch = Ranker(plain, "light").completed(records)
    there, back = (plain.inputs.rows("light", batch.take(order), [0], None) for order in ([0, 1], [1, 0]))
    caching.logits("light", there)
    with patch.object(Runner, "load", side_effect=AssertionError):
        kept = caching.logits("light", back)
    assert kept == pytest.approx(plain.logits("light", back), abs=1e-4)
