"""What a release stored. Never make these fixtures again: add new ones for a new format."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from haystack import Document

from haystack_fbc import FaissStore, FBCRanker, KeySentenceExtractor, LightEmbedder
from tests.helpers import found, related, stored, write_rows
from tests.project.stored_indexes import FIXTURES, ROWS, on_engine


@pytest.fixture(params=[*(f"index-{at}" for at in range(1, 7)), *(f"engine-index-{at}.json" for at in range(2, 7))])
def index(request, tmp_path):
    if request.param.startswith("engine"):
        yield from on_engine(request.param)
    else:
        yield shutil.copytree(FIXTURES / request.param, tmp_path / "index")


def test_an_index_of_each_format_is_whole_and_answers(command, index):
    assert stored(command, index) == ROWS
    (answer,) = related(command, index, "--id", "ferry-fire")
    assert set(found(answer)[:3]) == {"ferry-rescue", "ferry-inquiry", "ferry-returns"}
    assert "meaning" in answer["related"][0]["evidence"]["signals"]
    assert found(related(command, index, "--text", "A tram line to Eastgate")[0])[0] == "tram-vote"
    for find in ("similar", "same-issue"):
        assert found(related(command, index, "--id", "ferry-fire", "--find", find)[0])[0].startswith("ferry-")


def test_it_takes_new_documents_and_remembers_its_deletions(command, index, tmp_path):
    older = {"id": "ferry-fares", "content": "Fares rise.", "updated": "2025-01-01T00:00:00Z"}
    rows = write_rows(tmp_path / "new.jsonl", older, {"id": "new", "content": "The tram is late."})
    assert command("index", rows, "--index", index)[0] == 0
    assert stored(command, index).keys() == {*ROWS, "new"}


def test_an_index_of_each_format_is_searched_before_and_after_its_upgrade(command, index):
    def searched():
        answer = json.loads(command("search", "--index", index, "--json", '"engine room" ferry')[1])
        return {each["id"] for each in answer["results"]}

    wanted = {id_ for id_, row in ROWS.items() if "engine room" in f"{row['title']} {row['content']}".lower()}
    assert searched() == wanted
    assert command("index", "--upgrade", "--index", index)[0] == 0
    assert searched() == wanted


@pytest.mark.parametrize(
    "index", [name.format(at) for name in ("index-{}", "engine-index-{}.json") for at in (3, 4, 5, 6)], indirect=True
)
def test_an_index_keeps_its_pins_and_blocks(command, index):
    listed = found(related(command, index, "--id", "ferry-rescue")[0])
    assert (listed[0], "ferry-fire" in listed) == ("tram-vote", False)


def test_an_index_of_any_format_takes_a_pin(command, index):
    assert command("links", "--index", index, "--id", "ferry-fire", "--pin", "tram-vote")[0] == 0
    assert found(related(command, index, "--id", "ferry-fire")[0])[0] == "tram-vote"
    assert stored(command, index) == ROWS


@pytest.mark.slow
def test_a_library_of_the_release_keeps_the_tower_that_made_its_vectors(command, tmp_path):
    """The release's citations preset had the same tower as its news preset."""
    index = shutil.copytree(FIXTURES / "index-1", tmp_path / "index")
    with closing(sqlite3.connect(index / "index.sqlite")) as connection, connection:
        assert connection.execute("UPDATE properties SET value = 'citations' WHERE name = 'model'").rowcount == 1
    twin = ROWS["tram-vote"] | {"id": "twin"}
    assert command("index", write_rows(tmp_path / "new.jsonl", twin), "--index", index, "--preset", "citations")[0] == 0
    vectors = {each.id: each.embedding for each in FaissStore(index).filter_documents()}
    assert np.dot(vectors["twin"], vectors["tram-vote"]) > 0.995
    (answer,) = related(command, index, "--text", "A tram line to Eastgate")
    assert set(found(answer)[:2]) == {"twin", "tram-vote"}
    assert "meaning" in answer["related"][0]["evidence"]["signals"]
    assert command("index", "--rebuild", "--index", index)[0] == 0
    rebuilt = {each.id: each.embedding for each in FaissStore(index).filter_documents()}
    assert np.dot(vectors["tram-vote"], rebuilt["tram-vote"]) < 0.98


