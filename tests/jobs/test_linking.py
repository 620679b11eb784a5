import json
import shutil
from dataclasses import replace
from itertools import pairwise

import pytest
from fastapi.testclient import TestClient

from haystack_fbc import load_pipeline
from haystack_fbc.jobs.searcher import SearcherSettings, pasted
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from haystack_fbc.service.guard import PublicFields
from tests.helpers import related, write_rows

DRAFT = """Skarne Line orders a second ferry

Skarne Line has ordered a second ferry for the crossing from Port Aldren, it said on Friday.
An inquiry blamed a cracked fuel pipe for the blaze on the Northern Tern.
Islanders have protested against higher fares."""


@pytest.fixture(scope="module")
def index(archive, articles, tmp_path_factory):
    folder = shutil.copytree(archive, tmp_path_factory.mktemp("linking") / "archive")
    placed = [replace(each, meta=each.meta | {"url": f"https://a.example/{id_}"}) for id_, each in articles.items()]
    load_pipeline("news-indexing", index=folder, entities="rules").run({"documents": placed})
    return folder


def links_in(lines):
    return [
        (each["id"], line["text"], line["text"][slice(*each["anchor"])]) for line in lines for each in line["related"]
    ]


def test_each_target_is_suggested_once_from_the_words_that_tell_of_it(command, index):
    links = links_in(related(command, index, "--text", DRAFT, "--by", "sentence"))
    assert len(links) == len({id_ for id_, _, _ in links}) > 1
    ((sentence, words),) = [(sentence, words) for id_, sentence, words in links if id_ == "ferry-inquiry"]
    assert sentence.startswith("An inquiry")
    assert "cracked fuel pipe" in words or "blaze on the Northern Tern" in words
    assert f"From “{words}”" in command("related", "--index", index, "--text", DRAFT, "--by", "sentence")[1]
    assert len(links_in(related(command, index, "--text", DRAFT, "--by", "sentence", "--top-k", 1))) == 1


@pytest.mark.parametrize("name", ["draft.md", "draft.txt"])
def test_what_the_draft_links_to_already_is_not_suggested(command, index, tmp_path, name):
    (tmp_path / name).write_text(DRAFT.replace("An inquiry", "[An inquiry](https://a.example/ferry-inquiry)"))
    ids = [id_ for id_, _, _ in links_in(related(command, index, "--file", tmp_path / name, "--by", "sentence"))]
    assert ids
    assert "ferry-inquiry" not in ids


def test_no_target_is_later_than_the_draft(index, articles):
    def dates(day):
        request = {"text": DRAFT, "date": day, "by": "sentence", "fields": ["date"]}
        sentences = client.post("/related", json=request).json()["sentences"]
        return [result["date"][:10] for sentence in sentences for result in sentence["related"]]

    client = TestClient(create_app(Answerer(SearcherSettings(index=str(index)))))
    assert max(dates("2025-03-12")) == articles["ferry-inquiry"].meta["date"][:10]
    assert max(dates("2025-03-11")) < "2025-03-12"


def test_an_anchor_names_its_target_or_there_is_no_suggestion(command, tmp_path):
    recipes = {
        "Zaatar": "Grind dried thyme with sumac, toasted sesame and salt. Zaatar keeps for months in a jar.",
        "Spiced lamb": "Mix cumin, paprika and coriander into a spice blend. Rub the spice blend over the lamb.",
        "Feta pasta": "Bake a block of feta with cherry tomatoes. Stir in cooked pasta, and sprinkle with basil.",
        "Greek salad": "Chop tomatoes, cucumber and onion. Add olives and feta. Dress the salad with oil and oregano.",
        "Oven 2.3 is out": "Oven 2.3 is out, with a new timer for chicken. AP Photo/ Evan Vucci",
    }
    rows = write_rows(tmp_path / "a.jsonl", *({"id": it, "title": it, "content": recipes[it]} for it in recipes))
    command("index", rows, "--index", tmp_path / "site")
    draft = (
        "Season the chicken with Za'atar spice blend, salt and pepper. Divide the bulgur salad between plates. "
        "Sprinkle with feta and drizzle the dressing. Oven 2.4 has a new timer for it.\n\nAP Photo/ Evan Vucci"
    )
    links = links_in(related(command, tmp_path / "site", "--text", draft, "--by", "sentence"))
    assert [(id_, words) for id_, _, words in links] == [("Zaatar", "Za'atar")]


