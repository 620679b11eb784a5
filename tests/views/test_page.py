from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.views.documents import FULL_VIEW
from haystack_fbc.views.page import marked, sections_of, with_entities


def report(id_, score, date, days_apart=None):
    evidence = {"when": "same event", "days_apart": days_apart, "is_copy_of_query": False}
    return Record(id=id_, content="", score=score, meta={"date": date, EVIDENCE_KEY: evidence})


def headings(*results):
    return {name: [result.id for result in members] for name, members in sections_of(results, FULL_VIEW)}


def test_an_undated_articles_event_has_only_sure_reports_of_a_few_days():
    assert headings(
        report("best", 0.9, "2020-03-04"),
        report("next day", 0.8, "2020-03-05"),
        report("autumn", 0.8, "2020-10-01"),
        report("unsure", 0.3, "2020-03-04"),
    ) == {"The same event": ["best", "next day"], "On the same story": ["unsure", "autumn"]}


def test_dates_bear_out_a_less_sure_report():
    assert headings(report("unsure", 0.3, "2020-03-04", days_apart=0)) == {"The same event": ["unsure"]}


def test_marking_keeps_every_word_and_takes_no_part_of_one_for_a_name():
    content = "<p>Ada met Adam. Then &quot;Ada&quot; left.</p><p>星河通讯的 Ada.</p>"
    paragraphs = marked(Record(id="a", content=content), ["Ada", "星河"], None)
    texts = ["".join(words for run in runs for words, _ in run.pieces).split() for runs in paragraphs]
    assert texts == [["Ada", "met", "Adam.", "Then", '"Ada"', "left."], ["星河通讯的", "Ada."]]
    assert [words for words, is_entity in with_entities("ADA, Adam 的星河", ["Ada", "星河"]) if is_entity] == [
        "ADA",
        "星河",
    ]
