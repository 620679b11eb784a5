"""What the first release documented. Its calls and fixtures are frozen: if one fails, mend the code."""

import inspect
import json
import re
import shlex
import shutil
import sys
from contextlib import closing
from functools import reduce
from importlib import import_module
from pathlib import Path

import pytest
import typer
from haystack import Document, Pipeline
from haystack.document_stores.errors import DuplicateDocumentError
from haystack.errors import FilterError

import haystack_fbc
from haystack_fbc import (
    FaissStore,
    FBCError,
    FBCRanker,
    KeySentenceExtractor,
    LightEmbedder,
    QueryPreparer,
    RelatedRetriever,
    errors,
    load_pipeline,
)
from tests.helpers import ROOT, found, serving

pytestmark = pytest.mark.slow

RELEASE = ROOT / "tests" / "fixtures" / "release-1"
SURFACE = json.loads((RELEASE / "surface.json").read_text("utf-8"))
EVIDENCE = {"entities", "sentences", "days_apart", "copy_of", "is_copy_of_query", "cited_by", "signals", "baseline"}

COMMANDS = {
    "command": """
        index examples/articles.jsonl --index archive
        related --index archive --id ferry-fire
        related --index archive --text "A ferry caught fire off Skarne Island." --html related.html
        match examples/draft.md examples/draft.md
        info --index archive
        export --index archive --output articles.jsonl
        delete --index archive ferry-fire
    """,
    "newsroom": """
        index examples/articles.jsonl --index archive
        related --index archive --id ferry-fire --distinct --min-score 0.5
        index - --index archive < examples/changes.jsonl
        index examples/articles.jsonl --index archive --sync --dry-run
        index examples/articles.jsonl --index archive --sync
        index - --index archive < examples/changes.jsonl
        related --index archive --text "The ferry sails again." --standing-filter status=published \
            --standing-filter 'date<=now'
        related --index archive --all --top-k 5 --fields url,date --output links.jsonl
        related --index archive --all --top-k 5 --fields url,date --output links.jsonl --changed-since 2025-04-02T06:00
        related --index archive --all --shard 1/4 --output links-1.jsonl
    """,
    "authors": """
        index examples/library.bib --index library --preset citations
        related --index library --file examples/draft.md --exclude-cited
        related --index library --file examples/draft.md --top-k 3 --bibtex
        related --index library --file examples/draft.md --by paragraph --top-k 3
        related --index library --file examples/draft.md --by paragraph --top-k 3 --html draft.html
    """,
}


