import json
from datetime import datetime, timedelta

import pytest

from haystack_fbc.cli import bulk
from haystack_fbc.jobs.searcher import Searcher
from haystack_fbc.support import processes
from tests.helpers import found, related, write_rows

pytestmark = pytest.mark.slow


def lists_in(file):
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    assert len({each["query"] for each in lines}) == len(lines)
    return {each["query"]: each for each in lines}


@pytest.fixture
def asked(monkeypatch):
    ids, answer = [], Searcher.answer

    def noting(self, query, wanted):
        ids.append(query.id)
        return answer(self, query, wanted)

    monkeypatch.setattr(Searcher, "answer", noting)
    return ids


def test_all_gives_what_single_queries_give_on_any_number_of_cores(command, archive, articles, tmp_path, monkeypatch):
    (tmp_path / "ids").write_text("\n".join(articles))
    options = ("--top-k", 3, "--fields", "date,url")
    singly = related(command, archive, "--ids", tmp_path / "ids", *options)
    best = singly[0]["related"][0]
    assert (best["date"], best["url"]) == (articles[best["id"]].meta["date"], None)
    together = related(command, archive, "--all", *options)
    monkeypatch.setattr(processes, "cores", lambda cores=processes.cores: cores()[:1] * 2)
    monkeypatch.setattr(bulk, "_WORTH_A_PROCESS", 1)
    monkeypatch.setattr(bulk, "_AT_ONCE", 4)
    for answers in (together, related(command, archive, "--all", *options)):
        assert list(map(found, answers)) == list(map(found, singly))
        scores, expected = ([hit["score"] for each in some for hit in each["related"]] for some in (answers, singly))
        assert scores == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("find", ["same-subject", "same-event"])
def test_all_gives_the_same_lists_for_each_find(command, archive, articles, tmp_path, find):
    (tmp_path / "ids").write_text("\n".join(articles))
    singly = related(command, archive, "--ids", tmp_path / "ids", "--find", find)
    together = related(command, archive, "--all", "--find", find)
    assert list(map(found, together)) == list(map(found, singly))


def test_shards_split_the_ids_between_them(command, archive, articles):
    shards = [related(command, archive, "--all", "--fast", "--shard", f"{number}/3") for number in (1, 2, 3)]
    assert all(shards)
    assert sorted(each["query"] for shard in shards for each in shard) == sorted(articles)
    assert "--shard" in command("related", "--index", archive, "--all", "--shard", "0/3")[2]


def test_a_stopped_run_goes_on_and_drops_what_was_deleted_meanwhile(command, own_archive, tmp_path, monkeypatch, asked):
    output, lines = tmp_path / "links.jsonl", bulk._done
    arguments = ("related", "--index", own_archive, "--all", "--fast", "--top-k", 1, "--output", output)
    arguments += ("--find", "same-event")

    def stop_after_sixteen(*given):
        if len(asked) == 16:
            raise KeyboardInterrupt
        return lines(*given)

    with monkeypatch.context() as patch:
        patch.setattr(bulk, "_AT_ONCE", 8)
        patch.setattr(bulk, "_done", stop_after_sixteen)
        assert (command(*arguments)[0] != 0, output.exists()) == (True, False)
    with next(tmp_path.glob("*.partial")).open("a") as partial:
        partial.write('{"query": "half a li')
    command("delete", "--index", own_archive, "ferry-rescue")
    asked.clear()
    assert command(*arguments)[0] == 0
    assert 14 < len(asked) < 20
    assert (len(lists_in(output)), "ferry-rescue" in output.read_text()) == (29, False)
    assert not list(tmp_path.glob("*.partial"))


def test_changed_since_redoes_every_list_that_another_version_made(command, archive, tmp_path):
    arguments = ("related", "--index", archive, "--all", "--fast", "--output", tmp_path / "links.jsonl")
    command(*arguments)
    since = ("--changed-since", datetime.now().isoformat())
    assert "0 lists made, 30 kept" in command(*arguments, *since)[2]
    (tmp_path / ".links.jsonl.options").write_text("5f0c2a91")
    assert "30 lists made, 0 kept" in command(*arguments, *since)[2]


