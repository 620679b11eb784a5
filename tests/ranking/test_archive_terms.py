import shutil

import numpy as np
import pytest
from haystack import Document

from haystack_fbc import FBCRanker
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.idf import Sampled, TermCounts
from haystack_fbc.record import Record
from haystack_fbc.stores.folder.folder_index import FolderIndex
from haystack_fbc.text.digest import DigestSettings, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.terms import term_keys
from tests.project.stored_indexes import FIXTURES


def weight(documents, term="zyxwold"):
    counts = TermCounts(Sampled(language, term_keys(text.split())) for language, text in documents)
    return load_checkpoint("news").idf_in(counts).weights([term])[0]


def test_a_word_that_an_archive_uses_everywhere_becomes_common_step_by_step():
    weights = [weight([(None, "zyxwold")] * count) for count in (0, 2, 100, 101, 2_000)]
    assert weights[0] == weights[1] > 7
    assert 0 < weights[2] - weights[3] < 0.02
    assert weights[4] < 0.5


def test_a_word_is_as_common_as_it_is_in_its_own_language():
    german = [("de", "zyxwold")] * 200
    assert weight(german + [("en", "other")] * 1_800) == pytest.approx(weight(german))


def test_the_sample_follows_writes_and_not_their_order(monkeypatch):
    monkeypatch.setattr("haystack_fbc.stores.folder.snapshot.SAMPLE_SIZE", 5)
    settings = DigestSettings(entities="rules")
    records = [
        Record(id=text, content=text, meta={"fbc": digest_of(PlainDocument(content=text), settings).to_meta()})
        for text in (f"word{at}" for at in range(20))
    ]
    first, second = FolderIndex(None), FolderIndex(None)
    first.apply(records[:15])
    second.apply(records[::-1])
    assert second.term_counts() is second.term_counts()
    second.apply([], [each.id for each in records[15:]])
    np.testing.assert_equal(first.term_counts().languages, second.term_counts().languages)
    assert first.term_counts().documents == 5


def test_an_index_of_the_release_gives_its_counts(tmp_path):
    old, new = (FolderIndex(shutil.copytree(FIXTURES / name, tmp_path / name)) for name in ("index-1", "index-2"))
    assert old.term_counts().documents == old.count_documents()
    np.testing.assert_equal(old.term_counts().languages, new.term_counts().languages)


def evidence(first, second, model="news"):
    return FBCRanker(model).run(first, [Document(content=second)])["documents"][0].meta["fbc_evidence"]


def test_a_weak_pair_shows_no_false_name_and_no_dateline():
    shown = evidence(
        "Tuesday, July 20, 2010\n\nThe mayor said, Despite rain, the Open went ahead on July 2 with a big crowd.",
        "Tuesday, July 20, 2010\n\nBakers vote on July 25. They agreed, Despite costs, to start early, a baker said.",
    )
    assert set(shown["entities"]) <= {"July 20, 2010"}
    assert shown["sentences"] is None