@pytest.fixture(autouse=True)
def new_folder(tmp_path, monkeypatch):
    shutil.copytree(RELEASE / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


def documents_in(name):
    return [Document.from_dict(json.loads(line)) for line in (RELEASE / name).read_text("utf-8").splitlines()]


def old_pipeline(name):
    return Pipeline.loads((RELEASE / f"{name}.yaml").read_text("utf-8"))


def spelt(parameter):
    """As ``surface.json`` has it. A star marks one that is given only by name."""
    default = parameter.default
    default = default.to_dict() if hasattr(default, "to_dict") else getattr(default, "value", default)
    name = "*" * (parameter.kind is parameter.KEYWORD_ONLY) + parameter.name
    return name if default is parameter.empty else f"{name}={default!r}"


@pytest.mark.parametrize("path", SURFACE["calls"])
def test_a_call_keeps_its_module_arguments_defaults_and_positions(path):
    module, names = path.split(":")
    name, *method = names.split(".")
    assert name in haystack_fbc.__all__
    assert getattr(haystack_fbc, name) is getattr(import_module(module), name)
    function = reduce(getattr, method, getattr(haystack_fbc, name))
    now = [spelt(each) for each in inspect.signature(function).parameters.values() if each.name != "self"]
    before = SURFACE["calls"][path]
    in_order = [each for each in before if not each.startswith("*")]
    assert now[: len(in_order)] == in_order
    assert {each.lstrip("*") for each in before} <= {each.lstrip("*") for each in now}
    assert all("=" in each for each in now if each not in before)


@pytest.mark.parametrize("module", SURFACE["commands"])
def test_a_command_keeps_its_options_and_their_defaults(module):
    commands = typer.main.get_command(import_module(module).app).commands
    for name, before in SURFACE["commands"][module].items():
        now = {option: each.default for each in commands[name].params for option in each.opts}
        assert {option: now.get(option, "gone") for option in before} == before
        assert [option for option in now if not option.startswith("-")] == [
            option for option in before if not option.startswith("-")
        ]
        assert all(each.opts[0] in before for each in commands[name].params if each.required)


def test_errors_keep_their_types(archive):
    store, malformed = FaissStore(archive), {"field": "meta.date", "operator": "in", "value": "2025"}
    assert FBCError is errors.FBCError
    calls = [
        (errors.InputError, lambda: FBCRanker(top_k=0)),
        (errors.InputError, lambda: load_pipeline("no-such-pipeline")),
        (errors.UnknownIdError, lambda: QueryPreparer(store).run(query_id="absent")),
        (errors.StoreError, lambda: QueryPreparer(FaissStore("absent")).run(query="A ferry.")),
        (errors.ModelError, lambda: KeySentenceExtractor(entities="absent").run([Document(content="A ferry.")])),
        (FilterError, lambda: store.filter_documents(malformed)),
        (FilterError, lambda: RelatedRetriever(store).run("A ferry.", filters=malformed)),
        (DuplicateDocumentError, lambda: FaissStore().write_documents([Document(id="a"), Document(id="a")])),
    ]
    with closing(store):
        for error, call in calls:
            with pytest.raises(error):
                call()
    for error in (errors.InputError, errors.ModelError, errors.StoreError):
        assert issubclass(error, FBCError)
    assert issubclass(errors.UnknownIdError, errors.InputError)
    assert issubclass(errors.UnavailableError, errors.StoreError)


@pytest.mark.parametrize("page", ["python", "engineers"])
def test_the_python_examples_print_what_their_comments_say(page, capsys):
    code = (RELEASE / f"{page}-examples.txt").read_text("utf-8")
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)", code, re.MULTILINE) != []


@pytest.mark.parametrize("preset", ["news", "citations", "news-zh"])
def test_the_old_yaml_runs_through_plain_haystack(preset):
    if preset == "news-zh":
        texts = ["北方燕鸥号渡轮在港口外起火。", "北方燕鸥号渡轮起火，乘客获救。", "市议会批准新的电车线路。"]
    else:
        texts = ["The Northern Tern caught fire.", "Crews fought the fire on the Northern Tern.", "A loaf won."]
    query, *others = documents = [Document(id=id_, content=text) for id_, text in zip("abc", texts, strict=True)]
    with closing(old_pipeline(f"{preset}-indexing")) as indexing:
        assert indexing.run({"documents": documents}) == {"writer": {"documents_written": 3}}
    with closing(old_pipeline(preset)) as search:
        answers = [search.run({"query_id": "a"}), search.run({"preparer": {"query": query}})]
    answers.append(old_pipeline(f"{preset}-match").run({"query": query, "documents": others}))
    for answer in answers:
        assert [each.id for each in answer["ranker"]["documents"]] == ["b", "c"]
        assert answer["ranker"]["documents"][0].meta["fbc_evidence"].keys() >= EVIDENCE


def test_the_old_yaml_runs_behind_a_stock_retriever():
    pipeline, articles = old_pipeline("news-bm25"), documents_in("examples/articles.jsonl")
    store = pipeline.get_component("retriever").document_store
    store.write_documents(articles)
    try:
        answer = pipeline.run({"shortener": {"query": articles[0]}, "ranker": {"query": articles[0], "top_k": 5}})
    finally:
        # Stores of one name share their documents.
        store.delete_documents([each.id for each in articles])
    assert answer["ranker"]["documents"][0].id == "ferry-rescue"


@pytest.mark.parametrize("name", ["news", RELEASE / "news.yaml"], ids=["shipped", "old"])
@pytest.mark.parametrize("fast", [False, True])
def test_a_loaded_pipeline_takes_its_flat_inputs(archive, name, fast):
    march = {"field": "meta.date", "operator": ">=", "value": "2025-03"}
    inputs = {"top_k": 2, "filters": march, "score_threshold": 0.1, "distinct": True, "exclude_cited": True}
    with closing(load_pipeline(name, index=archive, fast=fast)) as pipeline:
        results = pipeline.run({"query_id": "ferry-fire"} | inputs)["ranker"]["documents"]
    assert {each.id for each in results} == {"ferry-rescue", "ferry-inquiry"}
    assert all(each.meta["fbc_evidence"].keys() >= EVIDENCE for each in results)


