"""Embargoes, filters at their limits, title search and the page, on the real OpenSearch."""

import math
from datetime import UTC, datetime, timedelta, timezone

import pytest

from haystack_fbc import FaissStore
from haystack_fbc.engines.urls import store_at
from haystack_fbc.errors import InputError
from haystack_fbc.index.opening import as_index
from haystack_fbc.querying.conditions import at_time
from haystack_fbc.record import Record
from tests.helpers import found, serving, write_rows

pytestmark = pytest.mark.slow

EAST, WEST = (timezone(timedelta(hours=hours)) for hours in (13, -11))


def holding(url, metas):
    index = as_index(store_at(url) if url else FaissStore())
    assert not index.apply([Record(id=id_, content="x", meta=meta) for id_, meta in metas.items()], {})
    return index


def comparison(field, operator, value):
    return {"field": field, "operator": operator, "value": value}


@pytest.mark.parametrize("zone", [UTC, EAST, WEST])
def test_an_embargo_lifts_when_it_does_in_a_folder_however_its_time_is_written(plain_url, zone):
    now = datetime(2025, 3, 4, 12, tzinfo=zone)
    metas = {}
    for state, moment in (("out", now - timedelta(minutes=1)), ("held", now + timedelta(minutes=1))):
        times = [moment.astimezone(each).isoformat() for each in (EAST, WEST)]
        times += [
            f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            f"{moment:%Y-%m-%dT%H:%M}",
            f"{moment:%Y-%m-%d %H:%M}",
        ]
        times += [str(moment.astimezone(EAST)), f"{moment.astimezone(WEST):%a, %d %b %Y %H:%M:%S %z}"]
        times += [int(moment.timestamp())]
        metas |= {f"{state} {each}": {"embargo": each} for each in times}
    out = sorted(id_ for id_ in metas if id_.startswith("out"))
    later = {"operator": "NOT", "conditions": [comparison("meta.embargo", ">", now.isoformat())]}
    for index in (holding(plain_url, metas), holding(None, metas)):
        assert sorted(index.ids(comparison("meta.embargo", "<=", now.isoformat()))) == out
        assert sorted(index.ids(later)) == out
        assert {each.id: each.meta for each in index.stream()} == metas


def test_the_page_and_the_service_hide_what_is_under_embargo(command, plain_url, articles, tmp_path):
    now, minutes = datetime.now(UTC), timedelta(minutes=30)
    dates = {
        "flood-dam": (now - minutes).astimezone(EAST),
        "flood-cleanup": (now - minutes).astimezone().replace(tzinfo=None),
        "flood-bridge": (now + minutes).astimezone(WEST),
    }
    rows = [
        {"id": id_, "title": f"Flood {id_}", "content": articles[id_].content, "date": date.isoformat()}
        for id_, date in dates.items()
    ]
    assert (
        command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", plain_url, "--entities", "rules")[0] == 0
    )
    with serving(plain_url, tmp_path / "log", "--standing-filter", "date<=now", "--fast") as client:
        assert found(client.post("/related", json={"id": "flood-dam"}).json()) == ["flood-cleanup"]
        for page in (
            client.get("/", params={"words": "flood"}),
            client.get("/", params={"id": "flood-dam"}),
            client.post("/", data={"text": articles["flood-bridge"].content}),
        ):
            assert page.status_code == 200
            assert "flood-cleanup" in page.text
            assert "flood-bridge" not in page.text
        for id_ in ("flood-bridge", "", "x" * 600):
            assert client.get("/", params={"id": id_}).status_code == 404
        huge = {"id": "flood-dam", "filters": comparison("meta.date", ">", 10**400)}
        assert client.post("/related", json=huge).status_code == 422
    later = at_time(comparison("meta.date", "<=", "now"), now + 2 * minutes)
    assert as_index(store_at(plain_url)).ids(later) == sorted(dates)


def test_title_search(plain_url):
    titles = {
        "curly": "Mayor’s ferry plan — a “fiasco”",
        "straight": "Ferryman's Hong Kong diary",
        "zh": "渡轮起火调查",
    }
    index = holding(plain_url, {id_: {"title": title} for id_, title in titles.items()})
    for words, expected in {
        "FERRY": ["curly", "straight"],
        "may ferr": ["curly"],
        "mayor's": ["curly"],
        "ferryman’s": ["straight"],
        'plan — "fiasco"': ["curly"],
        "起火": ["zh"],
        "ferry tram": [],
        "* ?": [],
        "": [],
        "x" * 50_000: [],
        " ".join(f"word{at}" for at in range(3_000)): [],
    }.items():
        assert index.titled(words, 20_000, None) == expected, words[:40]


def test_long_lists_and_odd_values_give_a_result(url):
    index = holding(url, {"a": {"title": "Title 7", "size": 1e20}, "b": {"title": "Other", "size": 1}})
    for filters in (
        comparison("meta.title", "not in", [f"Title {at}" for at in range(2_000)]),
        comparison("id", "not in", ["a", "", *map(str, range(2_000))]),
        comparison("meta.size", "!=", 1e20),
        comparison("meta.size", "<", 10**19),
    ):
        assert index.ids(filters) == index.passing(["a", "b", ""], filters) == ["b"]


def test_a_filter_that_the_engine_cannot_apply_is_the_callers_error(url):
    index = holding(url, {"a": {"size": 1, "date": "2025-03-04"}})
    for filters in (
        *(comparison("meta.date", ">", each) for each in (10**400, -(10**5_000), math.inf, math.nan)),
        comparison("meta.size", "==", 10**400),
        comparison("meta.size", "==", {"index": "other"}),
        comparison("meta.size", "in", [[1]]),
        comparison("meta.size", "not in", list(range(70_000))),
        {"operator": "OR", "conditions": [comparison("meta.size", ">", at) for at in range(2_000)]},
    ):
        with pytest.raises(InputError):
            index.search(None, ["x"], 5, filters)
        with pytest.raises(InputError):
            index.ids(filters)


def test_stories_and_timelines_work_on_a_search_engine(command, plain_url, examples_file, tmp_path):
    assert command("index", examples_file, "--index", plain_url, "--entities", "rules")[0] == 0
    asking = ("--index", plain_url, "--json", "--standing-filter", "date!=2025-01-21")
    for printed in (
        command("stories", *asking, "--state", tmp_path / "state")[1],
        command("timeline", *asking, "--id", "museum-found")[1],
    ):
        assert "museum-theft" in printed
        assert "museum-alarm" not in printed
    assert "Placed now: 0." in command("stories", *asking, "--state", tmp_path / "state")[2]
