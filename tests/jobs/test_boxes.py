import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from haystack import Document

from haystack_fbc import load_pipeline
from haystack_fbc.jobs.searcher import SearcherSettings
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from tests.helpers import related, write_rows

RECIPES = {
    row["id"]: row for row in map(json.loads, Path(__file__).with_name("recipes.jsonl").read_text().splitlines())
}
PANCAKES = {id_ for id_ in RECIPES if "pancakes" in id_}


@pytest.fixture(scope="module")
def shared_kitchen(tmp_path_factory):
    pipeline = load_pipeline("news-indexing", index=(folder := tmp_path_factory.mktemp("kitchen")), entities="rules")
    pipeline.run({"documents": [Document.from_dict(row) for row in RECIPES.values()]})
    pipeline.close()
    return folder


@pytest.fixture
def kitchen(shared_kitchen, tmp_path):
    return shutil.copytree(shared_kitchen, tmp_path / "kitchen")


@pytest.fixture
def store(command, kitchen, tmp_path):
    return lambda *rows: command("index", write_rows(tmp_path / "rows.jsonl", *rows), "--index", kitchen)


@pytest.fixture
def boxes(command, kitchen, tmp_path):
    def write(*options):
        code, _, messages = command("related", "--index", kitchen, "--all", "--top-k", 5, "--boxes", file, *options)
        assert code == 0, messages
        written = json.loads(file.read_bytes())
        return {id_: [link["url"].split("/")[-2] for link in links] for id_, links in written.items()}

    file = tmp_path / "boxes.json"
    return write


def test_similar_posts_fill_a_box_and_no_network_runs(boxes, network_rows):
    made = boxes()
    for id_ in PANCAKES:
        assert PANCAKES - {id_} <= set(made[id_])
    assert made["blueberry-pancakes"][0] in PANCAKES
    assert network_rows == []


def test_a_page_on_another_subject_gets_no_box_unless_a_link_is_pinned(command, kitchen, boxes, store, articles):
    store(articles["ferry-fire"].to_dict() | {"url": "https://kitchen.example/ferry-fire/"})
    made = boxes()
    assert "ferry-fire" not in made
    assert not any("ferry-fire" in box for box in made.values())
    command("links", "--index", kitchen, "--id", "ferry-fire", "--pin", "fried-cod")
    assert boxes()["ferry-fire"] == ["fried-cod"]


def test_find_and_min_score_choose(command, kitchen, boxes):
    def listed(*options):
        answers = related(command, kitchen, "--id", "oat-pancakes", "--top-k", 5, *options)
        return [result["id"] for result in answers[0]["related"]]

    usual = boxes()
    assert 0 < len(boxes("--find", "same-subject")["oat-pancakes"]) < len(usual["oat-pancakes"])
    assert boxes("--find", "similar", "--min-score", 0)["oat-pancakes"] == listed("--find", "similar")
    assert [len(box) for box in boxes("--min-score", 0).values()] == [5] * len(RECIPES)
    assert sum(map(len, boxes("--min-score", 0.9).values())) < sum(map(len, usual.values())) / 2


def test_the_service_gives_the_same_box(kitchen, boxes):
    html = TestClient(create_app(Answerer(SearcherSettings(index=str(kitchen))))).get(
        "/related?id=oat-pancakes&format=html&top_k=5"
    )
    assert [link.split("/")[0] for link in html.text.split("kitchen.example/")[1:]] == boxes()["oat-pancakes"]


def test_a_shared_tag_raises_a_post_unless_every_post_has_it(boxes, store):
    before = boxes()["fried-cod"]
    store(*(row | {"tags": ["recipes"]} for row in RECIPES.values()))
    assert boxes()["fried-cod"] == before
    store(RECIPES["fried-cod"] | {"tags": ["Quick"]}, RECIPES[before[-1]] | {"tags": "brunch, quick"})
    assert boxes()["fried-cod"].index(before[-1]) < len(before) - 1


@pytest.mark.parametrize(
    ("query", "candidate", "is_sure"),
    [
        ("beef-pie", "fried-cod", False),
        ("fried-cod", "beef-pie", False),
        ("blueberry-pancakes", "rhubarb-compote", False),
        ("apple-pancakes", "pancakes", True),
    ],
)
def test_one_phrase_makes_no_sure_link(command, shared_kitchen, query, candidate, is_sure):
    (answer,) = related(command, shared_kitchen, "--id", query)
    result = next(result for result in answer["related"] if result["id"] == candidate)
    assert (result["score"] >= 0.5) == is_sure
    assert ("one_phrase" in result["evidence"]["signals"]) != is_sure


def test_a_shared_day_and_a_few_words_make_no_sure_link(boxes, store):
    text = (
        "Whisk buckwheat flour, eggs, milk and baking powder into a thin batter. Rest it for an hour. Fry the "
        "pancakes in butter, and flip each when bubbles form. Keep the pancakes warm under a cloth. "
        "Serve with olives and cucumber."
    )
    galettes = {"id": "galettes", "title": "Galettes", "content": text, "url": "https://kitchen.example/galettes/"}
    store(*(row | {"date": "2025-03-04"} for row in (*RECIPES.values(), galettes)))
    assert "greek-salad" in boxes("--find", "same-subject")["galettes"]
    assert set(boxes()["galettes"]) == PANCAKES


def test_a_box_shows_the_fields_that_are_named_but_none_of_a_restricted_page(boxes, store, tmp_path):
    store(
        RECIPES["pancakes"] | {"image": "a.jpg"}, RECIPES["apple-pancakes"] | {"image": "b.jpg", "visibility": "paid"}
    )
    boxes("--fields", "image,description")
    links = {link["title"]: link for link in json.loads((tmp_path / "boxes.json").read_bytes())["oat-pancakes"]}
    assert links["Pancakes"] == {
        "title": "Pancakes",
        "url": RECIPES["pancakes"]["url"],
        "date": "",
        "image": "a.jpg",
        "description": None,
    }
    assert links["Apple pancakes"]["image"] is None


def test_a_box_keeps_to_the_last_days(boxes, store):
    ages = {"pancakes": 10, "apple-pancakes": 40, "oat-pancakes": 400}
    store(*(RECIPES[id_] | {"date": str(date.today() - timedelta(days))} for id_, days in ages.items()))
    assert boxes("--where", "date>=now-30d")["oat-pancakes"] == ["pancakes"]


def test_a_new_post_enters_the_boxes_that_it_only_fills(boxes, store, kitchen):
    boxes()
    text = "Whisk buckwheat flour with water, an egg and salt. Rest the batter, and fry thin galettes in butter."
    store({"id": "galettes", "title": "Galettes", "content": text, "url": "https://kitchen.example/galettes/"})
    kept = {id_ for id_, box in boxes().items() if "galettes" in box}
    for file in kitchen.glob("boxes-*"):
        file.unlink()
    assert kept == {id_ for id_, box in boxes().items() if "galettes" in box}
    assert len(kept) > 2


@pytest.mark.parametrize("pattern", ["boxes-*.json", "boxes-*.jsonl", ".boxes-*.options"])
@pytest.mark.parametrize("damage", [b"", b"[1]\n", b"\xff\x00\n"])
def test_damaged_notes_are_made_anew(boxes, kitchen, pattern, damage):
    before = boxes()
    (file,) = kitchen.glob(pattern)
    file.write_bytes(damage)
    assert boxes() == before
