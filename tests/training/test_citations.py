"""A citation checkpoint, from mining to the command, on an invented library."""

import json
import random
import re
from dataclasses import replace

import pytest
from haystack import Document

from haystack_fbc import FaissStore, FBCRanker, RelatedRetriever, load_pipeline
from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.ranking.finds import SAME_EVENT, TO_CITE
from haystack_fbc_training.data import labels, mining, preparing
from haystack_fbc_training.data.sources import read_data
from haystack_fbc_training.fitting.job import fit_into
from haystack_fbc_training.fitting.start import starting_point
from haystack_fbc_training.recipe import load_recipe

pytestmark = pytest.mark.slow

FIELDS, PAPERS = 6, 16
TORCH = Runtime(backend="torch")


def word(*seed):
    return "".join(random.Random(str(seed)).choices("bcdfghklmnprtvz", k=7))


def paper(field, number):
    """Each cites its predecessor, and its field's classic, with which it shares no word."""
    words = random.Random(f"{field} {number}").sample([word(field, at) for at in range(30)], 14)
    return {
        "id": f"p{field}-{number}",
        "title": " ".join(words[:4]),
        "content": " ".join(words[4:]) + ".",
        "date": str(2001 + number),
        "references": [f"classic{field}", *([f"p{field}-{number - 1}"] if number else [])],
    }


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    rows = [paper(field, number) for field in range(FIELDS) for number in range(PAPERS)]
    rows += [
        {"id": f"classic{at}", "title": word("classic", at), "content": "", "date": "1990"} for at in range(FIELDS)
    ]
    file = tmp_path_factory.mktemp("library") / "library.jsonl"
    file.write_text("\n".join(map(json.dumps, rows)))
    return file


@pytest.fixture(scope="module")
def model(library, make_backbone):
    # An encoder that knew none of the words would give every paper one vector, and rounding would order them.
    backbone = make_backbone("bert", set(re.findall("[a-z]+", library.read_text())))
    tiny = {"backbone": backbone, "tower": {"encoder": None, "revision": None}, "light": None, "fbc": None}
    recipe = load_recipe("citations", [tiny])
    documents = preparing.read_collection([library])
    found = labels.find_labels(documents, None, {}, None, TO_CITE)
    start = starting_point(recipe)
    mined = mining.mine(documents, found, recipe.digest, start, TORCH, "library")
    mined.save(library.parent / "mined")
    fit_into(library.parent / "model", recipe, read_data([library.parent / "mined"], [], None), runtime=TORCH)
    return library.parent / "model"


@pytest.fixture(scope="module")
def store(library, model, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
        store = FaissStore()
        documents = [Document.from_dict(json.loads(line)) for line in library.read_text().splitlines()]
        load_pipeline("news-indexing", index=store, model=model, entities="rules").run({"documents": documents})
    return store


@pytest.fixture(scope="module")
def suggest(store, model):
    pipeline = load_pipeline("news", index=store, model=model)
    return lambda query, **options: pipeline.run({"query": query, **options})["ranker"]["documents"]


def draft(**meta):
    row = paper(2, 99)
    return Document(id="draft", content=row["content"], meta={"title": row["title"]} | meta)


def scores(documents):
    return {each.id: each.score for each in documents}


def test_a_classic_that_shares_no_word_is_found_through_the_nearest_papers(suggest, store, model):
    for field, is_found in (("references", True), ("absent", False)):
        retriever = RelatedRetriever(store, model=model, top_k=PAPERS + 1, meta_fields={"references": field})
        assert ("classic2" in scores(retriever.run(query=draft())["documents"])) == is_found
    best = {each.id: each.meta["fbc_evidence"] for each in suggest(draft(date=str(2001 + PAPERS)), top_k=2)}
    assert list(best) == [f"p2-{PAPERS - 2}", "classic2"], "Both are cited by the nearest papers."
    assert {id_[:2] for id_ in best["classic2"]["cited_by"]} == {"p2"}


def test_no_paper_is_later_than_the_query(suggest, store, model):
    query = draft(date="2005-06-01")
    for found in (
        suggest(query, top_k=50),
        FBCRanker(model, top_k=200).run(query=query, documents=store.filter_documents())["documents"],
    ):
        assert max(each.meta["date"] for each in found) == "2005"


def test_the_querys_own_references_count_for_nothing_and_can_be_left_out(suggest):
    cited = ["classic2", "classic4", "p2-3"]
    plain = scores(suggest(draft()))
    assert scores(suggest(draft(references=cited))) == plain
    rest = scores(suggest(draft(references=cited), exclude_cited=True))
    assert len(rest) == 10
    assert rest.keys().isdisjoint(cited)
    assert rest.items() >= {id_: score for id_, score in plain.items() if id_ not in cited}.items()


def test_a_preprint_of_the_query_does_not_vote(store, model):
    ranker, papers = FBCRanker(model, top_k=200), store.filter_documents()
    preprint = replace(draft(), id="preprint")
    silent, citing = (
        scores(ranker.run(query=draft(), documents=[*papers, each])["documents"])
        for each in (preprint, replace(draft(references=["classic4"]), id="preprint"))
    )
    assert citing == silent


def test_a_whole_paper_gets_weights_of_its_own_and_a_passage_keeps_the_others(library, model, store, tmp_path):
    recipe = load_recipe("weights", [{"start_from": str(model), "whole_papers": True}])
    fit_into(tmp_path / "whole", recipe, read_data([library.parent / "mined"]), runtime=TORCH)
    earlier, later = (load_checkpoint(str(folder)).config.scorers for folder in (model, tmp_path / "whole"))
    assert later["to-cite"] == earlier["to-cite"]

    def ranked(folder, query):
        return load_pipeline("news", index=store, model=folder).run({"query": query})["ranker"]["documents"]

    best = ranked(tmp_path / "whole", draft(date=str(2001 + PAPERS)))[0]
    assert best.id == f"p2-{PAPERS - 1}", "Each paper cites its predecessor, which none has cited yet."
    assert best.meta["fbc_evidence"]["signals"]["too_new_for_votes"] > 0
    passage = draft().content
    assert scores(ranked(tmp_path / "whole", passage)) == scores(ranked(model, passage))
    bare = [replace(each, embedding=None) for each in store.filter_documents()]
    new, old = (FBCRanker(folder).run(query=draft(), documents=bare) for folder in (tmp_path / "whole", model))
    assert scores(new["documents"]) == scores(old["documents"])


@pytest.mark.parametrize(("start", "message"), [({"start_from": "news"}, "for papers"), ({}, "needs start_from")])
def test_weights_for_whole_papers_need_a_checkpoint_for_papers(start, message):
    with pytest.raises(InputError, match=message):
        starting_point(load_recipe("weights" if start else "citations", [start | {"whole_papers": True}]))


def test_related_ids_point_one_way_for_a_citation_recipe(tmp_path):
    file = tmp_path / "papers.jsonl"
    file.write_text('{"id": "old", "content": "Old."}\n{"id": "new", "content": "New.", "related": ["old"]}')
    documents = preparing.read_collection([file])
    assert labels.find_labels(documents, None, {}, None, TO_CITE).related == {1: [0]}
    assert labels.find_labels(documents, None, {}, None, SAME_EVENT).related == {0: [1], 1: [0]}
