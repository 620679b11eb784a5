import json
import shutil
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from haystack_fbc import FaissStore
from haystack_fbc.text.dates import iso_date
from tests.helpers import found, related, stored, write_rows

ARTICLE = {"id": "a", "title": "Weir bursts", "content": "The weir burst.", "status": "published", "updated": 1}


@pytest.mark.parametrize(
    ("zone", "offset"),
    [
        *{"EDT": "-04:00", "EST": "-05:00", "CDT": "-05:00", "CST": "-06:00", "MDT": "-06:00"}.items(),
        *{"MST": "-07:00", "PDT": "-07:00", "PST": "-08:00", "UT": "+00:00", "GMT": "+00:00", "Z": "+00:00"}.items(),
        *{"pst": "-08:00", "(EDT)": "-04:00", "-0400 (EDT)": "-04:00", "CEST +0200": "+02:00"}.items(),
        *{"GMT+0100 (Central European Standard Time)": "+01:00", "CET+01:00": "+01:00", "GMT-8": "-08:00"}.items(),
        *dict.fromkeys(["GMT -0500", "UTC -5", "GMT -05:00", "gmt-5", "UT-5", "-0500 EST"], "-05:00").items(),
    ],
)
def test_a_zones_name_is_honoured(zone, offset):
    assert iso_date(f"Tue, 04 Mar 2025 09:00:00 {zone}") == f"2025-03-04T09:00:00{offset}"


@pytest.mark.parametrize("zone", ["BST", "IST", "(CEST)", "aest", "ET", "Europe/London", "(Eastern Time)", "GMT (EST)"])
@pytest.mark.parametrize("column", ["pubDate", "updated"])
def test_any_other_zone_is_never_dropped(command, tmp_path, zone, column):
    rows = write_rows(tmp_path / "a.jsonl", {"id": "a", "content": "x", column: f"4 Mar 2025 09:00 {zone}"})
    code, _, messages = command("index", rows, "--index", tmp_path / "index")
    assert code == 1
    assert zone in messages


def test_an_embargo_in_a_named_zone_holds_until_its_time(feed, command, own_archive, articles):
    def in_new_york(hours):
        moment = datetime.now(UTC) + timedelta(hours=hours)
        return f"{moment.astimezone(timezone(timedelta(hours=-4))):%d %b %Y %H:%M:%S} EDT"

    text = articles["cup-final"].content
    feed(*({"id": id_, "content": text, "pubDate": in_new_york(hours)} for id_, hours in (("due", -2), ("held", 2))))
    (answer,) = related(command, own_archive, "--id", "cup-final", "--standing-filter", "date<=now", "--fast")
    assert "due" in found(answer)
    assert "held" not in found(answer)


def test_revisions_in_named_zones_are_compared_as_moments(feed, command, own_archive):
    feed(
        ARTICLE | {"content": "Newer.", "updated": "Tue, 04 Mar 2025 09:00:00 PST"},
        ARTICLE | {"content": "Older.", "updated": "Tue, 04 Mar 2025 12:00:00 GMT"},
    )
    assert stored(command, own_archive)["a"]["content"] == "Newer."


@pytest.mark.parametrize(
    ("counter", "time"), [("20250305", "2025-03-04"), (202503051200, "2025-03-04"), (20250305, 1741046400)]
)
def test_a_counter_is_never_compared_with_a_time(feed, command, own_archive, tmp_path, counter, time):
    counted, timed = ARTICLE | {"updated": counter}, ARTICLE | {"content": "Older.", "updated": time}
    in_one_file = command("index", write_rows(tmp_path / "a.jsonl", counted, timed), "--index", own_archive)
    assert "a" not in stored(command, own_archive)
    for code, _, messages in (in_one_file, feed(counted, timed), feed(timed | {"deleted": True})):
        assert code == 1
        assert "its revision is a time, and cannot be compared" in messages
    assert stored(command, own_archive)["a"] == counted


