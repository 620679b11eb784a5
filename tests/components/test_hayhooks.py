"""The shipped YAML files, on a stock Hayhooks."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from hayhooks.server.utils.yaml_utils import get_inputs_outputs_from_yaml

from haystack_fbc import load_pipeline
from tests.helpers import ROOT, free_port, running

DEPLOYABLE = [
    file for file in sorted((ROOT / "pipelines").glob("*.yaml")) if file.stem not in ("news-bm25", "news-hybrid")
]


@pytest.fixture(scope="module")
def client(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hayhooks")
    (folder / "deployed").mkdir()
    for name in ("news.yaml", "news-match.yaml", "news-indexing.yaml"):
        shutil.copy(ROOT / "pipelines" / name, folder / "deployed")
    shutil.copytree(archive, folder / "archive")
    port, environment = free_port(), os.environ | {"HAYSTACK_DESERIALIZATION_ALLOWLIST": "haystack_fbc"}
    arguments = [Path(sys.executable).with_name("hayhooks"), "run", "--pipelines-dir", "deployed", "--port", port]
    arguments += ["--host", "127.0.0.1"]
    with running(arguments, port, folder / "log", probe="/status", cwd=folder, env=environment) as client:
        yield client


def ranked(client, name="news", **request):
    answer = client.post(f"/{name}/run", json=request)
    assert answer.status_code == 200, answer.text
    return answer.json()["result"]["ranker"]["documents"]


def ids(client, name="news", **request):
    return [each["id"] for each in ranked(client, name, **request)]


def test_a_query_is_a_text_a_document_or_an_id(client, articles):
    query = articles["cup-final"]
    assert ids(client, query=query.content)[0] == "cup-final"
    by_id = ranked(client, query_id=query.id)
    assert by_id[0]["id"] == "cup-parade"
    assert ranked(client, query=query.to_dict()) == ranked(client, query=query.to_dict(flatten=False)) == by_id


def test_the_options_are_honoured(client):
    assert len(ids(client, query_id="ferry-fire", top_k=17)) == 17
    trams = {"field": "meta.story", "operator": "==", "value": "tram"}
    assert {each["meta"]["story"] for each in ranked(client, query_id="ferry-fire", filters=trams)} == {"tram"}
    (best, *_) = likely = ranked(client, query_id="ferry-fire", find="same-story", score_threshold=0.5)
    assert "when" in best["meta"]["fbc_evidence"]
    assert len(likely) < 10
    for wrong in ({"top_k": 0}, {"find": "same"}):
        assert client.post("/news/run", json={"query_id": "ferry-fire"} | wrong).status_code == 422


def test_given_documents_are_matched(client, articles):
    others = [articles[id_].to_dict() for id_ in ("tram-vote", "cup-parade")]
    assert ids(client, "news-match", query=articles["cup-final"].content, documents=others, top_k=1) == ["cup-parade"]


def test_documents_are_indexed_with_their_flattened_fields(client):
    text = "The Orlen Weir burst on Monday and flooded forty homes."
    documents = [{"id": "weir", "content": text}, {"id": "draft", "content": text, "status": "draft"}]
    answer = client.post("/news-indexing/run", json={"documents": documents})
    assert answer.json()["result"] == {"writer": {"documents_written": 2}}
    found = ids(client, query=text)
    assert found[0] == "weir"
    assert "draft" not in found


@pytest.mark.parametrize("file", DEPLOYABLE, ids=lambda file: file.stem)
def test_each_declared_input_reaches_every_component_that_takes_it(file):
    sockets = load_pipeline(file).inputs()
    for name, declared in get_inputs_outputs_from_yaml(file.read_text("utf-8"))["inputs"].items():
        takers = {f"{part}.{name}" for part, inputs in sockets.items() if name in inputs}
        assert declared.path == f"request.{name}"
        assert set(declared.targets[1:]) == takers
