"""What must not be lost, or come back."""

import json
import shutil

import pytest

from haystack_fbc.readers.row import DEFAULT_OPTIONS
from haystack_fbc.service.writer import Writer
from haystack_fbc.support.caching import fingerprint
from tests.helpers import stored
from tests.stores.sources import TEXT, ghost_post, rest_post, save, wxr

ROWS = [{"id": f"a{at}", "title": f"Sluice {at}", "content": TEXT, "updated": "2025-03-03"} for at in range(14)]


def links(command, folder):
    return [tuple(json.loads(line).values()) for line in command("links", "--index", folder, "--json")[1].splitlines()]


def test_wordpress_deletes_whatever_its_time_zone(command, index, folder):
    index("site.xml", wxr({"id_": 7}, {"id_": 8}))
    index("trash.json", [rest_post(7, status="trash")])
    assert stored(command, folder).keys() == {"8"}


def test_a_revision_that_was_stored_in_local_time_holds_no_change_back(command, index, folder):
    east = {"modified": "2025-03-04T01:00:00", "modified_gmt": "2025-03-03T15:00:00"}
    index("posts.json", [rest_post(7, **east)], "--revision-field", "modified")
    index("posts.json", [rest_post(7, status="trash", modified_gmt="2025-03-03T16:00:00")])
    assert not stored(command, folder)


@pytest.mark.parametrize(
    ("post", "deletion"),
    [
        (rest_post(7), lambda post: {"deleted": True, "previous": post}),
        (ghost_post("7", html=TEXT, status="published"), lambda post: {"post": {"current": {}, "previous": post}}),
    ],
)
def test_a_cms_report_of_a_deletion_deletes(command, feed, own_archive, post, deletion):
    feed(post)
    assert "7" in stored(command, own_archive)
    feed(deletion(post))
    assert "7" not in stored(command, own_archive)


def test_ghosts_report_of_a_change_stores_the_current_post(command, feed, own_archive):
    post = ghost_post("7", html=TEXT, status="draft")
    feed({"post": {"current": post, "previous": post | {"status": "published"}}})
    assert stored(command, own_archive)["7"]["status"] == "draft"


def test_a_retried_row_stays_deleted_and_the_answer_says_how_to_bring_it_back(own_archive):
    writer = Writer(str(own_archive), DEFAULT_OPTIONS)
    rows = [ROWS[0], {"id": "a0", "deleted": True}, ROWS[0], ROWS[0] | {"updated": "2025-03-04"}]
    answers = [writer.documents([row])[0] for row in rows]
    writer.close()
    assert [each["outcome"] for each in answers] == ["added", "deleted", "older", "added"]
    assert "newer revision" in answers[2]["detail"]


def test_a_cut_export_deletes_nothing_and_a_restore_undoes_a_sync(command, index, folder, tmp_path):
    index("all.json", ROWS)
    index("late.json", [{"id": "a5", "desk": "city", "updated": "2025-03-05"}])
    before = stored(command, folder)
    command("export", "--index", folder, "--backup", "--output", backup := tmp_path / "backup.jsonl")
    cut = [ROWS[0] | {"title": "Changed"}]
    for options in ([], ["--most-deleted", 12]):
        code, _, messages = index("cut.json", cut, "--sync", *options)
        assert (code, "--most-deleted 13" in messages, stored(command, folder)) == (1, True, before)
    assert "13 deleted" in index("cut.json", cut, "--sync", "--most-deleted", 13)[1]
    command("index", backup, "--index", folder)
    assert stored(command, folder) == before | {"a0": cut[0]}


def test_sync_spares_what_the_feed_stored_after_the_export(command, feed, own_archive, tmp_path):
    def sync(*rows):
        file = save(tmp_path / "export.json", rows)
        return command("index", file, "--index", own_archive, "--sync", "--most-deleted", 100)[2]

    feed(*(fed := [{"id": id_, "title": "Sluice", "content": TEXT} for id_ in ("fresh", "exported")]))
    assert "after the export was made: 'fresh'." in sync(ROWS[0], fed[1])
    sync(ROWS[0])
    assert stored(command, own_archive).keys() == {"a0", "fresh"}
    sync(ROWS[0] | {"updated": "2999-01-01"})
    assert stored(command, own_archive).keys() == {"a0"}


def test_another_sites_post_of_the_same_id_is_refused(command, index, folder, tmp_path):
    north, south = (
        wxr({"id_": 12}),
        wxr({"id_": 5}, {"id_": 12, "title": "Rye", "text": "It failed."}, host="south.org"),
    )
    index("north.xml", north)
    before = stored(command, folder)
    code, _, messages = index("south.xml", south)
    assert (code, "--id-field link" in messages, stored(command, folder)) == (1, True, before)
    files = (tmp_path / "north.xml", tmp_path / "south.xml")
    assert command("index", *files, "--index", tmp_path / "both")[0] == 1
    assert command("index", *files, "--index", tmp_path / "both", "--id-field", "link")[1].startswith("3 added")
    assert "1 updated" in index("moved.xml", wxr({"id_": 12}, host="moved.org"))[1]


def test_the_feed_refuses_another_sites_post_and_its_deletion(command, feed, own_archive):
    feed(rest_post(12, link="https://north.org/12"))
    other = rest_post(12, link="https://south.org/12", title={"rendered": "Rye"}, content={"rendered": "It failed."})
    assert feed(other, other | {"status": "trash"})[0] == 1
    assert stored(command, own_archive)["12"]["title"] == "Sluice 12"