@pytest.mark.parametrize("way", ["delete", "sync", "python"])
@pytest.mark.parametrize("field", ["updated", "version"])
def test_a_deletion_outlasts_older_rows_and_a_restore(command, tmp_path, way, field):
    def index(folder, *rows, options=()):
        file = write_rows(tmp_path / "rows.jsonl", *rows)
        assert command("index", file, "--index", folder, "--revision-field", field, *options)[0] == 0

    first, second = tmp_path / "first", tmp_path / "second"
    other, newest = ({"id": id_, "content": "The weir burst.", field: 2} for id_ in "ba")
    index(first, other, newest)
    if way == "delete":
        command("delete", "--index", first, "a")
    elif way == "sync":
        index(first, other, options=["--sync"])
    else:
        FaissStore(first).delete_documents(["a"])
    assert len(command("export", "--index", first)[1].splitlines()) == 1
    command("export", "--index", first, "--backup", "--output", tmp_path / "backup.jsonl")
    assert command("index", tmp_path / "backup.jsonl", "--index", second)[0] == 0
    for folder in (first, second):
        index(folder, newest | {field: 1})
        assert stored(command, folder) == {"b": other}
        index(folder, newest)
        assert stored(command, folder) == ({"a": newest, "b": other} if way == "sync" else {"b": other})
        index(folder, newest | {field: 3})
        assert stored(command, folder) == {"a": newest | {field: 3}, "b": other}


def test_a_retraction_waits_for_its_article_and_a_late_correction_is_kept(feed, command, own_archive):
    feed({"id": "a", "status": "retracted", "updated": 3})
    assert "a" not in stored(command, own_archive)
    feed(ARTICLE)
    feed({"id": "a", "content": "The weir held.", "updated": 2})
    expected = ARTICLE | {"content": "The weir held.", "status": "retracted", "updated": 3}
    assert stored(command, own_archive)["a"] == expected


@pytest.mark.parametrize(
    "change",
    [
        {"Status": "draft"},
        {"date": None},
        {"published_at": ""},
        {"meta": {"date": None}},
        {"deleted": "Y"},
        {"is_deleted": 1.0},
    ],
)
def test_each_way_to_withdraw_an_article_hides_it(feed, command, own_archive, change):
    asking = ("related", "--index", own_archive, "--id", "a", "--fast")
    standing = ("--standing-filter", "status=published", "--standing-filter", "date<=now")
    feed(ARTICLE | {"date": "2025-03-04"})
    assert command(*asking, *standing)[0] == 0
    assert feed({"id": "a"} | change)[0] == 0
    assert "has no document with the id" in command(*asking, *standing)[2]


def test_a_row_that_empties_the_text_or_has_an_unclear_revision_is_refused(feed, command, own_archive):
    feed(article := ARTICLE | {"updated": "2025-06-01"})
    code, _, messages = feed({"id": "a", "content": None}, article | {"title": "Older", "updated": "03/04/2025 10:00"})
    assert code == 1
    assert "line 1: a title or a text cannot be removed" in messages
    assert "line 2: its revision is no clear time" in messages
    assert stored(command, own_archive)["a"] == article


def test_a_file_may_hold_a_retraction_before_or_after_its_article(command, own_archive, tmp_path):
    def retraction(id_):
        return {"id": id_, "status": "retracted", "updated": 2, "desk": None}

    rows = write_rows(tmp_path / "a.jsonl", retraction("a"), ARTICLE, ARTICLE | {"id": "b"}, retraction("b"))
    assert command("index", rows, "--index", own_archive)[0] == 0
    for id_ in "ab":
        assert stored(command, own_archive)[id_] == ARTICLE | {"id": id_, "status": "retracted", "updated": 2}


def test_neither_its_rows_nor_a_restore_undo_a_delete_and_the_run_says_so(feed, command, own_archive, tmp_path):
    feed(*(rows := [ARTICLE, {"id": "a", "content": "It held.", "updated": 2}]))
    command("export", "--index", own_archive, "--backup", "--output", tmp_path / "before.jsonl")
    command("delete", "--index", own_archive, "a")
    feed(*rows)
    command("index", tmp_path / "before.jsonl", "--index", own_archive)
    assert "a" not in stored(command, own_archive)
    assert "skipped 1 for an id that was deleted since" in feed(ARTICLE | {"updated": 2})[2]


