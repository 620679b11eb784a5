import json

import pytest
from haystack import Document, Pipeline

from haystack_fbc import EngineWriter, FaissStore, FBCError, load_pipeline
from haystack_fbc.record import Record
from haystack_fbc.stores.engines.connection import store_at
from haystack_fbc.stores.opening import as_index
from tests.helpers import ROOT, found, related, serving, stored, write_rows

pytestmark = pytest.mark.slow


def test_every_command_takes_a_url_and_agrees_with_a_folder(command, filled, archive, examples_file, network_rows):
    assert command("index", examples_file, "--index", filled)[1] == "0 added, 0 updated, 30 unchanged, 0 skipped.\n"
    assert network_rows == []
    assert stored(command, filled) == stored(command, archive)
    for query in (["--id", "flood-dam"], ["--text", "cybercriminals extortion malware"]):
        (ours,), (theirs,) = (related(command, index, *query, "--top-k", 2) for index in (filled, archive))
        assert found(ours) == found(theirs)
    assert command("delete", "--index", filled, "cup-parade", "nope")[0] == 1
    assert command("delete", "--index", filled, "cup-parade")[0] == 0
    facts = json.loads(command("info", "--index", filled, "--json")[1])
    assert (facts["documents"], facts["model"], facts["entities"]) == (29, "news", "rules")
    assert len(related(command, filled, "--all", "--fast", "--standing-filter", "story=flood")) == 3


@pytest.mark.parametrize(
    "conditions",
    [
        ["size=7"],
        ["size>5", "size<=30"],
        ["desk=city", "desk=Sport"],
        ["desk!=city"],
        ["desk="],
        ["date=2025-03"],
        ["date<2025-03-31T22:00-08:00"],
    ],
)
def test_filters_pass_what_they_do_in_a_folder(url, conditions):
    from haystack_fbc.jobs.conditions import parse_conditions

    metas = [
        {"size": 7, "desk": "city", "date": "2025-03-31T23:00:00"},
        {"size": "30", "desk": "Sport", "date": "2025-04-01"},
        {"size": "many", "desk": "city hall", "date": "2025-03"},
        {"size": 100, "date": "2025-04-01T05:00:00Z"},
    ]
    passing = []
    for index in map(as_index, (store_at(url), FaissStore())):
        assert not index.apply([Record(id=str(at), content="x", meta=meta) for at, meta in enumerate(metas)])
        passing.append(index.ids(parse_conditions(conditions, "")))
    assert passing[0] == passing[1] != []


def test_the_mapping_holds_what_a_default_one_rejects(command, url, tmp_path):
    rows = [
        {"id": "long", "content": "Long.", "note": "é" * 40_000, "mixed": [1, "a"], "seen": "2025-03-04"},
        {"id": "keyed", "content": "Keyed.", "by_name": {f"name {at}": at for at in range(4_000)}, "seen": ""},
        {"id": "odd/ id?", "content": "Odd.", "a.b": 1, "_id": "x", "score": "high", "embedding": "none", "note": {}},
    ]
    code, output, _ = command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", url, "--entities", "rules")
    assert (code, output) == (0, "3 added, 0 updated, 0 unchanged, 0 skipped.\n")
    assert stored(command, url) == {row["id"]: row for row in rows}


def test_a_rejected_document_is_named_and_the_rest_are_stored(command, url, tmp_path):
    rows = write_rows(tmp_path / "a.jsonl", {"id": "x" * 600, "content": "One."}, {"id": "b", "content": "Two."})
    code, output, messages = command("index", rows, "--index", url, "--entities", "rules")
    assert (code, output) == (1, "1 added, 0 updated, 0 unchanged, 1 skipped.\n")
    assert "a.jsonl, line 1: the server rejected" in messages


def test_listing_goes_past_ten_thousand(command, url):
    EngineWriter(store_at(url)).run([Document(id=str(at), content="x") for at in range(10_050)])
    assert len(stored(command, url)) == len(as_index(store_at(url)).ids()) == 10_050


def test_a_huge_query_and_search_syntax_are_text(command, filled, articles):
    text = articles["cup-final"].content
    noise = " ".join(f"word{at}" for at in range(5_000))
    for query in (f"{text} {text} {noise}", f'" * NEAR( OR title:( {text}'):
        assert found(related(command, filled, "--text", query, "--fast")[0])[0] == "cup-final"


def test_an_older_row_never_undoes_a_deletion(command, url, tmp_path):
    row = {"id": "a", "content": "First.", "updated": "2025-03-04T10:00"}
    for change, counted in ((row, "1 added"), ({"id": "a", "deleted": True, "updated": "2025-03-05"}, "1 deleted")):
        assert counted in command("index", write_rows(tmp_path / "a.jsonl", change), "--index", url)[1]
    assert "1 skipped" in command("index", write_rows(tmp_path / "a.jsonl", row), "--index", url)[1]
    assert stored(command, url) == {}