def test_changed_since_refreshes_the_older_lists_too(command, own_archive, articles, tmp_path, monkeypatch, asked):
    # In so small an index, every article would be among a new one's candidates.
    neighbours = Searcher.nearest
    monkeypatch.setattr(Searcher, "nearest", lambda self, document, _, find: neighbours(self, document, 3, find))
    output = tmp_path / "links.jsonl"
    arguments = ("related", "--index", own_archive, "--all", "--fast", "--top-k", 1, "--output", output)
    assert "--output" in command(*arguments, "--changed-since", "2025-01-01")[2]
    command(*arguments)
    assert "other options" in command(*arguments, "--changed-since", "2025-01-01", "--shard", "1/2")[2]
    since = datetime.now().isoformat()
    rows = [
        {"id": "new", "content": articles["otter-return"].content},
        {"id": "cup-parade", "deleted": True},
        articles["school-data"].to_dict() | {"title": "Corrected"},
    ]
    command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", own_archive)
    asked.clear()
    assert command(*arguments, "--changed-since", since)[0] == 0
    lists = lists_in(output)
    assert (len(lists), len(asked) < 15, "cup-parade" in output.read_text()) == (30, True, False)
    assert (found(lists["otter-return"]), found(lists["new"])) == (["new"], ["otter-return"])
    assert lists["school-hack"]["related"][0]["title"] == "Corrected"


def test_an_embargo_that_has_ended_counts_as_a_change(command, own_archive, articles, tmp_path, monkeypatch):
    from haystack_fbc.stores import filters

    class Tomorrow(datetime):
        @classmethod
        def now(cls):
            return datetime.now() + timedelta(days=1)

    row = {"id": "new", "content": articles["otter-return"].content, "date": str(datetime.now() + timedelta(hours=1))}
    command("index", write_rows(tmp_path / "a.jsonl", row), "--index", own_archive)
    output, since = tmp_path / "links.jsonl", datetime.now().isoformat()
    arguments = ("related", "--index", own_archive, "--all", "--fast", "--standing-filter", "date<=now")
    command(*arguments, "--output", output)
    assert '"new"' not in output.read_text()
    monkeypatch.setattr(filters, "datetime", Tomorrow)
    command(*arguments, "--output", output, "--changed-since", since)
    assert found(lists_in(output)["otter-return"])[0] == "new"


@pytest.mark.parametrize(
    ("field", "link", "change"),
    [
        ("references", {"references": ["secret"]}, {"status": "retracted"}),
        ("meta.references", {"references": ["secret"]}, {"deleted": True}),
        ("references", {"fbc_hrefs": ["https://a.example/secret"]}, {"status": "retracted"}),
    ],
)
def test_no_kept_list_names_a_withdrawn_id_in_a_field(command, tmp_path, field, link, change):
    rows = [
        {"id": "a", "content": "Work on the weir began on Monday."},
        {"id": "b", "content": "Work on the weir went on after Monday."} | link,
        {"id": "secret", "content": "Rovers won the cup with a header.", "url": "https://a.example/secret"},
        {"id": "c", "content": "Otters are back in the old canal."},
        {"id": "d", "content": "Young otters were seen in the old canal."},
    ]
    index, output = tmp_path / "index", tmp_path / "links.jsonl"
    command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", index)
    arguments = ("related", "--index", index, "--all", "--fast", "--top-k", 1, "--fields", field, "--output", output)
    since = datetime.now().isoformat()
    command(*arguments)
    assert lists_in(output)["a"]["related"][0][field] == ["secret"]
    assert "0 lists made, 5 kept" in command(*arguments, "--changed-since", since)[2]
    command("index", write_rows(tmp_path / "b.jsonl", rows[2] | change), "--index", index)
    assert "3 kept" in command(*arguments, "--changed-since", since)[2]
    assert "secret" not in output.read_text()