def test_delete_finds_a_revision_that_no_note_holds(command, own_archive, tmp_path):
    from haystack import Document

    FaissStore(own_archive).write_documents([Document(id="a", content="x", meta={"stamp": 2})])
    command("delete", "--index", own_archive, "a", "--revision-field", "stamp")
    older = write_rows(tmp_path / "a.jsonl", {"id": "a", "content": "x", "stamp": 1})
    command("index", older, "--index", own_archive, "--revision-field", "stamp")
    assert "a" not in stored(command, own_archive)


def test_a_flag_that_is_neither_true_nor_false_is_refused(feed, command, own_archive):
    code, _, messages = feed(ARTICLE | {"deleted": "soon"}, ARTICLE | {"id": "b", "deleted": "f"})
    assert code == 1
    assert "deleted is 'soon', and must be true or false" in messages
    assert stored(command, own_archive).keys() & {"a", "b"} == {"b"}


def test_a_deleted_articles_corrections_are_not_kept(feed, command, own_archive):
    feed(ARTICLE, {"id": "a", "content": "Zyxwold was named.", "updated": 2})
    command("delete", "--index", own_archive, "a")
    assert "Zyxwold" not in command("export", "--index", own_archive, "--backup")[1]


def test_export_and_index_change_no_document(command, tmp_path):
    from haystack import Document

    rows = [
        {"id": "a", "title": "T", "content": "x y", "date": "n/a", "year": 2020},
        {"id": "b", "title": "T", "content": "x y", "Title": "U", "text": "other", "fbc": "mine", "meta": {"id": 3}},
        {"id": "c", "headline": "H", "body": "B b.", "published": "2025-01-01", "updated": "2025-01-02"},
        {"id": "d", "title": "T \u2028 x", "content": "  sp\r\n", "big": 10**30},
        {"id": "e", "title": "T", "content": "x", "issued": {"date-parts": [[2020]]}, "author": [{"family": "A"}]},
        {"id": "f", "title": "T", "content": "x", "date": "0000-00-00", "published_at": "2025-01-01"},
    ]
    first, second = tmp_path / "first", tmp_path / "second"
    assert command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", first)[0] == 0
    odd = {
        "deleted": "yes",
        "date": "last May",
        "id": 7,
        "headline": "H",
        "fbc_history": 1,
        "updated": "9 May 2025 1:00 BST",
    }
    FaissStore(first).write_documents([Document(id=" g ", content="x", meta=odd)])
    command("export", "--index", first, "--output", tmp_path / "b.jsonl")
    assert command("index", tmp_path / "b.jsonl", "--index", second)[0] == 0

    def contents(folder):
        return {
            each.id: (each.content, json.dumps(each.meta | {"fbc": None}, sort_keys=True))
            for each in FaissStore(folder).filter_documents()
        }

    assert contents(second) == contents(first)
    assert stored(command, first)["c"] == {
        "id": "c",
        "content": "B b.",
        "title": "H",
        "date": "2025-01-01",
        "updated": "2025-01-02",
    }


@pytest.mark.parametrize("options", [(), ("--sync",)])
def test_a_stale_file_undoes_no_retraction_or_deletion(command, feed, own_archive, examples_file, tmp_path, options):
    export = Path(shutil.copy(examples_file, tmp_path))
    feed({"id": "ferry-fares", "deleted": True}, {"id": "ferry-fire", "status": "retracted"})
    for _ in range(2):
        _, output, messages = command("index", export, "--index", own_archive, *options)
        assert ("2 skipped" in output, "after the file was saved" in messages) == (True, True)
        rows = stored(command, own_archive)
        assert ("ferry-fares" in rows, rows["ferry-fire"]["status"]) == (False, "retracted")
    assert '"id": "ferry-fares", "deleted": true' in command("export", "--index", own_archive, "--backup")[1]

    export.touch()
    assert "1 added, 1 updated" in command("index", export, "--index", own_archive, *options)[1]
