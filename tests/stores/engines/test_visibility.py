"""Embargoes, filters at their limits, search, links and the page, on the real OpenSearch."""

import json
import math
from datetime import UTC, datetime, timedelta, timezone

import pytest

from haystack_fbc import FaissStore
from haystack_fbc.errors import InputError
from haystack_fbc.record import Record
from haystack_fbc.stores.engines.connection import store_at
from haystack_fbc.stores.filters import at_time
from haystack_fbc.stores.opening import as_index
from tests.helpers import found, related, searched, serving, write_rows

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
            client.post("/", data={"text": articles["flood-bridge"].content}, follow_redirects=True),
        ):
            assert page.status_code == 200
            assert "flood-cleanup" in page.text
            assert "flood-bridge" not in page.text
        for id_ in ("flood-bridge", "x" * 600):
            assert client.get("/", params={"id": id_}).status_code == 404
        huge = {"id": "flood-dam", "filters": comparison("meta.date", ">", 10**400)}
        assert client.post("/related", json=huge).status_code == 422
    later = at_time(comparison("meta.date", "<=", "now"), now + 2 * minutes)
    assert as_index(store_at(plain_url)).ids(later) == sorted(dates)


def test_search_finds_what_it_finds_in_a_folder(plain_url, command, tmp_path):
    rows = write_rows(
        tmp_path / "a.jsonl",
        {"id": "curly", "title": "Mayor’s ferry plan — a “fiasco”", "content": "He left Gdańsk for Hong Kong."},
        {"id": "straight", "title": "Ferryman's diary", "content": "Mr Kong and Ms Hong took the ferry."},
        {"id": "zh", "title": "渡轮起火调查", "content": "调查已经开始。"},
    )
    for index in (plain_url, tmp_path / "folder"):
        assert command("index", rows, "--index", index)[0] == 0
        for words, expected in {
            "FERRY": {"curly", "straight"},
            "mayor's gdansk": {"curly"},
            "ferryman’s": {"straight"},
            'plan — "fiasco"': {"curly"},
            '"Hong Kong"': {"curly"},
            "Gdanks": {"curly"},
            "起火": {"zh"},
            "ferry tram": set(),
            "x" * 300: set(),
        }.items():
            code, output, messages = command("search", "--index", index, "--json", words)
            assert code == 0, messages
            assert {each["id"] for each in json.loads(output)["results"]} == expected, (index, words[:40])


def test_editors_links_are_kept_and_honoured(plain_url, command, examples_file, tmp_path):
    def listed(index):
        return found(related(command, index, "--id", "ferry-fire", "--top-k", 4)[0])

    assert command("index", examples_file, "--index", plain_url)[0] == 0
    assert "ferry-rescue" in listed(plain_url)
    for ruling in (("--pin", "cup-final"), ("--block", "ferry-rescue")):
        assert command("links", "--index", plain_url, "--id", "ferry-fire", *ruling)[0] == 0
    assert command("export", "--index", plain_url, "--backup", "--output", tmp_path / "a.jsonl")[0] == 0
    assert command("index", tmp_path / "a.jsonl", "--index", tmp_path / "restored")[0] == 0
    for index in (plain_url, tmp_path / "restored"):
        assert (listed(index)[0], "ferry-rescue" in listed(index)) == ("cup-final", False)


def test_the_detected_language_narrows_a_query(plain_url, command, tmp_path):
    rows = write_rows(
        tmp_path / "a.jsonl",
        {"id": "de", "content": "Auf der Fähre ist am Dienstag ein Feuer ausgebrochen, alle wurden gerettet."},
        {"id": "en", "content": "A fire broke out on the ferry on Tuesday, and everyone was rescued."},
    )
    assert command("index", rows, "--index", plain_url, "--preset", "news-multilingual")[0] == 0
    assert found(related(command, plain_url, "--text", "A ferry fire", "--where", "language=de")[0]) == ["de"]


def test_long_lists_and_odd_values_give_a_result(url):
    index = holding(url, {"a": {"title": "Title 7", "size": 1e20}, "b": {"title": "Other", "size": 1}})
    for filters in (
        comparison("meta.title", "not in", [f"Title {at}" for at in range(2_000)]),
        comparison("id", "not in", ["a", "", *map(str, range(2_000))]),
        comparison("meta.size", "!=", 1e20),
        comparison("meta.size", "<", 10**19),
    ):
        assert index.ids(filters) == list(index.rows_of(["a", "b", ""], filters)) == ["b"]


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
            searched(index, None, ["x"], 5, filters)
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
