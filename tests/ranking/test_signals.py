"""Each signal against a value worked by hand. Here every term is as rare as any other."""

from dataclasses import replace
from datetime import date
from math import exp, hypot, log, sqrt

import numpy as np
import pytest

from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.ranking.analysis import Analyser
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.comparison import Comparison
from haystack_fbc.ranking.finds import FINDS, SAME_EVENT
from haystack_fbc.ranking.scoring import levels_of
from haystack_fbc.ranking.signals import SIGNALS
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DigestSettings, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.fields import MetaFields

IDF = IdfTable(1_000, {})
(RARITY,) = IDF.weights(["any"])
AXES = np.eye(8)
FILLERS = ["Apple.", "Brick.", "Cloud.", "Drum.", "Elbow.", "Flute."]
# The query's terms are ferry, smoke, harbour, tram and 212. A's are smoke, harbour and crew, and B's crew and 212.
QUERY_A, QUERY_B, A_B = 2 / sqrt(5 * 3), 1 / sqrt(5 * 2), 1 / sqrt(3 * 2)
# Likeness adds 0.4 of the vectors' cosine.
LIKE_QUERY_A, LIKE_A_B = QUERY_A + 0.4 * 0.6, A_B + 0.4 * 0.8


def item(id_, content, title="", language="en", day=None, vector=None, references=()):
    """A batch of one row."""
    settings = DigestSettings(entities="rules", language="zh" if language == "zh" else "en")
    digest = replace(digest_of(PlainDocument(title=title, content=content), settings), language=language)
    record = Record(id=id_, content=content, meta={"title": title, "fbc": digest.to_meta()})
    record, _ = Analyser(load_checkpoint("news").config.backbone, MetaFields()).analysed(record, settings)
    return on_day(replace(Batch.of([record], MetaFields()), vectors=[vector], references=[references]), day)


def on_day(row, day):
    return replace(row, periods=[(day, day + 1) if day else (0, 0)])


def in_year(row, year):
    return replace(row, periods=[(date(year, 1, 1).toordinal(), date(year + 1, 1, 1).toordinal())])


def rows_of(given):
    return [given.batch.take([row]) for row in range(len(given.batch))]


def compared(query, candidates, **known):
    batch = sum(candidates, query)
    return Comparison(batch, TermTable(batch, IDF), **known)


@pytest.fixture(scope="module")
def given():
    query = item("query", "Smoke harbour. Tram 212.", "Ferry", day=100, vector=AXES[0])
    a = item("a", "Smoke harbour crew.", day=109, vector=0.6 * AXES[0] + 0.8 * AXES[1])
    b = item("b", "Crew.", "212", vector=AXES[1], references=frozenset({"a", "elsewhere"}))
    fillers = [item(text, text, day=100, vector=AXES[at + 2]) for at, text in enumerate(FILLERS)]
    return compared(query, [a, b, *fillers])


def fit(covered, in_lead, lead_terms, in_title):
    """Of a sentence of two terms. ``covered`` is the sum of BM25's weights for those that the candidate has."""
    heads = in_lead / sqrt(lead_terms) + in_title
    return covered * RARITY / (2 * RARITY + 15) + heads * RARITY / sqrt(2 * RARITY**2 + 150)


def bm25(length):
    return 2.2 / (1 + 1.2 * (0.25 + 0.75 * length / (11 / 8)))


def shared(own, log_days):
    """A fit, times its share among eight candidates. The six fillers fit not at all, and are of the query's day."""
    claim, other = exp((own - 0.04 * log_days[0]) / 0.1), exp(-0.04 * log_days[1] / 0.1)
    return log(0.01 + own * claim / (claim + other + 6))


def circles():
    """The cosines of the query with A and B, once each is half itself, and the others in proportion to likeness."""
    query, a, b = np.array([[1, 1, 1, 1, 1, 0], [0, 1, 1, 0, 0, 1], [0, 0, 0, 0, 1, 1]]) / np.sqrt([[5], [3], [2]])
    mixed = [
        query / 2 + (LIKE_QUERY_A * a + QUERY_B * b) / (LIKE_QUERY_A + QUERY_B),
        a / 2 + (LIKE_QUERY_A * query + LIKE_A_B * b) / (LIKE_QUERY_A + LIKE_A_B),
        b / 2 + (QUERY_B * query + LIKE_A_B * a) / (QUERY_B + LIKE_A_B),
    ]
    return [mixed[0] @ each / np.linalg.norm(mixed[0]) / np.linalg.norm(each) for each in mixed[1:]]


