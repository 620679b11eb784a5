"""No write publishes what was hidden, unless it says so and is newer. A folder and a search engine agree on that."""

import json
import os
import time

import pytest

from haystack_fbc import FaissStore
from tests.helpers import stored
from tests.stores.engines.conftest import name, opensearch, plain_url  # noqa: F401
from tests.stores.sources import TEXT, save, wxr

ARTICLE = {"id": "a", "title": "Sluice", "content": TEXT}
OTHER = {"id": "z", "title": "Rye", "content": "A loaf won."}
LONG_AGO = 1_700_000_000


@pytest.fixture(params=["folder", "engine"])
def folder(request, tmp_path):
    return tmp_path / "index" if request.param == "folder" else request.getfixturevalue("plain_url")


@pytest.fixture
def own_archive(folder):
    """The index that ``feed`` writes to."""
    return folder


@pytest.fixture
def again(command, folder, tmp_path):
    """Index a file without saving it."""
    return lambda file, *options: command("index", tmp_path / file, "--index", folder, *options)


@pytest.fixture
def back_up(command, folder, tmp_path):
    return lambda file: command("export", "--index", folder, "--backup", "--output", tmp_path / file)


@pytest.fixture
def readable(shown):
    """The ids whose text a search finds."""
    return lambda: shown(words="barges")


def saved_long_ago(path, content):
    os.utime(save(path, content), (LONG_AGO, LONG_AGO))
    return path.name


@pytest.mark.parametrize(
    "line", [{"status": "retracted"}, {"deleted": True}, {"title": "T", "content": TEXT, "draft": 1}]
)
def test_an_untouched_export_undoes_no_retraction(index, feed, again, readable, tmp_path, line):
    index("site.xml", wxr({"id_": 1}))
    assert readable() == {"1"}
    feed({"id": "1"} | line)
    assert "1 skipped" in again("site.xml", "--sync")[1]
    assert not readable()

    (tmp_path / "site.xml").touch()
    again("site.xml")
    assert not readable()


def test_a_newer_revision_in_an_older_file_changes_the_text_and_leaves_the_retraction(
    command, index, feed, again, folder, readable, tmp_path
):
    index("first.json", [ARTICLE | {"revision": 1}])
    feed({"id": "a", "status": "retracted"})
    again(saved_long_ago(tmp_path / "second.json", [ARTICLE | {"revision": 2, "content": f"{TEXT} More."}]))
    assert stored(command, folder)["a"]["content"].endswith("More.")
    assert not readable()

    index("third.json", [ARTICLE | {"revision": 3}])
    assert readable() == {"a"}


def test_a_retraction_that_comes_before_the_export_holds(feed, again, readable, tmp_path):
    file = saved_long_ago(tmp_path / "all.json", [ARTICLE, ARTICLE | {"id": "b"}, ARTICLE | {"id": "c"}])
    feed({"id": "a", "status": "retracted"}, {"id": "b", "deleted": True})
    again(file)
    assert readable() == {"c"}


def test_an_older_file_replaces_public_articles_and_reveals_none(command, index, again, folder, readable, tmp_path):
    old = saved_long_ago(tmp_path / "old.json", [ARTICLE, ARTICLE | {"id": "b"}])
    index("new.json", [ARTICLE | {"status": "retracted"}, ARTICLE | {"id": "b", "title": "Changed"}])
    _, output, messages = again(old)
    assert "1 updated, 0 unchanged, 1 skipped" in output
    assert "save the file again" in messages
    assert readable() == {"b"}

    command("index", tmp_path / "new.json", tmp_path / old, "--index", folder)
    assert readable() == {"b"}
    (tmp_path / old).touch()
    again(old)
    assert readable() == {"a", "b"}