def test_a_digest_that_the_release_put_in_meta_is_still_used():
    documents = documents_in("digested.jsonl")
    for document in documents:
        assert "Harrow Weir" in document.meta["fbc"]["entities"]
        # A digest that was made again would have every name.
        document.meta["fbc"]["entities"] = "Calder Water"
    (best,) = FBCRanker().run(documents[0], documents)["documents"]
    assert best.meta["fbc_evidence"]["entities"] == ["Calder Water"]
    for component in (KeySentenceExtractor(entities="rules"), LightEmbedder()):
        for given, result in zip(documents, component.run(documents)["documents"], strict=True):
            assert result.meta["fbc"].items() >= given.meta["fbc"].items()


@pytest.mark.parametrize("page", COMMANDS)
def test_the_commands_succeed(page, command, monkeypatch):
    for line in COMMANDS[page].strip().splitlines():
        arguments, _, piped = line.partition(" < ")
        with Path(piped or "examples/draft.md").open() as stream:
            monkeypatch.setattr(sys, "stdin", stream)
            code, _, messages = command(*shlex.split(arguments))
        assert code == 0, f"{line}\n{messages}"
        assert all(Path(name).stat().st_size for name in re.findall(r"--(?:html|output) (\S+)", line))


def test_the_commands_json_keeps_its_keys(command, archive):
    def printed(*arguments):
        code, output, messages = command(*arguments, "--json")
        assert code == 0, messages
        return json.loads(output.splitlines()[0])

    narrowing = ("--after", "2025-03", "--before", "2025", "--where", "desk=", "--fast", "--top-k", 2)
    answer = printed("related", "--index", archive, "--id", "ferry-fire", "--fields", "date,content", *narrowing)
    assert (answer["query"], set(found(answer))) == ("ferry-fire", {"ferry-rescue", "ferry-inquiry"})
    assert answer["related"][0].keys() >= {"id", "title", "score", "evidence", "date", "content"}
    assert answer["related"][0]["evidence"].keys() >= EVIDENCE
    passage = printed("related", "--index", archive, "--file", "examples/draft.md", "--by", "paragraph", "--fast")
    assert passage.keys() >= {"query", "place", "text", "cites", "related"}
    assert passage["related"][0].keys() >= {"key", "cited"}
    assert printed("match", "examples/draft.md", "examples/draft.md").keys() >= {"score", "evidence"}
    facts = printed("info", "--index", archive)
    assert facts.keys() >= {"documents", "model", "language", "entities", "vector_width", "bytes", "format"}


def test_the_routes_answer(archive, tmp_path):
    with serving(archive, tmp_path / "log") as client:
        answer = client.post("/related", json={"id": "ferry-fire", "top_k": 3, "fields": ["date"]}).json()
        assert (answer["query"], len(answer["related"]), found(answer)[0]) == ("ferry-fire", 3, "ferry-rescue")
        assert answer["related"][0].keys() >= {"id", "title", "score", "evidence", "date"}
        request = {"text": "The ferry burned.", "date": "2025-03-04", "after": "2025"}
        assert found(client.post("/related", json=request).json())[0].startswith("ferry")
        only = {"field": "id", "operator": "==", "value": "ferry-rescue"}
        request |= {"title": "Fire", "references": ["cup-final"], "before": "2025", "min_score": 0, "filters": only}
        request |= {"distinct": True, "exclude_cited": True}
        assert found(client.post("/related", json=request).json()) == ["ferry-rescue"]
        matched = client.post("/match", json={"a": {"id": "ferry-fire"}, "b": "The Northern Tern burned."}).json()
        assert 0 <= matched["score"] <= 1
        assert matched["evidence"].keys() >= EVIDENCE
        assert client.get("/health").json() == {"status": "ok"}
        assert client.get("/openapi.json").json()["paths"].keys() >= {"/related", "/match", "/health"}
        assert "ferry-rescue" in client.get("/", params={"id": "ferry-fire"}).text
        for request, status in (({"id": "absent"}, 404), ({"id": "ferry-fire", "top_k": 101}, 422)):
            refusal = client.post("/related", json=request)
            assert (refusal.status_code, type(refusal.json()["detail"])) == (status, str)