def test_deletions_and_early_retractions_pass_through_a_backup(command, url, own_archive, feed, tmp_path):
    article = {"id": "a", "title": "Weir", "content": "It burst.", "status": "published", "updated": 1}
    feed({"id": "a", "status": "retracted", "updated": 2}, article | {"id": "b", "updated": 2})
    command("export", "--index", own_archive, "--backup", "--output", tmp_path / "a.jsonl")
    assert command("index", tmp_path / "a.jsonl", "--index", url, "--entities", "rules")[0] == 0
    assert command("delete", "--index", url, "b")[0] == 0
    command("export", "--index", url, "--backup", "--output", tmp_path / "b.jsonl")
    assert command("index", tmp_path / "b.jsonl", "--index", own_archive)[0] == 0
    for index in (url, own_archive):
        command("index", write_rows(tmp_path / "c.jsonl", article, article | {"id": "b"}), "--index", index)
        assert stored(command, index)["a"] == article | {"status": "retracted", "updated": 2}
    assert "b" not in stored(command, url)


def test_a_newsrooms_own_index_is_searched_and_never_written(command, engine, url, articles, examples_file, tmp_path):
    sources = {
        id_: {"hed": each.meta["title"], "story": {"text": f"<p>{each.content}</p>"}, "out": each.meta.get("date")}
        for id_, each in articles.items()
    }
    engine.bulk({"_index": engine.index, "_id": id_, "_source": source} for id_, source in sources.items())
    before = engine.call("indices.get_mapping")
    assert "--body-field" in command("related", "--index", url, "--id", "flood-dam")[2]
    names = ("--title-field", "hed", "--body-field", "story.text", "--date-field", "out")
    (answer,) = related(command, url, "--id", "flood-dam", *names)
    assert set(found(answer)[:2]) == {"flood-bridge", "flood-cleanup"}
    assert answer["related"][0]["evidence"]["days_apart"] is not None
    (answer,) = related(
        command,
        url,
        "--id",
        "flood-dam",
        *names,
        "--after",
        "2024-11-21",
        "--before",
        "2024-11-26",
        "--find",
        "same-event",
    )
    assert found(answer) == ["flood-bridge", "flood-cleanup"]
    assert command("related", "--index", url, "--id", "flood-dam", *names, "--html", tmp_path / "a.html")[0] == 0
    assert 'class="key"' in (tmp_path / "a.html").read_text("utf-8")
    for writing in (("index", examples_file), ("delete", "flood-dam")):
        assert "only read" in command(*writing, "--index", url)[2]
    assert (engine.call("indices.get_mapping"), engine.call("count")["count"]) == (before, 30)


def test_a_missing_index_is_named_and_not_made(command, engine, url):
    for arguments in (["related", "--id", "a"], ["info"], ["export"], ["delete", "a"]):
        code, _, messages = command(*arguments, "--index", url)
        assert (code, "does not exist" in messages) == (1, True)
    assert not engine.call("indices.exists")


def test_the_shipped_yaml_runs_and_haystacks_own_store_reads_the_result(server, engine, name, articles):
    def shipped(suffix):
        text = (ROOT / "pipelines" / f"news-{engine.engine}{suffix}.yaml").read_text()
        return Pipeline.loads(
            text.replace("http://localhost:9200", server).replace("index: articles", f"index: {name}")
        )

    shipped("-indexing").run({"documents": list(articles.values())})
    search = shipped("")
    assert search.run({"query_id": "cup-final"})["ranker"]["documents"][0].id == "cup-parade"
    store = search.get_component("retriever").document_store
    (document,) = store.filter_documents({"field": "id", "operator": "==", "value": "cup-final"})
    assert (document.content, document.meta["story"]) == (articles["cup-final"].content, "cup")


def test_another_preset_is_refused(filled, articles):
    embedder = load_pipeline("citations-indexing", index=filled, model="citations").get_component("embedder")
    with pytest.raises(FBCError, match="was built with the checkpoint news"):
        embedder.run([articles["cup-final"]])


def test_the_service_runs_on_a_url(filled, tmp_path):
    with serving(filled, tmp_path / "log", "--standing-filter", "story!=cup", "--fast") as client:
        assert found(client.post("/related", json={"id": "school-hack"}).json())[0] == "school-data"
        assert client.post("/related", json={"id": "cup-final"}).status_code == 404
        assert "?id=ferry-fire" in client.get("/", params={"words": "skarne ferr"}).text
