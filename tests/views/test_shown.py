from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.record import Record
from haystack_fbc.views.shown import Shown


def report(id_, score, date, days_apart=None):
    evidence = {"when": "same event", "days_apart": days_apart, "is_copy_of_query": False}
    return Record(id=id_, content="", score=score, meta={"date": date, EVIDENCE_KEY: evidence})


def headings(*results):
    return {name: [result.id for result in members] for name, members in Shown().sections(results)}


def test_an_undated_articles_event_has_only_sure_reports_of_a_few_days():
    assert headings(
        report("best", 0.9, "2020-03-04"),
        report("next day", 0.8, "2020-03-05"),
        report("autumn", 0.8, "2020-10-01"),
        report("unsure", 0.3, "2020-03-04"),
    ) == {"The same event": ["best", "next day"], "On the same story": ["unsure", "autumn"]}


def test_dates_bear_out_a_less_sure_report():
    assert headings(report("unsure", 0.3, "2020-03-04", days_apart=0)) == {"The same event": ["unsure"]}