@pytest.mark.parametrize("headlines", ["id,title\n{},New\n", "id,title,status,revision\n{},New,,2\n"])
def test_a_file_of_headlines_changes_only_headlines(command, index, folder, readable, headlines):
    guards = [{"status": "draft"}, {"visibility": "paid"}, {"embargo": "2999-01-01"}, {"date": "2999-01-01"}]
    index("all.json", [ARTICLE | {"id": str(at), "desk": "city"} | guard for at, guard in enumerate(guards)])
    before = stored(command, folder)
    header, line = headlines.splitlines(keepends=True)
    assert "4 updated" in index("headlines.csv", header + "".join(map(line.format, range(4))))[1]
    assert not readable()
    for id_, row in stored(command, folder).items():
        assert row.items() >= (before[id_] | {"title": "New"}).items()


def test_headlines_in_the_same_run_as_their_articles_correct_them(command, folder, tmp_path):
    draft = ARTICLE | {"status": "draft"}
    files = save(tmp_path / "all.json", [draft]), save(tmp_path / "headlines.csv", "id,title\na,New\n")
    command("index", *files, "--index", folder)
    assert stored(command, folder) == {"a": draft | {"title": "New"}}


def test_a_headline_brings_back_no_deleted_article_and_shows_no_draft_of_a_title_alone(command, index, folder, shown):
    index("all.json", [ARTICLE, {"id": "b", "title": "Sluice", "status": "draft"}])
    command("delete", "--index", folder, "a")
    index("headlines.csv", "id,title\na,Sluice opens\nb,Sluice opens\n")
    assert stored(command, folder).keys() == {"b"}
    assert not shown()


@pytest.mark.parametrize(
    "revisions", [({}, {}), ({"revision": 1}, {"revision": 1}), ({"revision": 1}, {"revision": 2})]
)
def test_a_restore_leaves_all_that_is_newer(command, index, again, back_up, folder, revisions):
    index("all.json", [ARTICLE | {"id": id_} | revisions[0] for id_ in "abc"])
    back_up("backup.jsonl")
    command("delete", "--index", folder, "a")
    later = [ARTICLE | {"id": "b", "status": "retracted"}, ARTICLE | {"id": "c", "content": "Corrected."}]
    index("later.json", [row | revisions[1] for row in later])
    before = stored(command, folder)
    assert "3 of the backup" in again("backup.jsonl")[2]
    assert stored(command, folder) == before


def test_a_backup_remembers_changes_with_no_revision(command, index, feed, back_up, folder, tmp_path):
    index("all.json", [ARTICLE | {"id": id_} for id_ in "abc"])
    feed({"id": "a", "status": "retracted"}, {"id": "b", "deleted": True}, OTHER)
    back_up("backup.jsonl")
    restored = tmp_path / "restored"
    command("index", tmp_path / "backup.jsonl", "--index", restored)
    command("index", tmp_path / "all.json", "--index", restored, "--sync")
    assert stored(command, restored) == stored(command, folder)


def test_the_export_undoes_a_sync_but_no_retraction(index, feed, again, readable):
    index("all.json", [ARTICLE, ARTICLE | {"id": "b"}, OTHER])
    feed({"id": "a", "status": "retracted"})
    assert "2 deleted" in index("cut.json", [OTHER], "--sync")[1]
    assert "2 added" in again("all.json")[1]
    assert readable() == {"b"}


def test_a_line_with_no_revision_publishes_and_so_does_the_end_of_an_embargo(index, feed, readable):
    index("all.json", [ARTICLE | {"status": "draft", "revision": 5}, ARTICLE | {"id": "b", "embargo": "2999-01-01"}])
    assert not readable()
    feed({"id": "a", "status": "published"}, {"id": "b", "embargo": "2001-01-01"})
    assert readable() == {"a", "b"}


def test_a_scheduled_post_is_published_though_its_revision_stays(index, readable):
    index("monday.json", [ARTICLE | {"status": "future", "revision": 5}])
    index("tuesday.json", [ARTICLE | {"status": "publish", "revision": 5}])
    assert readable() == {"a"}


