import re
from dataclasses import replace

import pytest
from haystack import Document
from haystack.components.preprocessors import DocumentSplitter
from haystack.document_stores.in_memory import InMemoryDocumentStore

from haystack_fbc import (
    FaissStore,
    FBCRanker,
    KeySentenceExtractor,
    LightEmbedder,
    QueryShortener,
    StoryGrouper,
    load_pipeline,
)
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


def warnings(logged):
    return [message for message in logged.messages if message.startswith("Warning")]


def test_a_misspelt_group_by_gets_one_warning(articles, logged):
    chunks = split(list(articles.values())[:4])
    FBCRanker(group_by="source_id").run(articles["ferry-fire"], chunks)
    ranker = FBCRanker(group_by="sourceid")
    for documents in ([], chunks, chunks[:5]):
        ranker.run(articles["ferry-fire"], documents)
    assert warnings(logged) == [
        "Warning: group_by names 'sourceid', which no document has in its meta. Did you mean 'source_id'?"
    ]


@pytest.mark.parametrize("kind", [KeySentenceExtractor, LightEmbedder, StoryGrouper, "news-indexing", "news"])
def test_a_meta_field_that_no_document_has_gets_one_warning(articles, archive, logged, kind):
    names, documents = {"title": "title", "date": "publishedOn"}, list(articles.values())[:2]
    if kind == "news":
        run, inputs = load_pipeline(kind, index=archive, meta_fields=names).run, {"query_id": "cup-final"}
    elif kind == "news-indexing":
        run, inputs = load_pipeline(kind, index=FaissStore(), meta_fields=names).run, {"documents": documents}
    else:
        run, inputs = kind(meta_fields=names).run, documents
    run(inputs)
    run(inputs)
    (warning,) = warnings(logged)
    assert "meta_fields names 'publishedOn'" in warning


def test_a_long_report_of_a_headlines_event_beats_a_brief_that_shares_some_of_its_words(articles):
    report = " ".join(articles[id_].content for id_ in ("museum-found", "tram-vote", "nurses-deal", "cup-final"))
    others = [replace(each, meta={}) for each in articles.values() if each.meta["story"] != "museum"]
    listed = [Document(id="report", content=report), Document(id="brief", content="A storage unit is for rent.")]
    headline = "Police recover stolen Harlan Museum paintings from storage unit"
    ranked = FBCRanker(top_k=50).run(headline, listed + others)["documents"]
    subject = {each.id: each.meta["fbc_evidence"]["signals"]["subject"] for each in ranked}
    assert subject["report"] > subject["brief"]


@pytest.mark.parametrize("find", ["same-issue", "similar"])
def test_a_word_that_the_whole_list_has_counts_for_less_than_one_that_it_lacks(articles, find):
    """The shipped table knows neither word."""
    texts = {"common": "Zyxwold stalls.", "rare": "Quillonby stalls."}
    texts |= {id_: f"{each.meta['title']} in Zyxwold." for id_, each in articles.items()}
    listed = [Document(id=id_, content=text) for id_, text in texts.items()]
    ranked = FBCRanker(find=find, top_k=50).run("Zyxwold Quillonby", listed)["documents"]
    subject = {each.id: each.meta["fbc_evidence"]["signals"]["subject"] for each in ranked}
    assert subject["rare"] > subject["common"] + 0.1


def test_two_tickets_about_one_crash_are_the_same_issue():
    text = (
        "Export of the monthly invoice report fails on {} with version {}, job {}.\n"
        "{} ERROR InvoiceExporter - export failed\n"
        "java.lang.NullPointerException: Cannot invoke Currency.getSymbol() because currency is null\n"
        " at com.acme.billing.InvoiceExporter.formatRow(InvoiceExporter.java:212)\n"
        " at com.acme.billing.InvoiceExporter.writeCsv(InvoiceExporter.java:97)\n"
        " at com.acme.billing.ReportController.download(ReportController.java:54)\n"
        "Steps: open Reports, choose the monthly invoice report, press Export to CSV. "
        "Expected a file, got an error page."
    )
    title = "NullPointerException in InvoiceExporter when exporting to CSV"
    first, second = (
        Document(content=text.format(*values), meta={"title": title, "date": values[-1][:10]})
        for values in [
            ("Frankfurt", "4.12.1", 88213, "2025-03-04 09:15:22"),
            ("Dublin", "4.13.0", 90457, "2025-03-05 17:41:08"),
        ]
    )
    assert FBCRanker(find="same-issue").run(first, [second])["documents"][0].score > 0.5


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
