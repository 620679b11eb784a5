"""Python's calls can be counted, where time cannot be trusted."""

import cProfile
import pstats
import random
from datetime import date, timedelta

from haystack import Document

from benchmarks.product import without_networks
from haystack_fbc import load_pipeline
from haystack_fbc.text.sentences import split_sentences

LIST_LENGTH = 100
CALLS = 17_800
"""On Python 3.11, where Haystack's copy of a list takes about 75 calls for each document. Later Pythons need fewer."""


def blends(articles, count):
    """Distinct texts, each of which has sentences from one article and from the whole archive."""
    draw = random.Random(0)
    sentences = {each.id: [each.content[slice(*span)] for span in split_sentences(each.content)] for each in articles}
    everything = [sentence for own in sentences.values() for sentence in own]
    for number in range(count):
        article = articles[number % len(articles)]
        words = " ".join(sentences[article.id] + draw.sample(everything, 3)).split()
        content = " ".join(word for word in words if word.endswith(".") or draw.random() < 0.7)
        day = date(2025, 1, 1) + timedelta(number)
        yield Document(id=f"blend-{number}", content=content, meta={"title": article.meta["title"], "date": str(day)})


def test_a_query_with_no_network_makes_at_most_a_fifth_more_calls(articles, tmp_path):
    documents = list(blends(list(articles.values()), 150))
    load_pipeline("news-indexing", index=tmp_path / "index", entities="rules").run({"documents": documents})
    pipeline = load_pipeline(
        "news", index=tmp_path / "index", fast=True, model=without_networks("news", tmp_path / "model")
    )
    listed = pipeline.run({"query_id": "blend-0"}, include_outputs_from={"retriever"})["retriever"]["documents"]
    assert len(listed) == LIST_LENGTH
    with cProfile.Profile() as profile:
        ranked = pipeline.run({"query_id": "blend-1"})["ranker"]["documents"]
    assert len(ranked) == 10
    assert pstats.Stats(profile).total_calls < 1.2 * CALLS
