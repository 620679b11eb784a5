"""A search engine's query admits the documents that a folder does, whatever the values and the mapping."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from haystack import Document

from haystack_fbc import EngineWriter
from haystack_fbc.stores.access import AccessFilter, state_of
from haystack_fbc.stores.engines.connection import Connection, store_at
from haystack_fbc.stores.opening import open_index
from tests.helpers import related
from tests.stores.engines.stand_in import stand_in
from tests.stores.engines.test_visibility import holding
from tests.stores.sources import TEXT, save
from tests.stores.states import STATES

pytestmark = pytest.mark.slow

EXPECTED = {json.dumps(meta): state for state, metas in STATES.items() for meta in metas}
METAS = {id_: json.loads(id_) for id_ in EXPECTED}


def states_in(index, **options):
    return {id_: state for state in STATES for id_ in index.ids(AccessFilter((state,), **options).as_filter())}


def foreign(url, metas, **mapping):
    connection = Connection(store_at(url))
    connection.call("indices.create", body={"mappings": mapping})
    sources = {id_: {"content": TEXT} | meta for id_, meta in metas.items()}
    assert not connection.bulk(
        {"_index": connection.index, "_id": id_, "_source": each} for id_, each in sources.items()
    )
    return open_index(url)


def test_our_own_index_agrees_with_a_folder(url):
    assert states_in(holding(url, METAS)) == EXPECTED


@pytest.mark.parametrize("kind", ["keyword", "wildcard", "text with a keyword"])
def test_a_foreign_index_agrees_with_a_folder(plain_url, kind):
    mapping = {"type": "text", "fields": {"raw": {"type": "keyword"}}} if " " in kind else {"type": kind}
    names = {name for meta in METAS.values() for name in meta} - {"build", "_build", "build.render"}
    index = foreign(
        plain_url, METAS, properties=dict.fromkeys(names, mapping) | {"_build": {"properties": {"Render": mapping}}}
    )
    assert states_in(index) == EXPECTED


@pytest.mark.parametrize("today", ["2031-01-01", "2031-03-04", "2031-12-31"])
def test_a_date_in_figures_is_judged_to_the_day_in_either_order(plain_url, today):
    days = [datetime(2030, 12, 20) + timedelta(days=count) for count in range(390)]
    written = {day.strftime(form) for day in days for form in ("%d/%m/%Y", "%m/%d/%y")}
    metas = {f"{name} {day}": {name: day} for name in ("date", "embargo", "expiry_date") for day in written}
    at = datetime.fromisoformat(today).replace(hour=13, tzinfo=UTC).timestamp()
    expected = states_in(holding(None, metas), at=at)
    assert set(expected.values()) == {"public", "hidden"}
    assert states_in(holding(plain_url, metas), at=at) == expected
    assert states_in(foreign(f"{plain_url}-foreign", metas, date_detection=False), at=at) == expected


@pytest.mark.parametrize("kind", ["text", "match_only_text"])
def test_a_field_that_is_text_alone_hides_by_its_words(plain_url, kind):
    metas = {
        "public": {"status": "published", "password": "", "embargo": "", "visibility": "public"},
        "unset": {"password": "NA", "visibility": ""},
        "draft": {"status": "Draft"},
        "pending": {"status": "pending_review"},
        "locked": {"password": "sesame"},
        "paid": {"visibility": "subscribers"},
    }
    index = foreign(plain_url, metas, properties={name: {"type": kind} for name in metas["public"]})
    assert states_in(index) == {id_: state_of(meta)[0] for id_, meta in metas.items()}


@pytest.mark.parametrize(
    ("kind", "name", "values"),
    [
        ("long", "embargo", [0, 1584784800, 1584784800000, 4102444800, 4102444800000]),
        ("long", "expiry_date", [0, 1584784800, 4102444800000]),
        ("integer", "date", [2020, 2999]),
        ("date", "expiry_date", [0, "0001-01-01T00:00:00Z", "1970-01-01", "2020-03-21", "2999-01-01"]),
        ("float", "hidden", [0.0, 1.0]),
        ("boolean", "hidden", [False, True]),
    ],
)
def test_numbers_dates_and_flags_agree_with_a_folder(plain_url, kind, name, values):
    metas = {str(value): {name: value} for value in values}
    assert states_in(foreign(plain_url, metas, properties={name: {"type": kind}})) == states_in(holding(None, metas))


@pytest.mark.parametrize(("status", "state"), [("draft", "hidden"), ("Draft", "hidden"), ("published", "public")])
def test_a_constant_status_counts(plain_url, status, state):
    index = foreign(plain_url, {"a": {}}, properties={"status": {"type": "constant_keyword", "value": status}})
    assert states_in(index) == {"a": state}


@pytest.mark.parametrize("holder", ["metadata", "workflow"])
def test_a_field_in_an_object_or_behind_an_alias_hides_and_restricts(command, plain_url, holder):
    inner = {"free": {}, "other": {}, "draft": {"status": "draft"}, "paid": {"visibility": "subscribers"}}
    metas = {id_: {holder: fields} for id_, fields in inner.items()}
    metas["paid"]["content"] = f"{TEXT} Zyxwold paid."
    properties = {holder: {"properties": {name: {"type": "keyword"} for name in ("status", "visibility")}}}
    if holder == "workflow":
        properties |= {name: {"type": "alias", "path": f"workflow.{name}"} for name in ("status", "visibility")}
    index = foreign(plain_url, metas, properties=properties)
    assert states_in(index) == {"free": "public", "other": "public", "draft": "hidden", "paid": "restricted"}
    answer = str(related(command, plain_url, "--id", "free", "--fast", "--fields", "content"))
    assert "'paid'" in answer
    assert "Zyxwold" not in answer


def test_no_range_has_two_bounds_on_one_side(opensearch, plain_url, name):
    """OpenSearch refuses that from 3.6, and the one under test may be older."""
    ranges = []

    def note_range(query):
        ranges.extend(query.get("range", {}).values())
        return query

    def watch(method, path, headers, body):
        json.loads(body or "{}", object_hook=note_range)

    dated = {"date": {"type": "keyword"}, "embargo": {"type": "long"}, "expiry_date": {"type": "keyword"}}
    foreign(plain_url, {"a": {"date": "21/03/2020"}}, properties=dated)
    with stand_in("opensearch", opensearch, watch) as url:
        assert states_in(open_index(f"{url}/{name}")) == {"a": "public"}
    assert ranges
    assert not [each for each in ranges if each.keys() >= {"gt", "gte"} or each.keys() >= {"lt", "lte"}]


def test_no_total_or_correction_tells_of_a_page_that_hugo_does_not_build(command, plain_url, tmp_path):
    save(tmp_path / "site/hugo.toml", "")
    save(tmp_path / "site/content/live.md", f"---\ntitle: Sluice\n---\n{TEXT}")
    save(tmp_path / "site/content/never.md", f"---\ntitle: Sluice\nbuild: {{render: never}}\n---\nZyxwold knew. {TEXT}")
    assert command("index", tmp_path / "site", "--index", plain_url)[0] == 0
    assert json.loads(command("search", "sluice", "--json", "--index", plain_url)[1])["total"] == 1
    assert "zyxwold" not in str(command("search", "zyxwolt", "--json", "--index", plain_url)).lower()


def test_the_writer_and_info_count_the_hidden(command, plain_url, caplog):
    metas = [{"status": "pending"}, {"hidden": True}, {"visibility": "paid"}, {"password": ""}]
    EngineWriter(store_at(plain_url)).run([Document(content=TEXT, meta=meta) for meta in metas])
    (warning,) = (each for each in caplog.messages if "unpublished=True" in each)
    assert "2 of the documents" in warning
    facts = json.loads(command("info", "--index", plain_url, "--json")[1])
    assert (facts["documents"], facts["hidden"], facts["restricted"]) == (4, 2, 1)
