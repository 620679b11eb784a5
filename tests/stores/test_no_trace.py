"""Two indexes that differ only in hidden documents give the same answers, and none holds a restricted text."""

import json
import os
import random
import re
import shutil
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from typer.main import get_command

from haystack_fbc import ArchiveToolset, FBCError, load_pipeline
from haystack_fbc.cli.app import app
from haystack_fbc.jobs.searcher import SearcherSettings
from haystack_fbc.service.answerer import Answerer
from haystack_fbc.service.app import create_app
from tests.helpers import COMMAND
from tests.stores.traces import SECRET_WORD, WALLED_WORD, archives, indexed

DRAFT = "A fire on the ferry Northern Tern forced passengers off Skarne Island into lifeboats."
IDS = ("ferry-fire", "walled", "hidden-0")
FIELDS = ["--fields", "content,references,status"]
COMMANDS = [
    *(["related", "--id", id_, *form] for id_ in IDS for form in ([], ["--json", *FIELDS], ["--html", "out"])),
    *(["related", "--id", id_, "--by", "sentence", "--json"] for id_ in IDS),
    *(["timeline", "--id", id_, *form] for id_ in IDS for form in (["--json", *FIELDS], ["--html", "out"])),
    ["related", "--text", DRAFT, "--find", "same-story", "--json", *FIELDS],
    ["related", "--text", DRAFT, "--where", "references=hidden-0", "--json"],
    ["related", "--text", DRAFT, "--bibtex"],
    ["related", "--all", "--fast", *FIELDS],
    *(["search", words, "--json", *FIELDS] for words in ("ferry", SECRET_WORD, SECRET_WORD[:-1], WALLED_WORD[:-1])),
    ["stories", "--json"],
    ["duplicates", "--json"],
]
# These are the owner's, or take no news index. The service and MCP have tests of their own below.
OTHER_COMMANDS = {"index", "info", "export", "delete", "links", "match", "check", "serve", "mcp"}
REQUESTS = {
    ("POST", "/related"): [{"id": id_, "fields": ["content", "references"]} for id_ in IDS]
    + [{"text": DRAFT}, {"text": DRAFT, "by": "sentence"}, {"id": "walled", "by": "sentence"}],
    ("POST", "/match"): [{"a": {"id": id_}, "b": DRAFT} for id_ in IDS],
    ("GET", "/related"): [{"id": id_, "format": form} for id_ in IDS for form in ("json", "html")],
    ("GET", "/search"): [{"q": "ferry", "fields": "references"}, {"q": "ferry", "where": "references=hidden-0"}],
    ("GET", "/timeline"): [{"id": id_, "fields": "references"} for id_ in IDS],
    ("GET", "/"): [
        {},
        {"words": "ferry"},
        {"words": SECRET_WORD[:-1]},
        *({"id": id_} for id_ in IDS),
        *({"words": "ferry", "field": name} for name in ("status", "references")),
    ],
    ("POST", "/"): [{"text": DRAFT, "title": "Fire"}],
    ("POST", "/linked-draft"): [{"text": DRAFT, "links": []}],
    ("GET", "/metrics"): [{}],
    ("GET", "/health"): [{}],
    ("GET", "/openapi.json"): [{}],
}
CALLS = [("search", {"words": "ferry"}), *((tool, {"id": id_}) for tool in ("related", "timeline") for id_ in IDS)]


@pytest.fixture(scope="module", params=[1, pytest.param(2, marks=pytest.mark.slow)])
def pair(request, tmp_path_factory):
    """Two folders that each hold an index called ``archive``, so that messages name the same path."""
    rows = archives(random.Random(request.param))
    return [indexed(each, tmp_path_factory.mktemp("pair") / "archive").parent for each in rows]


def assert_no_trace(pair, monkeypatch, ask):
    answers = []
    for folder in pair:
        monkeypatch.chdir(folder)
        answers.append(ask())
    assert answers[0] == answers[1]
    assert WALLED_WORD.lower() not in str(answers[0]).lower()
    return str(answers[0])


def test_each_command_is_listed():
    assert {each[0] for each in COMMANDS} | OTHER_COMMANDS == set(get_command(app).commands)