def test_a_link_from_a_whole_title_scores_as_related_in_a_draft_on_another_subject(command, index, articles, tmp_path):
    title = articles["otter-return"].meta["title"]
    draft = "\n\n".join([*(articles[id_].content for id_ in ("cup-final", "cup-parade")), f"See also {title}."])
    asking = ("--text", draft, "--top-k", 30, "--find", "same-event")
    (whole,) = related(command, index, *asking)
    score = next(result["score"] for result in whole["related"] if result["id"] == "otter-return")
    assert score < 0.5

    asking += ("--by", "sentence")
    (link,) = related(command, index, *asking)[-1]["related"]
    assert link["id"] == "otter-return"
    assert link["score"] == 0.5
    assert link["evidence"]["signals"]["named_work"] > 0
    command("related", "--index", index, *asking, "--html", tmp_path / "page.html")
    assert "The sentence names it." in (tmp_path / "page.html").read_text("utf-8")


def test_no_suggested_link_scores_below_the_threshold_for_links(command, index, articles):
    lines = related(command, index, "--text", articles["ferry-fire"].content, "--by", "sentence", "--top-k", 30)
    scores = [result["score"] for line in lines for result in line["related"]]
    assert min(scores) >= load_checkpoint("news").config.anchors.threshold


def test_a_checkpoint_without_anchor_weights_still_suggests_links(command, index, tmp_path):
    news = load_checkpoint("news")
    replace(news, config=news.config.model_copy(update={"anchors": None})).save(tmp_path / "own")
    asking = ("--text", DRAFT, "--by", "sentence")
    own = links_in(related(command, index, *asking, "--model", tmp_path / "own"))
    assert own == links_in(related(command, index, *asking)) != []


def test_a_cms_gets_offsets_into_the_html_that_it_sent(index):
    client = TestClient(create_app(Answerer(SearcherSettings(index=str(index)), PublicFields(["url"]))))
    text = (
        "<p>😀 " + DRAFT.replace("\n\n", "</p>\r\n<p>").replace("a cracked", "<em>a</em> cracked &amp; rusty") + "</p>"
    )
    answer = client.post("/related", json={"text": text, "by": "sentence", "fields": ["url"]}).json()
    spans = sorted(each["anchor_in_source"] for line in answer["sentences"] for each in line["related"])
    assert len(spans) > 1
    assert all(one[1] <= other[0] for one, other in pairwise(spans))
    sent = sorted(text[start:end].replace("&amp;", "&") for start, end in spans)
    assert sent == sorted(words for _, _, words in links_in(answer["sentences"]))
    assert client.post("/related", json={"id": "ferry-fire", "by": "sentence"}).status_code == 422


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("Ferry returns\nThe Northern Tern sailed again on Monday.", "Ferry returns"),
        ("Ferry is sold to the U.S.\n\nThe Northern Tern was sold.", "Ferry is sold to the U.S."),
        (f"The ferry sailed again on Monday after a long and costly repair at\nPort Aldren{', and so on' * 5}.", None),
        ("The ferry sailed.\nIt was late.", None),
    ],
)
def test_a_pasted_headline_needs_no_empty_line_and_may_end_in_an_abbreviation(text, title):
    assert pasted(text, "The text").meta.get("title") == title


def test_the_services_box_holds_no_copy_and_nothing_in_another_language(own_archive, feed, articles):
    french = (
        "Un incendie dans la salle des machines du ferry Northern Tern a forcé 212 passagers à quitter Port Aldren."
    )
    feed(
        {"id": "wire", "title": "Ship ablaze", "date": "2025-03-04", "content": articles["ferry-fire"].content},
        {"id": "again", "title": "Pipe again", "date": "2025-03-12", "content": articles["ferry-inquiry"].content},
        {"id": "fr", "title": "Incendie du Northern Tern à Skarne Island", "date": "2025-03-04", "content": french},
    )
    client = TestClient(create_app(Answerer(SearcherSettings(index=str(own_archive)))))
    assert {"wire", "again", "fr"} <= {each["id"] for each in client.get("/related?id=ferry-fire").json()["related"]}
    box = client.get("/related?id=ferry-fire&format=html&min_score=0.01").text
    assert ("Ship ablaze" in box, "Incendie" in box) == (False, False)
    assert box.count("Pipe again") + box.count(articles["ferry-inquiry"].meta["title"]) == 1


def test_the_service_keeps_to_http_and_json(own_archive, feed):
    feed(b'{"id": "nan", "title": "Zorvath", "content": "Zorvath.", "rating": [NaN, {"a": Infinity}]}')
    client = TestClient(create_app(Answerer(SearcherSettings(index=str(own_archive)))))
    assert [client.head(path).status_code for path in ("/health", "/related?id=ferry-fire")] == [200, 200]
    answer = json.loads(client.get("/search?q=Zorvath&fields=rating").text, parse_constant=pytest.fail)
    assert answer["results"][0]["rating"] == [None, {"a": None}]
