"""A copy of the query would hand it its own links, so it has no vote."""

import pytest
from haystack import Document

from haystack_fbc import FaissStore, LightRanker, RelatedRetriever, load_pipeline

TARGET = "tram-vote"


def with_references(document, references):
    return Document(id=document.id, content=document.content, meta=document.meta | {"references": references})


@pytest.fixture
def voters(articles):
    query = articles["ferry-fire"]
    cut = query.content[: len(query.content) * 7 // 10]
    copy = Document(id="cut", content=cut, meta={"title": "Drama at sea", "date": query.meta["date"]})
    return {"copy": copy, "other report": articles["ferry-rescue"]}


@pytest.mark.parametrize(("voter", "has_a_vote"), [("copy", False), ("other report", True)])
def test_in_the_first_stage(own_archive, articles, voters, voter, has_a_vote):
    indexing, scores = load_pipeline("news-indexing", index=own_archive), []
    retriever = RelatedRetriever(FaissStore(own_archive), find="same-subject", top_k=40)
    for references in ([], [TARGET]):
        indexing.run({"documents": [with_references(voters[voter], references)]})
        scores.append({each.id: each.score for each in retriever.run(articles["ferry-fire"])["documents"]})
    assert scores[1][TARGET] > scores[0][TARGET] if has_a_vote else scores[1] == scores[0]


@pytest.mark.parametrize(("voter", "has_a_vote"), [("copy", False), ("other report", True)])
def test_in_the_signals(articles, voters, voter, has_a_vote):
    ranker, results = LightRanker(find="same-subject", top_k=40), []
    for references in ([], [TARGET]):
        candidates = articles | {voters[voter].id: with_references(voters[voter], references)}
        ranked = ranker.run(articles["ferry-fire"], list(candidates.values()))["documents"]
        results.append({each.id: (each.score, each.meta["fbc_evidence"]) for each in ranked})
    before, after = results
    assert after[voters[voter].id][1]["is_copy_of_query"] != has_a_vote
    assert after[TARGET][0] > before[TARGET][0] if has_a_vote else after == before
