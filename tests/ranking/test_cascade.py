import random
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from haystack import Document
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc import FaissStore, FBCRanker, LightRanker, load_pipeline
from haystack_fbc.conversion import to_record
from haystack_fbc.models.backends.runner import Runner, Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.config import Reading
from haystack_fbc.query import Ranker
from haystack_fbc.ranking.analysis import ANALYSED
from haystack_fbc.ranking.finds import ALWAYS_MEASURED, FINDS, chosen_find
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.ranking.scoring import Ranking, cascade, to_read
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


@pytest.mark.parametrize(
    ("logits", "read"),
    [
        pytest.param([8, 4, -4, -8], [1], id="a clear list gets only its least"),
        pytest.param([-1.5, -1.6, -6, -9], [0, 1], id="a tie at the top"),
        pytest.param([9, 8.9, 0.1, -6], [2], id="two sure ones, and one at 0.5"),
        pytest.param([6, -7, -7.01, -7.02], [1], id="a tie among poor ones is worth no more"),
        pytest.param([0.4, 0.3, 0.2, 0.1, 0, -0.1], [0, 1, 2], id="no more than its most"),
    ],
)
def test_a_network_reads_the_close_calls(logits, read):
    reading = Reading(depth=10, most=3, least=1, average=2, min_doubt=0.02)
    assert sorted(to_read(reading, Ranking(np.arange(len(logits)), np.array(logits, float), {}))) == read


def networks_in(documents):
    names = {name for document in documents for name in document.meta["fbc_evidence"]["signals"]}
    return {name.partition("_")[0] for name in names} & {"light", "fbc"}


@pytest.mark.parametrize("find", ["same-event", "same-story", "same-subject", "same-issue", "similar"])
def test_each_ranker_runs_the_network_of_its_name(articles, find):
    query, candidates = articles["ferry-fire"], list(articles.values())
    assert networks_in(LightRanker(find=find).run(query, candidates)["documents"]) == {"light"}
    assert networks_in(FBCRanker(find=find).run(query, candidates)["documents"]) == {"light", "fbc"}


@pytest.mark.parametrize(("logit", "is_marked"), [(20, True), (-20, False)])
def test_without_dates_fbc_decides_what_is_the_same_event(articles, monkeypatch, logit, is_marked):
    def marked(ranker, documents):
        results = ranker(find="same-subject").run(documents["ferry-fire"], list(documents.values()))["documents"]
        return {each.id for each in results if each.meta["fbc_evidence"]["when"] == "same event"}

    undated = {id_: replace(each, meta=each.meta | {"date": None}) for id_, each in articles.items()}
    dated, fast, real = marked(FBCRanker, articles), marked(LightRanker, undated), Matcher.logits

    def logits(self, stage, rows):
        return np.full((len(rows), 2), logit) if stage == "fbc" else real(self, stage, rows)

    monkeypatch.setattr(Matcher, "logits", logits)
    assert ("ferry-rescue" in marked(FBCRanker, undated)) == is_marked
    assert "ferry-rescue" in dated
    assert marked(FBCRanker, articles) == dated
    assert marked(LightRanker, undated) == fast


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