def test_pages_marked_noindex_are_counted_named_and_kept_out(command, again, back_up, folder, tmp_path):
    def build(site, marked):
        robots = '<meta name="robots" content="noindex">'
        pages = {"index.html": "<title>Home</title><a href='/p1.html'>One</a>"} | {
            f"p{at}.html": f"<head><title>Sluice {at}</title>{robots * (at in marked)}</head>"
            f"<main><article><h1>Sluice {at}</h1><p>{f'On day {at}: {TEXT} ' * 4}</p></article></main>"
            for at in range(12)
        }
        for page, text in pages.items():
            save(tmp_path / site / page, f"<!doctype html><html>{text}</html>")
        return site

    (tmp_path / "first").mkdir()
    (tmp_path / "second").mkdir()
    again(build("first", ()))
    back_up("backup.jsonl")
    code, _, messages = again(build("second", range(1, 12)))
    assert code == 1
    assert "'p2.html'" in messages
    assert "--most-deleted 11" in messages
    assert len(stored(command, folder)) == 12

    assert "11 deleted" in again("second", "--most-deleted", 11)[1]
    again("first")
    again("backup.jsonl")
    assert stored(command, folder).keys() == {"p0.html"}
    assert "11 added" in again(build("second", ()))[1]


@pytest.mark.parametrize("folder", ["folder"], indirect=True)
def test_a_retraction_through_the_store_outlasts_the_export_and_a_restore(index, again, back_up, folder, readable):
    index("all.json", [ARTICLE, ARTICLE | {"id": "b"}])
    back_up("backup.jsonl")
    FaissStore(folder).update_by_filter({"field": "id", "operator": "==", "value": "a"}, {"status": "retracted"})
    FaissStore(folder).delete_documents(["b"])
    again("backup.jsonl")
    assert not readable()
    again("all.json")
    assert "a" not in readable()


@pytest.mark.parametrize("folder", ["folder"], indirect=True)
def test_an_emptied_store_takes_its_export_again(index, again, folder):
    index("all.json", [ARTICLE, OTHER])
    FaissStore(folder).delete_all_documents()
    assert "2 added" in again("all.json")[1]


def test_the_notes_of_earlier_formats_are_honoured(index, again, folder, readable, tmp_path):
    from haystack_fbc.stores.opening import open_index
    from haystack_fbc.support.caching import fingerprint

    retracted = {"title": "Sluice", "status": "retracted", "revision": 1}
    rows = [{"id": "a", "content": TEXT} | retracted, ARTICLE | {"id": "b", "status": "retracted"}]
    index("now.json", rows)
    now, counted = time.time(), {"revised": 1.0, "clock": "counter"}
    notes = {
        "a": counted | {"corrections": {"status": [1.0, "retracted"]}, "of": fingerprint(TEXT, retracted), "fed": now},
        "b": {"fed": now},
        "c": {"fed": now},
        "d": counted | {"deleted": True},
        "e": counted | {"deleted": True, "undoable": True},
    }
    opened = open_index(str(folder))
    opened.apply([], [], notes)
    opened.close()
    old = [ARTICLE | {"id": id_} | ({"revision": 1} if id_ in "ade" else {}) for id_ in notes]
    again(saved_long_ago(tmp_path / "old.json", old))
    assert readable() == {"e"}


def test_a_backup_of_an_earlier_format_is_restored_and_reveals_nothing(command, index, feed, folder, readable):
    counted = {"revised": 1.0, "clock": "counter"}
    rows = [
        ARTICLE | {"fbc_kept": {"settings": {"model": "news"}}},
        ARTICLE | {"id": "b"},
        ARTICLE | {"id": "c", "revision": 1, "fbc_history": counted},
        {
            "id": "d",
            "deleted": True,
            "fbc_history": {"corrections": {"status": [2.0, "retracted"]}, "clock": "counter"},
        },
        {"id": "e", "deleted": True, "fbc_history": counted | {"deleted": True}},
    ]
    backup = "".join(json.dumps(row) + "\n" for row in rows)
    index("backup.jsonl", backup)
    assert readable() == {"a", "b", "c"}
    feed(*(ARTICLE | {"id": id_, "revision": 1} for id_ in "de"), {"id": "c", "status": "retracted"})
    index("later.json", [ARTICLE | {"id": "b", "status": "retracted"}])
    command("delete", "--index", folder, "a")
    index("backup.jsonl", backup)
    assert not readable()