@pytest.mark.parametrize(
    "fields",
    [
        {"html": f"<p>{TEXT}</p>"},
        {"lexical": json.dumps({"root": {"children": [{"children": [{"text": TEXT}]}]}}), "mobiledoc": None},
        {"mobiledoc": json.dumps({"sections": [[1, "p", [[0, [], 0, TEXT]]]]})},
    ],
)
def test_ghosts_text_is_read_and_an_unread_one_replaces_nothing(command, index, folder, fields):
    for post in (fields, {"lexical": "{"}, {}):
        index("ghost.json", {"posts": [ghost_post("g", **post)]})
        assert stored(command, folder)["g"]["content"] == f"<p>{TEXT}</p>"


def test_a_text_that_was_emptied_is_emptied(command, index, folder):
    index("site.xml", wxr({"id_": 1}))
    index("site.xml", wxr({"id_": 1, "text": ""}))
    assert stored(command, folder)["1"]["content"] == ""


def test_a_dump_fills_only_the_same_doi_and_what_it_filled_stays(command, index, folder, tmp_path):
    library = "@article{a, title={Oaks}, doi={10.1000/a}}\n@article{b, title={Elms}, doi={10.1000/b}}"
    works = [
        {"DOI": "10.1000/a", "title": ["Oaks"], "abstract": "On oaks.", "reference": [{"DOI": "10.1000/b"}]},
        {"DOI": "10.1000/other", "title": ["Elms"], "abstract": "On other elms."},
    ]
    index("library.bib", library, "--fill-from", save(tmp_path / "works.json", works))
    assert "2 unchanged" in index("library.bib", library)[1]
    papers = stored(command, folder)
    assert (papers["a"]["content"], papers["a"]["references"], papers["b"]["content"]) == ("On oaks.", ["b"], "")
    index("library.bib", library.replace("1000/a", "1000/c"))
    assert stored(command, folder)["a"]["content"] == ""


def test_a_pdf_that_cannot_be_read_leaves_its_stored_text(command, index, folder):
    index("first.json", [{"id": "a", "title": "Oaks", "content": f"On oaks.\n\n{TEXT}"}])
    index("library.bib", "@article{a, title={Oaks}, abstract={On oaks.}, file={unmounted.pdf}}")
    assert stored(command, folder)["a"]["content"].endswith(TEXT)


def test_a_bibliography_gets_the_preset_for_papers(command, index, folder):
    index("library.bib", "@article{a, title={Oaks}}")
    assert json.loads(command("info", "--index", folder, "--json")[1])["model"] == "citations"


def test_a_backup_brings_back_the_preset(command, index, folder, tmp_path):
    index("rows.json", ROWS[:2], "--preset", "citations", "--entities", "rules")
    command("export", "--index", folder, "--backup", "--output", backup := tmp_path / "backup.jsonl")
    command("index", backup, "--index", tmp_path / "restored")
    facts = json.loads(command("info", "--index", tmp_path / "restored", "--json")[1])
    assert (facts["model"], facts["entities"]) == ("citations", "rules")


@pytest.mark.parametrize("audience", [[], ["--standing-filter", "story!=x"]])
def test_a_backup_brings_back_the_stories(command, own_archive, tmp_path, audience):
    def stories(folder):
        return command("stories", "--index", folder, "--json", *audience)[1]

    stories(own_archive)
    (file,) = own_archive.glob("stories*.json")
    state = json.loads(file.read_text())
    save(file, state | {"placed": {id_: f"kept-{story}" for id_, story in state["placed"].items()}})
    before = stories(own_archive)
    command("export", "--index", own_archive, "--backup", "--output", backup := tmp_path / "backup.jsonl")
    shutil.rmtree(own_archive)
    command("index", backup, "--index", own_archive)
    assert ("kept-" in before, stories(own_archive)) == (True, before)


@pytest.mark.parametrize("has_times", [True, False])
def test_a_restore_leaves_a_newer_ruling(command, own_archive, tmp_path, has_times):
    def rule(*options):
        assert command("links", "--index", own_archive, "--id", "cup-final", *options)[0] == 0

    rule("--pin", "tram-vote", "--pin", "ferry-fire")
    rows = map(json.loads, command("export", "--index", own_archive, "--backup")[1].splitlines())
    backup = [{name: value for name, value in row.items() if has_times or name != "fbc_kept"} for row in rows]
    rule("--block", "tram-vote")
    rule("--clear", "ferry-fire")
    command("index", save(tmp_path / "backup.json", backup), "--index", own_archive)
    assert links(command, own_archive) == [("cup-final", "tram-vote", "block")]


def test_pins_and_blocks_move_with_an_id(command, index, folder):
    old = fingerprint("Sluice", TEXT, None)
    index("rows.json", [{"id": old, "title": "Sluice", "content": TEXT}, *ROWS[:2]])
    command("links", "--index", folder, "--id", old, "--pin", "a0")
    command("links", "--index", folder, "--id", "a1", "--block", old)
    index("zotero.csv", f'Key,Item Type,Title,Abstract Note\nK1,report,Sluice,"{TEXT}"\n')
    assert links(command, folder) == [("K1", "a0", "pin"), ("a1", "K1", "block")]


@pytest.mark.parametrize("fields", [{"Status": "In Review"}, {"status": "deleted"}, {"state": "draft"}])
def test_other_words_for_unpublished_hide_too(command, feed, own_archive, fields):
    feed({"id": "ferry-fire"} | fields, {"id": "ferry-rescue", "state": "Ohio"})
    output = command("search", "--index", own_archive, "ferry", "--json")[1]
    assert ("ferry-fire" in output, "ferry-rescue" in output) == (False, True)
