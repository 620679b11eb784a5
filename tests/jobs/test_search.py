import json
import shutil
from datetime import datetime

import pytest
from haystack import Document

from haystack_fbc import load_pipeline
from tests.helpers import found, related, write_rows

ROWS = [
    {"id": "critics", "title": "Oduya’s Trade Critics", "date": "2024-01-05", "content": "They met in Hong Kong."},
    {
        "id": "mayor",
        "title": "A mayor speaks",
        "date": "2024-02-05",
        "content": "It rained. The mayor of Gdańsk left Łódź.",
    },
    {
        "id": "apart",
        "title": "Two words",
        "date": "2024-03-05",
        "content": "Mr Kong and Ms Hong met Chauvet. The Who played.",
    },
    {"id": "hidden", "title": "Secret", "status": "draft", "content": "Quillonby went to Hong Kong."},
    {"id": "zh", "title": "新闻", "content": "国家统计局发布了数据。"},
]


@pytest.fixture(scope="module")
def index(archive, tmp_path_factory):
    folder = shutil.copytree(archive, tmp_path_factory.mktemp("search") / "archive")
    load_pipeline("news-indexing", index=folder).run({"documents": list(map(Document.from_dict, ROWS))})
    return folder


def search(command, index, *arguments):
    code, output, messages = command("search", "--index", index, "--json", *arguments)
    assert code == 0, messages
    return json.loads(output)


def ids(answer):
    return [each["id"] for each in answer["results"]]


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        ("Oduya's trade critics", {"critics"}),
        ("Gdansk mayor", {"mayor"}),
        ("lodz", {"mayor"}),
        ("Hong Kong", {"critics", "apart"}),
        ('"hong kong"', {"critics"}),
        ("“Oduya's Trade” met", {"critics"}),
        ("The Who", {"apart"}),
        ("统计局", {"zh"}),
        ("zyxwold", set()),
    ],
)
def test_search_reads_the_whole_text_whatever_its_accents_and_punctuation(command, index, words, wanted):
    answer = search(command, index, words)
    assert (set(ids(answer)), answer["total"]) == (wanted, len(wanted))


def test_a_misspelt_name_is_found_and_the_passage_is_the_one_that_has_it(command, index):
    answer = search(command, index, "Gdnask")
    assert answer["results"] == [
        {"id": "mayor", "title": "A mayor speaks", "passage": "The mayor of Gdańsk left Łódź."}
    ]
    assert answer["corrections"] == {"Gdnask": "Gdańsk"}
    assert (
        "Nothing has “Gdnask”, so this is for “Gdańsk”. 1 result." in command("search", "--index", index, "Gdnask")[1]
    )


def test_pages_hold_every_result_once_in_either_order(command, index, articles):
    having = {id_ for id_, each in articles.items() if "ferry" in f"{each.meta['title']} {each.content}".lower()}
    for order in ("best", "newest"):
        pages = [
            search(command, index, "ferry", "--order", order, "--top-k", 2, "--page", page) for page in range(1, 9)
        ]
        listed = [id_ for page in pages for id_ in ids(page)]
        assert (sorted(listed), {page["total"] for page in pages}) == (sorted(having), {len(having)})
    dates = [articles[id_].meta["date"] for id_ in listed]
    assert dates == sorted(dates, reverse=True)
    assert ids(search(command, index, articles["ferry-fares"].meta["title"]))[0] == "ferry-fares"


def test_what_is_hidden_is_neither_counted_nor_suggested(command, index):
    hiding = ("--standing-filter", "status!=draft")
    assert search(command, index, '"Hong Kong"', *hiding)["total"] == 1
    assert search(command, index, "Quillonbi", *hiding) == {"total": 0, "results": [], "corrections": {}}
    assert ids(search(command, index, "Hong Kong", "--after", "2024-03")) == ["apart"]


def test_pins_and_blocks_overrule_the_list_but_never_a_standing_filter(command, own_archive):
    def listed(*options):
        return found(related(command, own_archive, "--id", "ferry-fire", "--top-k", 3, *options)[0])

    best = listed()[0]
    assert (
        command("links", "--index", own_archive, "--id", "ferry-fire", "--pin", "tram-vote", "--pin", "cup-final")[0]
        == 0
    )
    assert command("links", "--index", own_archive, "--id", "ferry-fire", "--block", best)[0] == 0
    assert (listed("--min-score", 0.9)[:2], best in listed("--top-k", 50)) == (["tram-vote", "cup-final"], False)
    assert listed("--standing-filter", "id!=tram-vote")[0] == "cup-final"
    ranked = load_pipeline("news", index=own_archive).run({"query_id": "ferry-fire", "top_k": 3})["ranker"]["documents"]
    assert [(each.id, "pinned" in each.meta["fbc_evidence"]) for each in ranked] == list(
        zip(listed(), [True, True, False], strict=True)
    )
    command("links", "--index", own_archive, "--id", "ferry-fire", "--clear", best, "--clear", "tram-vote")
    assert listed()[:2] == ["cup-final", best]
    code, _, messages = command("links", "--index", own_archive, "--id", "ferry-fire", "--pin", "nope")
    assert (code, "'nope'" in messages) == (1, True)


def test_rulings_survive_a_correction_a_rebuild_and_a_backup(command, own_archive, articles, tmp_path):
    command("links", "--index", own_archive, "--id", "ferry-fire", "--pin", "tram-vote")
    command("links", "--index", own_archive, "--id", "cup-final", "--block", "cup-parade")
    wanted = command("links", "--index", own_archive)[1]
    assert wanted == "ferry-fire  pinned  tram-vote\ncup-final  blocked  cup-parade\n"
    command(
        "index", write_rows(tmp_path / "a.jsonl", {"id": "ferry-fire", "content": "A fire."}), "--index", own_archive
    )
    command("delete", "--index", own_archive, "cup-final")
    command("index", "--rebuild", "--index", own_archive)
    command("export", "--index", own_archive, "--backup", "--output", tmp_path / "backup.jsonl")
    command("index", tmp_path / "backup.jsonl", "--index", tmp_path / "restored")
    for index in (own_archive, tmp_path / "restored"):
        assert command("links", "--index", index)[1] == wanted
    assert "fbc_links" not in command("export", "--index", tmp_path / "restored")[1]


def test_changed_since_redoes_a_list_that_was_ruled_on(command, own_archive, tmp_path):
    listing = ("related", "--index", own_archive, "--all", "--fast", "--output", tmp_path / "links.jsonl")
    command(*listing)
    since = datetime.now().isoformat()
    command("links", "--index", own_archive, "--id", "ferry-fire", "--pin", "tram-vote")
    assert "1 lists made" in command(*listing, "--changed-since", since)[2]
    lists = {row["query"]: row for row in map(json.loads, (tmp_path / "links.jsonl").read_text().splitlines())}
    assert found(lists["ferry-fire"])[0] == "tram-vote"
