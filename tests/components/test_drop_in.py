import re
from dataclasses import replace

import pytest
from haystack import Document
from haystack.components.preprocessors import DocumentSplitter
from haystack.document_stores.in_memory import InMemoryDocumentStore

from haystack_fbc import FaissStore, FBCRanker, KeySentenceExtractor, QueryShortener, load_pipeline
from haystack_fbc.components._chunks import parents


def split(documents, **options):
    splitter = DocumentSplitter(**{"split_by": "word", "split_length": 30, "split_overlap": 8} | options)
    return splitter.run(list(documents))["documents"]


@pytest.mark.parametrize(
    "options", [{}, {"split_overlap": 0}, {"split_by": "period", "split_length": 2, "split_overlap": 1}]
)
def test_chunks_join_into_their_parent_in_any_order(articles, options):
    chunks = split(articles.values(), **options)
    joined = parents([*chunks[::-1], *chunks], "source_id")
    assert {each.id: (each.content, each.meta["title"]) for each in joined} == {
        id_: (each.content, each.meta["title"]) for id_, each in articles.items()
    }


def test_an_overlap_is_found_without_offsets_and_a_gap_stays_a_gap(articles):
    article = articles["ferry-fire"]
    chunks = [replace(each, meta=each.meta | {"split_idx_start": None}) for each in split([article])]
    assert parents(chunks, "source_id")[0].content == article.content
    assert parents(split([article])[:3:2], "source_id")[0].content == f"{chunks[0].content}\n\n{chunks[2].content}"


def test_each_parent_scores_once_as_it_would_whole_and_the_querys_own_is_left_out(articles):
    digested = KeySentenceExtractor(entities="rules").run(list(articles.values()))["documents"]
    chunks, query = split(digested), articles["cup-final"]
    grouping, plain = FBCRanker(group_by="source_id", entities="rules"), FBCRanker(entities="rules")
    whole = plain.run(query=query, documents=list(articles.values()))["documents"]
    assert [(each.id, each.score) for each in grouping.run(query=query, documents=chunks)["documents"]] == [
        (each.id, each.score) for each in whole
    ]
    own = next(each for each in chunks if each.meta["source_id"] == query.id)
    assert query.id not in [each.id for each in grouping.run(query=own, documents=chunks)["documents"]]


def test_an_inherited_digest_is_not_taken_for_a_part_of_the_parent(articles):
    ranker, query = FBCRanker(group_by="source_id", entities="rules"), articles["cup-final"]
    digested = KeySentenceExtractor(entities="rules").run([articles["cup-parade"]])["documents"]
    inherited, clean = (
        ranker.run(query=query, documents=split(source)[-1:])["documents"][0]
        for source in (digested, [articles["cup-parade"]])
    )
    assert inherited.meta["fbc_evidence"] == clean.meta["fbc_evidence"]


def test_a_shortened_query_is_bounded_plain_and_keeps_a_late_rare_word(articles):
    content = f'{articles["tram-vote"].content * 200} "Zyxwold" OR (title:* ~) Zyxwold.'
    text = QueryShortener(max_words=20).run(Document(content=content, meta={"title": "Trams: yes/no? " * 90}))["text"]
    assert (len(text.split()), text.startswith("trams yes no"), bool(re.fullmatch(r"[\w .,]+", text))) == (
        20,
        True,
        True,
    )
    assert "zyxwold" in QueryShortener().run(content)["text"]


async def test_the_pipelines_run_asynchronously(articles):
    stock, ours, query = InMemoryDocumentStore(), FaissStore(), articles["cup-final"]
    stock.write_documents(list(articles.values()))
    await load_pipeline("news-indexing", index=ours, entities="rules").run_async({"documents": list(articles.values())})
    for pipeline in (load_pipeline("news-bm25", index=stock), load_pipeline("news", index=ours)):
        result = await pipeline.run_async({"query": query})
        best = result["ranker"]["documents"][0]
        assert (best.id, best.meta["fbc_evidence"]["days_apart"] is None) == ("cup-parade", False)
        assert result == pipeline.run({"query": query})
