import json
import re
import shutil
from collections import defaultdict

import pytest

from haystack_fbc import FBCError
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.ranking.finds import SAME_EVENT
from haystack_fbc_training.data.lists import ListMaker
from haystack_fbc_training.data.mined import load_mined
from haystack_fbc_training.data.preparing import with_features
from tests.helpers import write_rows


@pytest.fixture
def rows(examples_file):
    return [json.loads(line) for line in examples_file.read_text().splitlines()]


@pytest.fixture
def write(tmp_path):
    def write(rows, name="rows.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return tmp_path / name

    return write


def unlabelled(rows):
    return [{name: value for name, value in row.items() if name != "story"} for row in rows]


def partners(mined):
    return {mined.records[query.position].id: {mined.records[at].id for at in query.related} for query in mined.queries}


def test_no_story_lies_in_two_splits_and_training_sees_no_other(mine, examples_file, articles):
    mined = mine(examples_file)
    stories = [articles[record.id].meta["story"] for record in mined.records]
    splits = defaultdict(set)
    for query in mined.queries:
        splits[query.split].add(stories[query.position])
    assert sum(map(len, splits.values())) == len(set().union(*splits.values()))
    assert splits.keys() == {"train", "dev", "test"}
    seen = {stories[at] for query in mined.of("train") for at in query.candidates}
    assert seen == set(stories) - splits["dev"] - splits["test"]


def test_every_way_to_give_the_labels_gives_the_same_partners(mine, examples_file, rows, write, tmp_path):
    expected = partners(mine(examples_file))
    assert expected["ferry-fire"] == {"ferry-rescue", "ferry-inquiry"}
    plain = write(unlabelled(rows), "plain.jsonl")
    # Editors link only to what is already published.
    links = {id_: sorted(other for other in others if other < id_) for id_, others in expected.items()}
    linked = write([row | {"See also": links.get(row["id"])} for row in unlabelled(rows)])
    assert partners(mine(linked, related="See also")) == expected
    (table := tmp_path / "labels.csv").write_text("ID,Related\n" + "".join(f'{k},"{v}"\n' for k, v in links.items()))
    assert partners(mine(plain, table)) == expected
    events = write([{"id": row["id"], "event_id": row["story"]} for row in rows], "events.jsonl")
    assert partners(mine(plain, events)) == expected


def test_no_partner_or_copy_of_one_becomes_a_negative(mine, rows, write):
    story = [row["id"] for row in rows[:6]]
    labelled = [row | {"story": "big" if row["id"] in story else row["story"], "split": "train"} for row in rows]
    copy = {"id": "wire", "title": "Rescue at sea", "content": rows[1]["content"] + " Reporting by the night desk."}
    mined = mine(write([*labelled, copy]))
    query = next(query for query in mined.queries if query.position == 0)
    negatives = {mined.records[at].id for at in query.candidates if at not in query.related}
    assert len(query.related) == 5
    assert negatives == {row["id"] for row in rows[6:]}


def test_a_story_given_in_two_splits_moves_to_one(mine, rows, write, logged):
    mined = mine(write([row | {"split": "test" if row["id"] == "tram-vote" else "train"} for row in rows]))
    assert {mined.records[query.position].id for query in mined.of("test")} == {
        "tram-vote",
        "tram-shops",
        "tram-explained",
    }
    assert "1 stories" in logged.text


def test_references_point_one_way_and_back_in_time(mine, rows, write):
    papers = [
        {"id": at, "title": row["title"], "abstract": row["content"], "date": 2000 + at // 2, "references": [at - 2]}
        for at, row in enumerate(rows)
    ]
    mined = mine(write(papers))
    assert (mined.kind, partners(mined)["7"]) == ("references", {"5"})
    years = {
        split: [mined.records[query.position].year for query in mined.of(split)] for split in ("train", "dev", "test")
    }
    assert max(years["train"]) <= min(years["dev"]) <= max(years["dev"]) <= min(years["test"])
    assert all(
        mined.records[at].year <= mined.records[query.position].year
        for query in mined.queries
        for at in query.candidates
    )


def test_with_no_labels_the_halves_of_a_document_are_a_pair(mine, rows, write):
    mined = mine(write(unlabelled(rows)))
    first, second = mined.records[:2]
    assert (mined.kind, partners(mined)[first.id]) == ("weak", {second.id})
    assert first.document.content + second.document.content == rows[0]["content"]
    assert (first.day, second.document.title) == (None, "")


def test_unknown_ids_are_counted_and_refused_if_none_is_left(mine, examples_file, write, logged):
    known = {"id": "cup-final", "related": ["cup-parade", "gone"]}
    assert len(mine(examples_file, write([known, {"id": "lost", "related": ["cup-final"]}])).queries) == 2
    assert "2 ids" in logged.text
    with pytest.raises(FBCError, match="links no two documents"):
        mine(examples_file, write([{"id": "cup-final", "related": ["gone"]}]))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"related": ["cup-final"]}, "line 2: a label needs an id"),
        ({"id": "cup-final", "related": [], "split": "tarin"}, "line 2: the split must be"),
        ({"id": "cup-final", "related": [{"id": 1}]}, "line 2: related must hold ids"),
    ],
)
def test_a_bad_label_is_named_by_its_line(mine, examples_file, write, row, message):
    with pytest.raises(FBCError, match=re.escape(f"rows.jsonl, {message}")):
        mine(examples_file, write([{"id": "cup-final", "related": ["cup-parade"]}, row]))


def test_one_story_in_two_spellings_is_joined_or_named(mine, write, rows, logged):
    names = {"ferry-fire": "Caf\u00e9", "ferry-rescue": "Cafe\u0301", "ferry-inquiry": "café."}
    mined = mine(write([row | {"story": names.get(row["id"], row.get("story"))} for row in rows]))
    assert partners(mined)["ferry-fire"] == {"ferry-rescue"}
    assert "'Café' and 'café.' count as two stories" in logged.text


def test_a_folder_with_outdated_features_and_boilerplate_as_text_loads(mined_folder, tmp_path):
    news, folder = load_checkpoint("news"), shutil.copytree(mined_folder, tmp_path / "earlier")
    current = with_features(load_mined(mined_folder), news)
    record = current.records[current.queries[0].position]
    sentence = record.digest.key_sentences(record.document.content)[0]
    changes = {"documents.jsonl": {"features": "AgAAAA=="}, "queries.jsonl": {"boilerplate": [sentence.rstrip(".")]}}
    for name, change in changes.items():
        rows = map(json.loads, (folder / name).read_text().splitlines())
        write_rows(folder / name, *(row | change for row in rows))

    earlier = with_features(load_mined(folder), news)
    assert earlier.records == current.records
    batch = ListMaker(earlier, news, SAME_EVENT, signals=True).list_of(earlier.queries[0]).batch()
    assert sentence in record.document.content
    assert sentence not in batch.document(0).content