def test_stories_of_format_1_keep_their_ids(command, tmp_path):
    index = shutil.copytree(FIXTURES / "index-2", tmp_path / "index")
    shutil.copy(FIXTURES / "stories-1.json", index / "stories.json")
    rows = map(json.loads, command("stories", "--index", index, "--json")[1].splitlines())
    stories = {id_: row["story"] for row in rows for id_ in row["documents"]}
    assert (stories["ferry-fire"], stories["ferry-rescue"], stories["tram-vote"]) == ("ferry", "ferry", "tram")


def test_a_checkpoint_of_format_1_gives_its_vectors_and_scores():
    model = FIXTURES / "checkpoint-1"
    digested = KeySentenceExtractor(entities="rules").run(list(map(Document.from_dict, ROWS.values())))
    documents = LightEmbedder(model, backend="torch").run(**digested)["documents"]
    assert documents[0].embedding[:4] == pytest.approx([0.0453, 0.0287, -0.0139, 0.0202], abs=2e-4)
    ranked = FBCRanker(model, backend="torch", scale_score=False, top_k=3).run(documents[0], documents)["documents"]
    expected = {"ferry-inquiry": 8.491, "ferry-returns": 6.094, "ferry-rescue": 5.899}
    assert {each.id: each.score for each in ranked} == pytest.approx(expected, abs=5e-3)


def test_a_checkpoint_of_format_3_scores_each_find_with_its_own_weights(articles):
    ranker = FBCRanker(FIXTURES / "checkpoint-3", backend="torch", scale_score=False, top_k=2)
    found = [
        {each.id: each.score for each in ranker.run(articles["ferry-fire"], documents, find=find)["documents"]}
        for find in ("same-subject", "same-event")
        for documents in (list(articles.values()), list(map(Document.from_dict, ROWS.values())))
    ]
    expected = [
        {"ferry-inquiry": 2.881, "ferry-rescue": 1.826},
        {"ferry-returns": 1.134, "ferry-inquiry": -1.093},
        {"ferry-inquiry": 6.06, "ferry-rescue": 5.461},
        {"ferry-returns": 5.797, "ferry-rescue": 5.047},
    ]
    assert found == [pytest.approx(each, abs=5e-3) for each in expected]


def test_a_checkpoint_of_format_4_aligns_token_states_and_reads_its_close_calls(articles):
    model = FIXTURES / "checkpoint-4"
    documents = LightEmbedder(model, backend="torch").run(list(articles.values()))["documents"]
    ranked = FBCRanker(model, backend="torch", scale_score=False, top_k=5).run(documents[0], documents)["documents"]
    assert [each.score for each in ranked] == pytest.approx([5.137, 4.537, -2.515, -3.954, -8.418], abs=5e-3)
    signals = [each.meta["fbc_evidence"]["signals"] for each in ranked]
    assert signals[-1]["light"] == pytest.approx(0.136, abs=5e-3)
    assert ["fbc" in each for each in signals] == [True, True, True, True, False]


def test_a_checkpoint_of_format_2_runs_its_two_layers_on_its_two_candidates():
    ranker = FBCRanker(FIXTURES / "checkpoint-2", backend="torch", scale_score=False, top_k=3)
    digested = KeySentenceExtractor(entities="rules").run(list(map(Document.from_dict, ROWS.values())))
    documents = LightEmbedder(FIXTURES / "checkpoint-2", backend="torch").run(**digested)["documents"]
    ranked = ranker.run(documents[0], documents)["documents"]
    expected = {"ferry-inquiry": 8.666, "ferry-returns": 6.195, "ferry-rescue": 5.129}
    assert {each.id: each.score for each in ranked} == pytest.approx(expected, abs=5e-3)
    assert ["fbc" in each.meta["fbc_evidence"]["signals"] for each in ranked] == [True, True, False]
