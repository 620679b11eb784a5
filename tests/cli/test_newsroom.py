from dataclasses import replace

import pytest
from haystack import Document

from haystack_fbc import FBCRanker, KeySentenceExtractor, load_pipeline
from haystack_fbc.text.languages import guess_language

CHINESE = "星河通讯昨天宣布召回一万部手机，原因是电池在充电时可能过热。监管部门已经展开调查。"
GERMAN = "Die Fähre geriet am Dienstag vor der Insel in Brand, und alle Fahrgäste wurden gerettet. " * 3


@pytest.fixture(scope="module")
def ranker():
    return FBCRanker(entities="rules")


def reprints(article):
    """One wire story as three more outlets ran it: whole, cut short, and with lines of their own."""
    texts = {
        "whole": article.content,
        "cut": article.content[: len(article.content) * 3 // 5],
        "framed": f"VELDEN (Wire) - {article.content} Subscribe to the Courier for more from the coast.",
    }
    return [Document(id=id_, content=text, meta={"title": f"Ferry drama ({id_})"}) for id_, text in texts.items()]


def evidence(ranker, query, documents, **options):
    found = ranker.run(query=query, documents=documents, **options)["documents"]
    return {each.id: each.meta["fbc_evidence"] for each in found}


def test_copies_name_the_best_of_their_kind_and_nothing_else_is_a_copy(ranker, articles):
    found = evidence(ranker, articles["ferry-fire"], [*articles.values(), *reprints(articles["ferry-rescue"])])
    first, *rest = (id_ for id_ in found if id_ in ("ferry-rescue", "whole", "cut", "framed"))
    assert {id_: each["copy_of"] for id_, each in found.items() if each["copy_of"]} == dict.fromkeys(rest, first)
    assert len(rest) == 3
    assert not any(each["is_copy_of_query"] for each in found.values())


def test_copies_of_the_query_are_marked(ranker, articles):
    found = evidence(ranker, articles["ferry-fire"], [*articles.values(), *reprints(articles["ferry-fire"])])
    assert {id_ for id_, each in found.items() if each["is_copy_of_query"]} == {"whole", "cut", "framed"}


def test_an_article_that_quotes_a_brief_is_not_its_copy(ranker, articles):
    article = articles["ferry-rescue"]
    brief = Document(id="brief", content=article.content.split(". ")[0])
    assert [each["copy_of"] for each in evidence(ranker, articles["ferry-fire"], [article, brief]).values()] == [
        None
    ] * 2


def test_distinct_keeps_one_of_each_and_still_fills_the_list(articles, tmp_path, command):
    copies = [replace(each, id=f"{each.id}-{at}") for at in range(4) for each in reprints(articles["ferry-rescue"])]
    indexing = load_pipeline("news-indexing", index=tmp_path, entities="rules")
    indexing.run({"documents": [*articles.values(), *copies]})
    found = load_pipeline("news", index=tmp_path).run({"query_id": "ferry-fire", "distinct": True})
    ids = [each.id for each in found["ranker"]["documents"]]
    assert len(ids) == 10
    assert len({"ferry-rescue", *(each.id for each in copies)}.intersection(ids)) == 1
    assert "ferry-inquiry" in ids[:2]
    assert "A copy of" in command("related", "--index", tmp_path, "--id", "ferry-fire")[1]
    assert "A copy of" not in command("related", "--index", tmp_path, "--id", "ferry-fire", "--distinct")[1]


@pytest.mark.parametrize("date", ["1970-01-01", "2024-03-04", "2025-04-15", None])
def test_no_date_puts_a_clear_match_below_the_days_other_news(ranker, articles, date):
    query, partner = articles["ferry-fire"], articles["ferry-rescue"]
    others = [
        replace(each, meta=each.meta | {"date": query.meta["date"]})
        for each in articles.values()
        if not each.id.startswith("ferry")
    ]
    moved = replace(partner, meta=partner.meta | {"date": date})
    assert next(iter(evidence(ranker, query, [*others, moved]))) == "ferry-rescue"


def test_languages_are_told_apart(articles):
    assert {guess_language(each.content) for each in articles.values()} == {"en"}
    japanese = "東京の地下鉄で火曜日に火災が発生し、乗客全員が無事に避難したと消防当局が発表した。"
    assert list(map(guess_language, [CHINESE, GERMAN, japanese, "Ferry fire", ""])) == [
        "zh",
        "other",
        "other",
        None,
        None,
    ]


def test_another_language_gets_one_warning_that_says_what_to_use(logged, articles):
    extractor = KeySentenceExtractor(entities="rules")
    extractor.run([*articles.values(), Document(content=CHINESE)])
    assert not logged.records
    for _ in range(2):
        extractor.run([Document(content=CHINESE)])
    assert ["preset news-zh" in record.getMessage() for record in logged.records] == [True]
    KeySentenceExtractor(language="zh", entities="rules").run(list(articles.values()))
    assert "preset news," in logged.records[-1].getMessage()
    KeySentenceExtractor(entities="rules").run([Document(content=GERMAN)])
    assert "preset news-multilingual" in logged.records[-1].getMessage()