# A has no title, so its first sentence stands for one.
FIT_A, FIT_B = fit(2 * bm25(3), 2, 3, in_title=2 / sqrt(3)), fit(bm25(2), 1, 2, in_title=1)
IN_A_LIST = {
    "words": [sqrt(QUERY_A), sqrt(QUERY_B)],
    "subject": [QUERY_A / (QUERY_A + 0.1), QUERY_B / (QUERY_B + 0.1)],
    "title": [(0 + 2 / 3) / 2, (0 + 1) / 2],
    "named": [2 / 3, 1],
    "shared_phrases": [log(1 + 1), 0],
    "shared_numbers": [0, log(1 + RARITY**2 / 50)],
    "best_sentence": [sqrt(FIT_A), sqrt(FIT_B)],
    "key_sentence": [shared(FIT_A, (log(10), 5)), shared(FIT_B, (5, log(10)))],
    "phrases": [sqrt(log(5) ** 2 / hypot(log(5), log(10), log(10)) / hypot(log(5), log(10))), 0],
    "meaning": [0.6, 0],
    "relative_meaning": [sqrt(7), -1 / sqrt(7)],
    "crowding_meaning": [0.8 / 7, 0.8 / 7],
    "log_days": [log(1 + 9), np.nan],
    "event_days": [log(1 + 9), np.nan],
    "undated": [np.nan, 1],
    "linked": [sqrt(QUERY_B / sqrt(2)), 0],
    "crowding": [A_B / 7, A_B / 7],
    "rival_meaning": [0.8 - 0.6, 0.8 - 0.6],
    "circle_words": circles(),
    "wide_circle_words": circles(),
    "circle_lead": circles(),
    "chain": [LIKE_QUERY_A, min(LIKE_QUERY_A, LIKE_A_B)],
    "list_size": [log(8), log(8)],
}
BY_THEMSELVES = {"contained", "spelling", "characters", "other_language", "meaning_across", "no_dates", "no_vectors"}
BY_THEMSELVES |= {"title_words"}


@pytest.mark.parametrize("name", IN_A_LIST)
def test_a_signal_in_a_list(given, name):
    assert SIGNALS[name].values(given)[:2] == pytest.approx(IN_A_LIST[name], abs=1e-5, nan_ok=True)


def test_no_signal_for_news_lacks_a_worked_value():
    finds = [find for find in FINDS.values() if find.relation == "story"]
    used = {name for find in finds for in_list in (True, False) for name in find.signal_names(in_list=in_list)}
    assert used == IN_A_LIST.keys() | BY_THEMSELVES


def alone(name, query, *candidates):
    return SIGNALS[name].values(compared(query, candidates)).tolist()


def test_title_words_reads_the_titles_alone():
    query, titled = item("query", "Tram.", "Ferry smoke"), item("a", "Crew.", "Ferry harbour brick")
    untouched = item("b", "Ferry smoke.", "Tram")
    assert alone("title_words", query, titled, untouched) == pytest.approx([sqrt(1 / sqrt(2 * 3)), 0])


def test_relative_meaning_is_zero_where_all_vectors_are_alike(given):
    alike = replace(given, batch=replace(given.batch, vectors=[AXES[0]] * len(given.batch)))
    assert SIGNALS["relative_meaning"].values(alike).tolist() == [0] * given.size


def test_the_signals_of_a_pair(given):
    assert alone("contained", *rows_of(given)[:2]) == pytest.approx([sqrt(2 / 3)])
    # With its two ends, a word of n letters has n - 1 runs of four. These share " har", "harb" and "arbo".
    assert alone("spelling", item("a", "Harbour."), item("b", "Harbor.")) == pytest.approx([3 / sqrt(6 * 5)])
    ferry, steamer = (item(text, text, language="zh") for text in ("渡轮", "轮船"))
    assert alone("characters", ferry, steamer) == pytest.approx([1 / 2])


def test_for_an_event_all_days_beyond_a_month_count_alike(given):
    query, a = rows_of(given)[:2]
    later = [on_day(a, day) for day in (130, 1_000)]
    assert alone("event_days", query, *later) == pytest.approx([log(31), log(31)])