@pytest.mark.parametrize("arguments", COMMANDS, ids=lambda each: " ".join(each)[:50])
def test_commands(command, pair, monkeypatch, arguments):
    def ask():
        code, *texts = command(*arguments, "--index", "archive")
        assert code == ("hidden-0" in arguments) or "walled" in arguments
        if "out" in arguments and not code:
            texts.append(Path("out").read_text("utf-8"))
        return code, texts

    assert_no_trace(pair, monkeypatch, ask)


def test_the_archives_do_differ(command, pair):
    asked = ["related", "--text", DRAFT, "--unpublished", "--top-k", 50, *FIELDS, "--json"]
    without, with_hidden = (command(*asked, "--index", folder / "archive")[1] for folder in pair)
    assert (SECRET_WORD in without, SECRET_WORD in with_hidden, WALLED_WORD in without) == (False, True, True)


def routes_of(holder):
    for route in holder.routes:
        if inner := getattr(route, "original_router", None):
            yield from routes_of(inner)
        else:
            yield from ((method, route.path) for method in route.methods - {"HEAD"})


def test_routes(pair, monkeypatch):
    def ask():
        answers, client = [], TestClient(service := create_app(Answerer(SearcherSettings(index="archive"))))
        for method, path in routes_of(service):
            for given in REQUESTS[method, path]:
                form = "params" if method == "GET" else "data" if path == "/" else "json"
                answer = client.request(method, path, **{form: given})
                assert answer.status_code in ((404,) if given.get("id") == "hidden-0" else (200, 404)), answer.text
                # Timings and memory differ, and so does the token of a pasted draft.
                text = re.sub(r"(?m)^.*(_seconds|_created|process_).*\n|draft\W+(value=.)?[\w-]{22}", "", answer.text)
                answers.append((answer.status_code, text))
        return answers

    assert "haystack_fbc_documents 31" in assert_no_trace(pair, monkeypatch, ask)


def outcome(call):
    try:
        return call()
    except Exception as error:
        assert isinstance(error, FBCError) or isinstance(error.__cause__, FBCError)
        return str(error)


def test_tools(pair, monkeypatch):
    def ask():
        tools = {tool.name: tool for tool in ArchiveToolset("archive")}
        assert tools.keys() == dict(CALLS).keys()
        return [outcome(lambda: tools[name].invoke(**given)) for name, given in CALLS]  # noqa: B023

    assert "ferry-rescue" in assert_no_trace(pair, monkeypatch, ask)


@pytest.mark.slow
async def test_mcp(pair):
    answers = []
    for folder in pair:
        arguments = {"args": ["mcp", "--index", "archive"], "env": dict(os.environ), "cwd": folder}
        async with (
            stdio_client(StdioServerParameters(command=str(COMMAND), **arguments)) as streams,
            ClientSession(*streams) as session,
        ):
            await session.initialize()
            answers.append(json.dumps([(await session.call_tool(*call)).content[0].text for call in CALLS]))
    assert (answers[0], "ferry-rescue" in answers[0], WALLED_WORD in answers[0]) == (answers[1], True, False)


@pytest.mark.parametrize(
    "name", ["news", *(pytest.param(each, marks=pytest.mark.slow) for each in ("news-zh", "news-multilingual"))]
)
def test_pipelines(tmp_path, monkeypatch, name):
    rows = archives(random.Random(3))
    pair = [indexed(each, tmp_path / str(len(each)) / "archive", name).parent for each in rows]

    def ask():
        pipeline = load_pipeline(name, index="archive")
        queries = [{"query": DRAFT}, *({"query_id": id_} for id_ in IDS)]
        results = [outcome(lambda: pipeline.run(each)["ranker"]["documents"]) for each in queries]  # noqa: B023
        return [each if isinstance(each, str) else [found.to_dict() for found in each] for each in results]

    assert "ferry-rescue" in assert_no_trace(pair, monkeypatch, ask)


def test_a_kept_answer_goes_when_its_article_is_put_behind_the_paywall(pair, tmp_path):
    folder = shutil.copytree(pair[0] / "archive", tmp_path / "archive")
    client, asked = (
        TestClient(create_app(Answerer(SearcherSettings(index=str(folder))))),
        {"id": "ferry-fire", "fields": "content"},
    )
    assert "car deck" in client.get("/related", params=asked).text
    row = next(each for each in archives(random.Random(1))[0] if each["id"] == "ferry-rescue")
    indexed([row | {"visibility": "paid"}], folder)
    assert "car deck" not in client.get("/related", params=asked).text
