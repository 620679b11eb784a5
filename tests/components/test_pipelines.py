import copy
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from haystack import Document, Pipeline
from haystack.core.errors import DeserializationError
from haystack.document_stores.in_memory import InMemoryDocumentStore

from haystack_fbc import FaissStore, FBCError, FBCRanker, QueryPreparer, RelatedRetriever, load_pipeline
from haystack_fbc.presets import PRESETS, SHIPPED_CHECKPOINTS
from tests.helpers import ROOT

PIPELINES = ROOT / "pipelines"


def ids(result):
    return [document.id for document in result["ranker"]["documents"]]


def indexed(documents, **options):
    store = FaissStore()
    load_pipeline("news-indexing", index=store, entities="rules", **options).run({"documents": documents})
    return store


@pytest.mark.parametrize("preset", PRESETS)
def test_every_shipped_file_runs_through_plain_haystack_in_a_fresh_process(tmp_path, examples_file, preset):
    """Those for the search engines run in tests/stores/engines."""
    script = """
import json, sys
from pathlib import Path
from haystack import Document, Pipeline
from haystack_fbc import FBCRanker

files = {end: Path(f"{sys.argv[1]}{end}.yaml") for end in ("", "-indexing", "-match", "-bm25")}
pipelines = {end: Pipeline.loads(file.read_text()) for end, file in files.items() if file.exists()}
query, *others = [Document.from_dict(json.loads(line)) for line in open(sys.argv[2])][4:8][::-1]
others += [Document(content="The cup final ended in a draw.", meta={"story": "cup"})]
query.meta.pop("date")
pipelines.pop("-indexing").run({"documents": others})
if "-bm25" in pipelines:
    pipelines["-bm25"].get_component("retriever").document_store.write_documents(others)
for end, pipeline in pipelines.items():
    result = pipeline.run({"query": query} | ({"documents": others} if end == "-match" else {}))
    print(result["ranker"]["documents"][0].meta["story"])
"""
    arguments = [sys.executable, "-c", script, PIPELINES / preset, examples_file]
    output = subprocess.run(arguments, capture_output=True, text=True, cwd=tmp_path)
    assert output.stdout.split() == ["tram"] * (3 if preset == "news" else 2), output.stderr


@pytest.mark.parametrize("name", [path.stem for path in PIPELINES.glob("*.yaml")])
def test_dump_load_dump_is_stable(name):
    pipeline = load_pipeline(name)
    definition = pipeline.to_dict()
    before = copy.deepcopy(definition)
    assert Pipeline.from_dict(definition).dumps() == Pipeline.loads(pipeline.dumps()).dumps() == pipeline.dumps()
    assert definition == before


def test_path_and_device_arguments_survive_yaml():
    pipeline = Pipeline()
    pipeline.add_component("ranker", FBCRanker(model=Path("my/model"), device="cpu", top_k=3))
    loaded = Pipeline.loads(pipeline.dumps()).get_component("ranker")
    assert (type(loaded), loaded.model, loaded.device, loaded.top_k) == (FBCRanker, "my/model", "cpu", 3)


def test_a_misspelt_key_is_named(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        (PIPELINES / "news.yaml").read_text().replace("shortlist: 15\n", "shortlst: 9\n")
    )
    with pytest.raises(DeserializationError, match="unexpected keyword argument 'shortlst'"):
        load_pipeline(tmp_path / "mine.yaml")


def test_a_stored_id_and_its_document_give_one_answer(archive, articles):
    pipeline = load_pipeline("news", index=archive)
    by_id = pipeline.run({"query_id": "flood-dam"})
    assert set(ids(by_id)[:2]) == {"flood-bridge", "flood-cleanup"}
    assert pipeline.run({"query": articles["flood-dam"]}) == by_id


def test_one_top_k_serves_the_whole_pipeline(archive):
    pipeline = load_pipeline("news", index=archive)
    two, ten, many = (ids(pipeline.run({"query_id": "tram-vote", "top_k": top_k})) for top_k in (2, 10, 15))
    assert (two, len(ten), len(many)) == (ten[:2], 10, 15)


