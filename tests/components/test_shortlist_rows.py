"""What a retriever hands to a ranker is a list of Documents to any component that stands between them."""

import copy
import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from haystack import Document, Pipeline, component
from haystack.components.joiners import DocumentJoiner
from haystack.core.errors import BreakpointException
from haystack.dataclasses.breakpoints import Breakpoint
from haystack.tracing.utils import coerce_tag_value

from haystack_fbc import (
    FaissStore,
    FBCRanker,
    KeySentenceExtractor,
    LightEmbedder,
    LightRanker,
    QueryPreparer,
    RelatedRetriever,
    StoryGrouper,
    load_pipeline,
)
from haystack_fbc.conversion import ShortlistRow
from haystack_fbc.models.idf import TermCounts
from haystack_fbc.stores.opening import as_index
from haystack_fbc.stores.overrides import LinkOverride
from tests.helpers import reachable_from

PINNED, PAID = "cup-final", "ferry-inquiry"


@pytest.fixture(scope="module")
def store(archive, articles, tmp_path_factory):
    store = FaissStore(shutil.copytree(archive, tmp_path_factory.mktemp("rows") / "archive"))
    paid = replace(articles[PAID], meta=articles[PAID].meta | {"visibility": "paid"})
    load_pipeline("news-indexing", index=store).run({"documents": [paid]})
    as_index(store).put_overrides([LinkOverride("ferry-fire", PINNED, "pin", 1.0)])
    return store


@pytest.fixture(scope="module")
def query(store):
    return QueryPreparer(store).run(query_id="ferry-fire")["query"]


@pytest.fixture(scope="module")
def rows(store, query):
    """Makes rows that nothing has read."""
    retriever = RelatedRetriever(store, shortlist=100)
    return lambda: retriever.run(query)["documents"]


@pytest.fixture(scope="module")
def whole(store, query):
    return RelatedRetriever(store, top_k=100).run(query)["documents"]


def ranked(query, documents, ranker=FBCRanker):
    return [(each.id, each.score, each.meta["fbc_evidence"]) for each in ranker().run(query, documents)["documents"]]


def read(documents):
    assert all(each.meta["title"] for each in documents)
    return documents


def test_a_row_equals_the_whole_document(rows, whole):
    assert {type(each) for each in rows()} == {ShortlistRow}
    assert {type(each) for each in whole} == {Document}
    assert rows() == whole == rows() == rows()
    assert rows()[0] != whole[1] != rows()[0]
    for form in (Document.to_dict, coerce_tag_value, lambda each: (each.content, each.embedding, each.blob)):
        assert list(map(form, rows())) == list(map(form, whole))
    assert whole[1].content[:50] in repr(rows()[1])


@pytest.mark.parametrize("is_read", [False, True])
def test_a_row_is_copied_and_stored_as_a_document(rows, whole, is_read):
    def some():
        return read(rows()) if is_read else rows()

    assert pickle.loads(pickle.dumps(some())) == copy.deepcopy(some()) == list(map(copy.copy, some())) == whole
    assert [Document.from_dict(json.loads(json.dumps(each.to_dict()))) for each in some()] == whole
    assert [replace(each, score=0.5) for each in some()] == [replace(each, score=0.5) for each in whole]
    assert coerce_tag_value(copy.deepcopy(some())) == coerce_tag_value(whole)


def test_a_change_to_one_copy_reaches_no_other(rows, whole):
    first = rows()
    second = copy.deepcopy(first)
    first[1].meta["title"] = "Changed"
    assert (first[1].meta["title"], second[1].meta["title"]) == ("Changed", whole[1].meta["title"])


def test_threads_may_read_one_row(rows, whole):
    some = rows()
    with ThreadPoolExecutor(4) as pool:
        for texts in pool.map(lambda _: [each.content for each in some], range(4)):
            assert texts == [each.content for each in whole]


BETWEEN = {
    "nothing": list,
    "reversing": lambda documents: documents[::-1],
    "filtering by id": lambda documents: [each for each in documents if each.id != "ferry-rescue"],
    "filtering by meta": lambda documents: [each for each in documents if each.meta.get("story") != "tram"],
    "repeating": lambda documents: documents + documents[:3],
    "rescoring": lambda documents: [replace(each, score=0.0) for each in documents],
    "rewriting": lambda documents: [replace(each, content=each.content[:200]) for each in documents],
    "adding": lambda documents: [*documents, Document(id="new", content="The ferry caught fire near the island.")],
    "joining": lambda documents: DocumentJoiner().run([documents[:20], documents[10:]])["documents"],
}