def test_what_is_unknown_is_marked(given):
    query, a, b = rows_of(given)[:3]
    assert np.isnan([*alone("no_dates", query, a, b), *alone("no_vectors", query, a, b)]).all()
    assert alone("no_dates", query, b) == alone("no_vectors", query, replace(a, vectors=[None])) == [1]


def test_in_another_language_only_what_crosses_counts(given):
    query, a = rows_of(given)[:2]
    german = item("german", "Rauch Hafen.", language="de", vector=a.vectors[0])
    names = ["other_language", "meaning_across", "subject"]
    values = SAME_EVENT.measure(compared(query, [german, a]), names)
    expected = [[1, np.nan], [0.6, np.nan], [np.nan, IN_A_LIST["subject"][0]]]
    np.testing.assert_allclose([values[name] for name in names], expected, atol=1e-6)


def test_the_levels_are_the_mean_of_the_best_ten_and_the_median():
    levels = levels_of({"words": np.arange(21.0)}, {"words": 2}, {"words": 1})
    assert {name: set(each) for name, each in levels.items()} == {"leaders": {2 * (15.5 - 1)}, "field": {2 * (10 - 1)}}


BY_RANK = 1 / (1 + (np.arange(8) / 5) ** 2)
OF_PAPERS = {
    "sentence_meaning": [0.6 - 0.6 / 8, -0.6 / 8],
    "company_meaning": [0.8 * BY_RANK[1] / BY_RANK[1:].sum(), 0.8 / (BY_RANK.sum() - BY_RANK[1])],
    "wide_votes": [log(1 + 1), 0],
    "exposure": [log(1 + 1), log(1 + 1)],
    "cites_nearest": [0, log(1 + 3)],
}


@pytest.mark.parametrize("name", OF_PAPERS)
def test_a_signal_for_papers(given, name):
    assert SIGNALS[name].values(given)[:2] == pytest.approx(OF_PAPERS[name], abs=1e-5)


def test_an_older_papers_vote_counts_for_less(given):
    query, a, b, apple, brick, *others = rows_of(given)
    old_voter = in_year(replace(apple, references=[frozenset({"Brick."})]), 2018)
    dated = compared(query, [in_year(a, 2010), in_year(b, 2020), old_voter, in_year(brick, 2021), *others])
    # The old voter is the second nearest of the two.
    new_vote, old_vote = 1, 0.6**2 / (1 + (1 / 30) ** 2)
    votes = np.log1p([new_vote, 0, 0, old_vote, 0, 0, 0, 0])
    assert SIGNALS["recent_votes"].values(dated) == pytest.approx(votes)
    nearness = dated.closeness - dated.closeness.mean()
    assert SIGNALS["close_recent_votes"].values(dated) == pytest.approx(votes * nearness)
    assert SIGNALS["too_new_for_votes"].values(dated).tolist() == [0, 1, 0, 1, 0, 0, 0, 0]


def test_votes_of_unknown_years_count_in_full(given):
    undated = compared(rows_of(given)[0], [on_day(row, None) for row in rows_of(given)[1:]])
    assert SIGNALS["recent_votes"].values(undated) == pytest.approx(SIGNALS["wide_votes"].values(undated))
    assert not SIGNALS["too_new_for_votes"].values(undated).any()


def test_each_paper_is_judged_by_the_sentence_whose_vector_suits_it_best(given):
    axes = {"Ferry": AXES[2], "Smoke harbour.": AXES[0], "Tram 212.": AXES[1]}
    embedded = replace(given, embed=lambda texts: np.array([axes[each.sentences] for each in texts]))
    assert SIGNALS["sentence_meaning"].values(embedded)[:3] == pytest.approx([0.8 - 1.8 / 8, 1 - 1.8 / 8, 1 - 1 / 8])


def test_a_papers_age_and_its_fit_with_the_draft(given):
    query, a = rows_of(given)[:2]
    query, papers = in_year(query, 2020), [in_year(a, year) for year in (2020, 2017)]
    assert alone("year_gap", query, *papers) == pytest.approx([0, log(1 + 3)])
    assert alone("same_year", query, *papers) == [1, 0]
    in_draft = compared(item("gap", "Apple."), papers[:1], draft=query)
    assert SIGNALS["draft_words"].values(in_draft) == pytest.approx([sqrt(QUERY_A)])
