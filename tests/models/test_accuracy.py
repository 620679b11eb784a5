"""No shipped checkpoint may lose a point of nDCG@10 on a fixed sample of real collections.

The samples are small and of all splits, so the figures guard against a change and are no measure of accuracy.
"""

import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest
from haystack import Document

from benchmarks.collection import Collection
from haystack_fbc import load_pipeline
from tests.helpers import ROOT

DATA = Path(os.environ.get("HAYSTACK_FBC_TEST_DATA", ROOT.parent / "shared" / "data"))
DOCUMENTS, QUERIES = 150, 100

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not DATA.is_dir(), reason=f"{DATA} holds no collections")]

# The preset, the find, the collection, and the nDCG@10 that the weights had when they were first shipped.
REFERENCES = [
    ("news", "same-event", "news-politics", 95.0),
    ("news", "same-story", "news-stories", 84.7),
    ("news", "same-subject", "links-18f", 63.4),
    ("news", "similar", "tags-dargo", 64.5),
    ("news", "same-issue", "duplicates-titanium", 88.6),
    ("citations", "to-cite", "papers-ml", 70.8),
    ("citations", "similar", "papers-ml", 58.5),
    ("news-zh", "same-event", "news-stories-zh", 93.4),
    ("news-zh", "same-story", "news-stories-zh", 94.8),
    ("news-zh", "same-subject", "news-stories-zh", 89.6),
    ("news-zh", "similar", "news-stories-zh", 95.6),
    ("news-zh", "same-issue", "news-stories-zh", 83.9),
    ("news-multilingual", "same-event", "news-languages", 95.7),
    ("news-multilingual", "same-story", "links-18f", 55.9),
    ("news-multilingual", "same-subject", "links-18f", 62.4),
    ("news-multilingual", "similar", "tags-cocinar", 43.4),
    ("news-multilingual", "same-issue", "duplicates-english", 69.0),
]


def sample_of(name):
    """Take the latest queries, each with up to three partners. Articles of one period are the hardest to tell apart."""
    splits = [Collection.read(DATA / name, split) for split in ("train", "dev", "test")]
    whole = replace(splits[0], related={id_: ids for split in splits for id_, ids in split.related.items()})
    dates, ids = {row["id"]: row.get("date") or "" for row in whole.documents}, set()
    queries = sorted(whole.related, key=lambda id_: (dates[id_], id_), reverse=True)
    for query in queries:
        if len(ids) < DOCUMENTS:
            ids |= {query, *sorted(whole.related[query])[:3]}
    related = [(query, whole.related[query] & ids) for query in queries if query in ids]
    return replace(
        whole,
        documents=[row for row in whole.documents if row["id"] in ids],
        related=dict([(query, partners) for query, partners in related if partners][:QUERIES]),
    )


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    @cache
    def index(preset, name):
        sample, folder = sample_of(name), tmp_path_factory.mktemp(name)
        pipeline = load_pipeline(f"{preset}-indexing", index=folder, entities="rules")
        pipeline.run({"documents": [Document.from_dict(row) for row in sample.documents]})
        pipeline.close()
        return sample, folder

    return index


@pytest.mark.parametrize(("preset", "find", "name", "reference"), REFERENCES)
def test_a_shipped_checkpoint_keeps_its_accuracy(indexed, preset, find, name, reference):
    sample, folder = indexed(preset, name)
    pipeline = load_pipeline(preset, index=folder)
    run = {
        id_: [document.id for document in pipeline.run({"query_id": id_, "find": find})["ranker"]["documents"]]
        for id_ in sample.related
    }
    pipeline.close()
    assert sample.ndcg(run).mean() > reference - 1