@pytest.mark.parametrize("between", BETWEEN)
def test_the_scores_are_the_same_whether_or_not_the_rows_were_read(query, rows, whole, between):
    change = BETWEEN[between]
    expected = ranked(query, change(whole))
    assert ranked(query, change(rows())) == ranked(query, change(read(rows()))) == expected
    assert (expected[0][0], expected[0][2]["pinned"]) == (PINNED, True)
    assert PAID in [id_ for id_, *_ in expected[:6]]


def test_so_they_are_between_two_rankers(query, rows):
    def narrowed():
        return LightRanker(shortlist=15).run(query, rows())["documents"]

    expected = ranked(query, narrowed())
    assert ranked(query, read(narrowed())) == expected
    assert expected[0][0] == PINNED


def test_a_pickled_list_keeps_its_pins_and_nothing_of_the_archive(query, rows):
    pickled = pickle.dumps(rows())
    assert b"haystack_fbc.models.idf" not in pickled
    assert ranked(query, pickle.loads(pickled))[0][0] == PINNED


@pytest.mark.parametrize("last", ["retriever", "fast", "ranker"])
def test_a_pipelines_results_hold_only_their_own_fields(store, articles, last):
    if last == "retriever":
        pipeline = Pipeline()
        pipeline.add_component("retriever", RelatedRetriever(store))
    else:
        pipeline = load_pipeline("news", index=store, fast=last == "fast")
    (output,) = pipeline.run({"query": articles["cup-final"]}).values()
    best = output["documents"][0]
    assert best.meta.keys() - {"fbc_evidence"} == articles[best.id].meta.keys() | {"fbc"}
    assert len(best.embedding) == 384


def test_nothing_in_a_shortlists_meta_leads_to_the_archives_term_counts(whole):
    assert not any(isinstance(value, TermCounts) for value in reachable_from([each.meta for each in whole]))


def test_a_component_between_them_in_a_pipeline(store, query, rows):
    @component
    class Reading:
        @component.output_types(documents=list[Document])
        def run(self, documents: list[Document]):
            return {"documents": read(documents)}

    pipeline = Pipeline()
    parts = {"retriever": RelatedRetriever(store, shortlist=100), "joiner": DocumentJoiner(), "reading": Reading()}
    for name, part in (parts | {"ranker": FBCRanker()}).items():
        pipeline.add_component(name, part)
    for sender, receiver in zip(parts, ["joiner", "reading", "ranker"], strict=True):
        pipeline.connect(f"{sender}.documents", f"{receiver}.documents")
    found = pipeline.run({"query": query})["ranker"]["documents"]
    assert [(each.id, each.score) for each in found] == [each[:2] for each in ranked(query, rows())]
    assert {type(each) for each in found} == {Document}


@pytest.mark.parametrize("kind", [KeySentenceExtractor, LightEmbedder, StoryGrouper])
def test_our_other_components_between_them_change_no_score(query, rows, kind):
    assert ranked(query, kind().run(rows())["documents"]) == ranked(query, rows())


def test_a_pin_survives_json(query, rows):
    stored = [Document.from_dict(json.loads(json.dumps(each.to_dict()))) for each in rows()]
    first, *others = FBCRanker().run(query, stored)["documents"]
    assert first.id == PINNED
    assert not any("fbc_archive" in each.meta for each in others)


def test_a_pipeline_resumes_from_a_breakpoint_at_its_ranker(store):
    pipeline = load_pipeline("news", index=store, fast=True)
    with pytest.raises(BreakpointException) as stop:
        pipeline.run({"query_id": "ferry-fire"}, break_point=Breakpoint(component_name="ranker"))
    resumed = pipeline.run({}, pipeline_snapshot=stop.value.pipeline_snapshot)["ranker"]["documents"]
    straight = pipeline.run({"query_id": "ferry-fire"})["ranker"]["documents"]
    assert [each.id for each in resumed[:4]] == [each.id for each in straight[:4]]


def test_a_paid_result_is_ranked_by_its_whole_text_when_it_is_used_again(query, rows):
    first = FBCRanker().run(query, rows())["documents"]
    (paid,) = (each for each in first if each.id == PAID)
    (again,) = (each for each in FBCRanker().run(query, first)["documents"] if each.id == PAID)
    assert paid.content == again.content == ""
    assert again.score > 0.5
