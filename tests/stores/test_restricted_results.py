"""No result carries a restricted text, whichever component is last."""

import json
import pickle
import shutil

import pytest
from haystack import Document, Pipeline, tracing
from haystack.tracing.logging_tracer import LoggingTracer
from haystack.tracing.utils import coerce_tag_value

from haystack_fbc import (
    FaissStore,
    KeySentenceExtractor,
    LightEmbedder,
    LightRanker,
    QueryPreparer,
    RelatedRetriever,
    StoryGrouper,
    load_pipeline,
)
from tests.helpers import reachable_from

SHARED = "Quillonby subscribers get the Zyxwold briefing on harbour finances every single morning before seven."
OWN = {
    "weir": "The Orlen Weir burst on Monday and flooded forty homes in Tavish Vale.",
    "rye": "A bakery in Corrow won the county prize for its rye loaf.",
    "apples": "A lorry shed its load of apples on the bypass.",
    "choir": "The school choir will sing in three cathedrals next spring.",
    "owl": "Volunteers freed a barn owl from netting behind the allotments.",
}
SECRETS = ("quillonb", "zyxwold", "tavish", "corrow", "bypass", "cathedral", "allotment")
LAST = {
    "retriever": [(RelatedRetriever, {"top_k": 40})],
    "retriever with a shortlist": [(RelatedRetriever, {"shortlist": 100})],
    "light ranker": [(RelatedRetriever, {"shortlist": 100}), (LightRanker, {"top_k": 40})],
    "light ranker with a shortlist": [(RelatedRetriever, {"shortlist": 100}), (LightRanker, {"shortlist": 40})],
}


@pytest.fixture(scope="module")
def index(archive, tmp_path_factory):
    folder = shutil.copytree(archive, tmp_path_factory.mktemp("paid") / "archive")
    documents = [
        Document(id=id_, content=f"{text} {SHARED}", meta={"title": f"The {id_}", "visibility": "paid"})
        for id_, text in OWN.items()
    ]
    load_pipeline("news-indexing", index=folder).run({"documents": documents})
    return folder


def ending_with(last, index):
    if last == "fast":
        return load_pipeline("news", index=index, fast=True), {"top_k": 40}
    pipeline, store = Pipeline(), FaissStore(index)
    pipeline.add_component("preparer", QueryPreparer(store))
    for kind, options in LAST[last]:
        pipeline.add_component(kind.__name__, kind(*[store] * (kind is RelatedRetriever), **options))
        pipeline.connect("preparer.query", f"{kind.__name__}.query")
    if len(LAST[last]) > 1:
        pipeline.connect("RelatedRetriever.documents", "LightRanker.documents")
    return pipeline, {}


def texts_within(value):
    return (each for each in reachable_from(value) if isinstance(each, str))


@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("query", ["weir", "flood-dam"])
@pytest.mark.parametrize("last", ["fast", *LAST])
def test_five_paid_articles_that_share_a_sentence(index, last, query, is_traced, monkeypatch):
    tags = []
    if is_traced:
        monkeypatch.setattr(
            "haystack.tracing.logging_tracer.LoggingSpan.set_tag",
            lambda _, key, value: tags.append(coerce_tag_value(value)),
        )
        monkeypatch.setattr(tracing.tracer, "actual_tracer", LoggingTracer())
        monkeypatch.setattr(tracing.tracer, "is_content_tracing_enabled", True)
    pipeline, options = ending_with(last, index)
    (output,) = pipeline.run({"query_id": query} | options).values()
    documents = output["documents"]
    forms = {"pickle": pickle.dumps(documents).decode("latin-1"), "repr": repr(documents)}
    dictionaries = [each.to_dict() for each in documents]
    forms |= {"to_dict": repr(dictionaries), "JSON": json.dumps(dictionaries)}
    forms |= {"pickled to_dict": pickle.dumps(dictionaries).decode("latin-1")}
    forms |= {"trace": " ".join(map(str, tags))} if is_traced else {}
    forms |= {"attributes of meta": " ".join(texts_within([each.meta for each in documents]))}
    assert {each.id for each in documents} >= OWN.keys() - {query}
    assert all("The choir" in text for text in forms.values())
    assert [(form, word) for form, text in forms.items() for word in SECRETS if word in text.lower()] == []


@pytest.mark.parametrize("kind", [KeySentenceExtractor, LightEmbedder, StoryGrouper])
def test_a_later_component_digests_only_what_is_shown(index, kind):
    found = RelatedRetriever(FaissStore(index), top_k=40).run("The weir burst")["documents"]
    paid = [each for each in found if each.id in OWN]
    # Other settings make the component work out anew whatever it can.
    returned = kind(**({"max_words": 30} if kind is KeySentenceExtractor else {})).run(paid)["documents"]
    assert {each.id for each in returned} == OWN.keys()
    shown = repr([each.to_dict() for each in returned]).lower()
    assert [word for word in SECRETS if word in shown] == []
