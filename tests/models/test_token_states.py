"""The token states that the light matcher of citations aligns."""

from dataclasses import replace

import numpy as np
import pytest
from haystack import Document

from haystack_fbc import FaissStore, FBCRanker, LightEmbedder, LightRanker
from haystack_fbc.conversion import to_record
from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.token_states import TOKEN_STATES_KEY, Projection, Words
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.matcher import Matcher
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.terms import term_keys, terms
from tests.helpers import related


@pytest.fixture(scope="module")
def papers(articles):
    undated = [replace(each, meta={"title": each.meta["title"]}) for each in list(articles.values())[:12]]
    return LightEmbedder("citations").run(undated)["documents"]


def without_states(document):
    digest = {name: value for name, value in document.meta["fbc"].items() if name != TOKEN_STATES_KEY}
    return replace(document, meta=document.meta | {"fbc": digest})


def read_by(network, documents):
    return {each.id for each in documents if network in each.meta["fbc_evidence"]["signals"]}


def test_the_projection_keeps_the_directions_in_which_states_differ_most():
    draw = np.random.default_rng(0)
    states = (draw.normal(size=(500, 6)) * [0.01, 3, 0.01, 2, 0.01, 0.01] + 5).astype(np.float32)
    projection = Projection.fitted([states], 2)
    packed = projection.packed(Words(states[:20], np.arange(20), np.zeros(20, bool)), "tower")
    stored, wanted = projection.unpacked(packed, "tower")["state"] / 127, (states - states.mean(0))[:20, [1, 3]]
    wanted /= np.linalg.norm(wanted, axis=1, keepdims=True)
    assert stored @ stored.T == pytest.approx(wanted @ wanted.T, abs=0.03)
    assert projection.unpacked(packed, "other") is None
    assert projection.unpacked(packed[:-4], "tower") is None
    assert Projection.fitted([states[:100]], 2).unpacked(packed, "tower") is None


def test_each_term_of_the_title_and_the_text_gets_one_state():
    title, text = "Photolithography of the wafers", "It etches the wafers."
    ((_, words),) = Embedder(load_checkpoint("citations").tower, Runtime()).embed_words(
        [Segments(title, "", text)], [None]
    )
    assert words.keys.tolist() == term_keys(terms(f"{title}. {text}")).tolist()
    assert words.in_title.tolist() == [True, True, False, False]
    assert (words.states @ words.states[1]).argsort()[-2:].tolist() == [3, 1]


def test_a_logit_is_the_same_in_any_batch_and_backend_and_highest_for_a_copy(papers):
    blank = LightEmbedder("citations").run([Document(content="Of the.")])["documents"]
    batch, logits = Batch.of(map(to_record, [papers[0], *papers, *blank]), MetaFields()), []
    for backend in ("torch", None):
        matcher = Matcher(load_checkpoint("citations"), Runtime(backend=backend))
        rows = matcher.inputs.rows("light", batch, range(len(batch) - 1), None)
        logits += [matcher.logits("light", rows), np.concatenate([matcher.logits("light", [row]) for row in rows])]
    assert np.ptp(logits, axis=0).max() < 1e-3
    assert logits[0].argmax() == 0


def test_the_light_matcher_reads_only_what_has_its_own_states(papers):
    query, *candidates = papers
    read = read_by("light", LightRanker("citations", top_k=20).run(query, candidates)["documents"])
    first, second, *_ = sorted(read)
    changes = {first: without_states, second: lambda each: replace(each, content=f"{each.content} It was revised.")}
    changed = [changes.get(each.id, replace)(each) for each in candidates]
    assert read_by("light", LightRanker("citations", top_k=20).run(query, changed)["documents"]).isdisjoint(changes)
    results = FBCRanker("citations").run(without_states(query), candidates)["documents"]
    assert not read_by("light", results)
    assert read_by("fbc", results)


@pytest.mark.slow
def test_a_rebuild_adds_the_states_that_a_library_lacks(command, papers, tmp_path):
    def networks():
        (answer,) = related(command, tmp_path, "--id", papers[0].id, "--model", "citations")
        return {name for each in answer["related"] for name in each["evidence"]["signals"]} & {"light", "fbc"}

    store = FaissStore(tmp_path)
    store.write_documents(list(map(without_states, papers)))
    store.close()
    assert networks() == {"fbc"}
    assert command("index", "--rebuild", "--index", tmp_path, "--preset", "citations")[0] == 0
    assert networks() == {"light", "fbc"}
    assert TOKEN_STATES_KEY not in command("export", "--index", tmp_path)[1]