def test_fast_ends_at_the_light_ranker(archive):
    found = load_pipeline("news", index=archive, fast=True).run({"query_id": "tram-vote", "top_k": 2})
    signals = found["ranker"]["documents"][0].meta["fbc_evidence"]["signals"]
    assert "fbc" not in signals
    asked = {"query_id": "tram-vote", "top_k": 2, "find": "same-story"}
    story = load_pipeline("news", index=archive, fast=True).run(asked | {"top_k": 10})["ranker"]["documents"]
    names = {name for each in story for name in each.meta["fbc_evidence"]["signals"]}
    assert "light_story" in names
    assert "fbc_story" not in names
    assert set(ids(found)) == {"tram-shops", "tram-explained"}


def test_four_articles_in_two_pairs(articles):
    partners = {"cup-final": "cup-parade", "school-hack": "school-data"}
    partners |= {second: first for first, second in partners.items()}
    pipeline = load_pipeline("news", index=indexed([articles[id_] for id_ in partners]))
    for id_, partner in partners.items():
        found = ids(pipeline.run({"query_id": id_}))
        assert (found[0], sorted(found)) == (partner, sorted(partners.keys() - {id_}))


def test_the_drop_in_pipeline_takes_any_store(articles):
    store = InMemoryDocumentStore()
    store.write_documents([each for each in articles.values() if each.id != "nurses-picket"])
    found = load_pipeline("news-bm25", index=store).run({"query": articles["nurses-picket"].content})
    assert set(ids(found)[:2]) == {"nurses-strike", "nurses-deal"}


def test_the_retriever_finds_by_meaning_and_by_a_late_word(articles):
    late = Document(id="late", content=f"{articles['tram-vote'].content * 20} Zyxwold objected.")
    retriever = RelatedRetriever(indexed([*articles.values(), late]), top_k=1)
    assert retriever.run(query="Zyxwold")["documents"][0].id == "late"
    assert retriever.run(query="cybercriminals extortion malware")["documents"][0].meta["story"] == "hack"


def test_a_runs_filters_narrow_the_standing_ones(archive):
    standing = {"field": "meta.story", "operator": "in", "value": ["tram", "cup"]}
    retriever = RelatedRetriever(FaissStore(archive), filters=standing)
    found = retriever.run(query="Velden", filters={"field": "meta.date", "operator": ">", "value": "2025-03-05"})
    assert {each.id for each in found["documents"]} == {"tram-explained", "cup-final", "cup-parade"}


def test_terms_alone_find_a_chinese_name_inside_a_sentence():
    store = FaissStore()
    texts = {"partner": "监管部门昨天处罚了星河通讯的两名高管。", "other": "今年的苹果收成很好。"}
    store.write_documents([Document(id=id_, content=text) for id_, text in texts.items()])
    assert [each.id for each in RelatedRetriever(store).run(query="据悉星河通讯即将上市")["documents"]] == ["partner"]


def test_an_index_keeps_its_tower_when_the_checkpoint_changes(tmp_path, articles):
    model = shutil.copytree(SHIPPED_CHECKPOINTS / "news", tmp_path / "model")
    store = indexed([articles["cup-final"]], model=model)
    config = json.loads((model / "checkpoint.json").read_text())
    config["tower"]["max_tokens"] = 32
    (model / "checkpoint.json").write_text(json.dumps(config))
    query = QueryPreparer(store, model=model).run(query=articles["cup-final"])["query"]
    assert query.embedding == store.filter_documents()[0].embedding
    embedder = load_pipeline("news-indexing", index=store).get_component("embedder")
    with pytest.raises(FBCError, match="--rebuild"):
        embedder.run([articles["cup-parade"]])


def test_an_unknown_id_and_a_missing_index_are_named(archive, tmp_path):
    with pytest.raises(FBCError, match="'nope'"):
        QueryPreparer(FaissStore(archive)).run(query_id="nope")
    with pytest.raises(FBCError, match="does not exist"):
        QueryPreparer(FaissStore(tmp_path / "typo")).run(query="text")


def test_a_store_of_the_wrong_kind_is_named(archive):
    with pytest.raises(FBCError, match=r"must be a FaissStore, .* not InMemoryDocumentStore"):
        load_pipeline("news", index=InMemoryDocumentStore())
    with pytest.raises(FBCError, match="needs InMemoryDocumentStore as its index, not FaissStore"):
        load_pipeline("news-bm25", index=archive)
