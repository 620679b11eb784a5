"""The finds for collections that are not news: tickets, questions, docs and blogs."""

import json

import pytest
from haystack import Document

from haystack_fbc import ArchiveToolset, FBCError, FBCRanker, load_pipeline
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import PRESETS
from haystack_fbc.ranking.finds import chosen_find, offered_by
from tests.helpers import ROOT, found, related, serving, write_rows

CRASH = (
    "Steps to reproduce: open the editor, choose Export, and pick the PDF format. The editor closes at once, and "
    "the log ends with a null pointer in the font loader. It happens every time, also with an empty document. "
    "Seen on build {} of {}, on the machine {}, with {} MB of memory."
)
TICKETS = {
    "pdf": ("Editor crashes on export to PDF", CRASH.format(4107, "Debian", "Tern", 4096)),
    "pdf-again": ("Editor crashes on export to PDF", CRASH.format(4233, "Fedora", "Skua", 8192)),
    "login": ("Cannot sign in after changing my password", "I reset my password, and now each sign-in is rejected."),
    "login-again": ("New password is rejected", "Since the password reset I cannot log in. It says that it is wrong."),
    "print": ("Printing cuts off the right margin", "Wide tables lose their last column on paper."),
    "theme": ("Dark theme hides the cursor", "The cursor is black on black, so I cannot see where I type."),
    "sync": ("Sync makes two copies of a note", "After working offline, each note that I changed is there twice."),
    "spelling": ("Add a Welsh dictionary", "The spelling checker marks every Welsh word."),
    "search": ("Search ignores accents", "Looking for café also finds cafe, and there is no way to turn that off."),
    "undo": ("Undo forgets pasted images", "When I undo past a paste, the image stays in the document."),
    "invoice": ("Invoice shows the wrong tax", "We were charged tax although our number is on the account."),
    "startup": ("Slow to start with many plugins", "With forty plugins the window takes a minute to appear."),
}
POSTS = {
    "rye": ("A dark rye loaf", "Feed the sourdough starter, mix it with rye flour and salt, and bake the loaf slowly."),
    "spelt": ("Spelt sourdough", "Knead spelt flour with the starter, let the dough rise overnight, and bake it hot."),
    "rolls": ("Breakfast rolls", "Shape the dough into rolls, dust them with flour, and bake for twenty minutes."),
}


def rows_of(texts):
    return [{"id": id_, "title": title, "content": content} for id_, (title, content) in texts.items()]


@pytest.fixture(scope="module")
def documents():
    return {row["id"]: Document.from_dict(row) for row in rows_of(TICKETS | POSTS)}


@pytest.fixture(scope="module")
def index(tmp_path_factory, documents):
    pipeline = load_pipeline("news-indexing", index=(folder := tmp_path_factory.mktemp("tickets")), entities="rules")
    pipeline.run({"documents": list(documents.values())})
    pipeline.close()
    return folder


@pytest.mark.parametrize("id_", ["pdf", "login"])
def test_a_problem_that_was_reported_again_stands_apart(command, index, id_):
    first, second, *_ = related(command, index, "--id", id_, "--find", "same-issue")[0]["related"]
    assert (first["id"], first["score"] > 0.5, second["score"] < 0.1) == (f"{id_}-again", True, True)
    assert "when" not in first["evidence"]


def test_the_rule_on_templates_is_for_the_same_event_alone(command, index):
    def is_lowered(find):
        (answer,) = related(command, index, "--id", "pdf", "--find", find)
        return (
            "template" in next(each for each in answer["related"] if each["id"] == "pdf-again")["evidence"]["signals"]
        )

    finds = ("same-event", "same-issue", "similar", "same-subject", "same-story")
    assert list(filter(is_lowered, finds)) == ["same-event"]


def test_similar_passes_the_posts_on_one_topic_and_no_others(command, index):
    (answer,) = related(command, index, "--id", "rye", "--find", "similar", "--min-score", 0.5)
    assert set(found(answer)) == {"spelt", "rolls"}
    assert "similar papers" not in command("related", "--index", index, "--id", "rye", "--find", "similar")[1]


def test_match_scores_two_reports_alone(command, tmp_path):
    files = {row["id"]: write_rows(tmp_path / f"{row['id']}.jsonl", row) for row in rows_of(TICKETS)}
    repeated, reworded, other = (
        json.loads(command("match", files[a], files[b], "--find", "same-issue", "--json")[1])["score"]
        for a, b in (("pdf", "pdf-again"), ("login", "login-again"), ("login", "print"))
    )
    assert min(repeated, reworded) > 0.5
    assert other < 0.1


@pytest.mark.parametrize(("find", "id_", "best"), [("same-issue", "login", "login-again"), ("similar", "rye", "spelt")])
def test_the_pipeline_a_ranker_with_no_index_and_an_agents_tool_agree(index, documents, find, id_, best):
    pipeline, tools = load_pipeline("news", index=index), {tool.name: tool for tool in ArchiveToolset(index)}
    assert pipeline.run({"query_id": id_, "find": find})["ranker"]["documents"][0].id == best
    assert FBCRanker(find=find).run(documents[id_], list(documents.values()))["documents"][0].id == best
    assert find in json.dumps(tools["related"].parameters["properties"]["find"]["anyOf"])
    assert json.loads(tools["related"].invoke(id=id_, find=find))["results"][0]["id"] == best


@pytest.mark.slow
def test_the_service_and_its_page_offer_both(index, tmp_path):
    with serving(index, tmp_path / "log") as client:
        asked = {"id": "login", "find": "same-issue"}
        assert found(client.get("/related", params=asked).json())[0] == "login-again"
        assert (
            client.post("/match", json={"a": {"id": "pdf"}, "b": {"id": "pdf-again"}, "find": "same-issue"}).json()[
                "score"
            ]
            > 0.5
        )
        usual, chosen = (client.get("/", params=params).text for params in ({"id": "login"}, asked))
    assert '<a href="?id=login" aria-current="true">Related</a>' in usual
    assert '<a href="?id=login&amp;find=similar">Similar</a>' in usual
    assert '<a href="?id=login&amp;find=same-issue" aria-current="true">The same issue</a>' in chosen
    assert "New password is rejected" in chosen


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_finds_similar_and_those_for_news_the_same_issue(preset):
    offered = offered_by(load_checkpoint(preset).config)
    assert ("similar" in offered, "same-issue" in offered) == (True, preset != "citations")


@pytest.mark.parametrize("format_", [1, 2, 3])
@pytest.mark.parametrize("find", ["similar", "same-issue"])
def test_a_checkpoint_that_has_not_learnt_them_does_not_pass_off_its_weights_for_events(format_, find):
    config = load_checkpoint(str(ROOT / "tests" / "fixtures" / f"checkpoint-{format_}")).config
    with pytest.raises(FBCError, match=r"can find .*same-event.*training can teach it"):
        chosen_find(config, find)
