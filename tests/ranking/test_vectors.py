"""Vectors that a user's own embedder made."""

from dataclasses import replace

import numpy as np
import pytest
from haystack import Document

from haystack_fbc import FaissStore, KeySentenceExtractor, LightEmbedder, LightRanker, RelatedRetriever


@pytest.fixture(scope="module")
def embedded(articles):
    """Their vectors carry no mark of ours."""
    made = LightEmbedder().run(list(articles.values()))["documents"]
    return {each.id: replace(articles[each.id], embedding=list(each.embedding)) for each in made}


def scores(documents, model="news", **changed):
    query = replace(documents["ferry-fire"], **changed)
    ranked = LightRanker(model, top_k=50, scale_score=False).run(query, list(documents.values()))["documents"]
    return {each.id: each.score for each in ranked}


def with_vectors(documents, change):
    return {id_: replace(each, embedding=change(np.array(each.embedding))) for id_, each in documents.items()}


@pytest.mark.parametrize("model", ["news", "citations"])
def test_a_candidate_rises_when_its_vector_is_the_querys(embedded, model, logged):
    other = list(embedded)[-1]
    undated = {id_: replace(each, meta={"title": each.meta["title"]}) for id_, each in embedded.items()}
    moved = undated | {other: replace(undated[other], embedding=undated["ferry-fire"].embedding)}
    assert scores(moved, model)[other] > scores(undated, model)[other] + 1
    assert "Warning" not in logged.text


def test_neither_the_length_of_vectors_nor_the_range_of_their_cosines_changes_a_score(embedded):
    narrowed = with_vectors(embedded, lambda vector: (7 * np.append(vector, 2)).tolist())
    assert scores(narrowed) == pytest.approx(scores(embedded), abs=1e-3)


@pytest.mark.parametrize(("vector", "told"), [(None, "is missing"), ([1.0, 2.0], "2 wide"), ([0.0] * 384, "missing")])
def test_vectors_that_cannot_be_compared_are_left_out_with_one_message(embedded, articles, logged, vector, told):
    ranker, query = LightRanker(), replace(embedded["ferry-fire"], embedding=vector)
    ranker.run(query, list(embedded.values()))
    ranker.run(query, list(embedded.values()))
    (message,) = (each for each in logged.messages if "Warning" in each)
    assert "384 wide" in message
    assert told in message
    assert scores(embedded, embedding=vector) == scores(articles)


def test_our_retriever_searches_a_store_of_the_users_vectors(embedded, tmp_path, logged):
    store = FaissStore(tmp_path / "index")
    store.write_documents(KeySentenceExtractor(entities="rules").run(list(embedded.values()))["documents"])
    retriever, query = RelatedRetriever(store, top_k=1), Document(content="Zyzzyva quoth.")
    found = retriever.run(replace(query, embedding=embedded["cup-final"].embedding))["documents"]
    assert [each.id for each in found] == ["cup-final"]
    assert "Warning" not in logged.text
    assert not retriever.run(replace(query, embedding=[1.0, 2.0]))["documents"]
    assert "vectors 384 wide and the query has one 2 wide" in logged.text


@pytest.mark.slow
def test_another_language_is_judged_by_its_meaning_in_a_long_list_too(articles):
    german = Document(
        id="german",
        content="Ein Feuer im Maschinenraum einer Fähre zwang am Dienstag die Fahrgäste in die Rettungsboote. "
        "Die Küstenwache brachte alle sicher an Land, und niemand wurde schwer verletzt.",
    )
    more = [replace(each, id=f"{each.id}-again", content=each.content[:300]) for each in list(articles.values())[-9:]]
    ranker = LightRanker("news-multilingual", top_k=50)
    ranked = ranker.run(articles["ferry-fire"], [*articles.values(), *more, german])["documents"]
    assert len(ranked) > 32
    assert next(each for each in ranked if each.id == "german").meta["fbc_evidence"]["signals"]["meaning_across"] > 0
