import random

import numpy as np
import pytest
from haystack import Document
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc import FBCRanker, KeySentenceExtractor, LightEmbedder
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.ranking.copies import find_originals
from haystack_fbc.ranking.features import FEATURES_KEY, Packed
from haystack_fbc.ranking.items import PROFILES
from haystack_fbc.ranking.reader import Reader
from haystack_fbc.support.recent import Recent
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import DigestSettings, digest_of
from haystack_fbc.text.document import PlainDocument
from haystack_fbc.text.terms import term_keys, terms


@pytest.fixture(scope="module")
def reader():
    return Reader(load_checkpoint("news"))


def built_and_stored(reader, content, title=""):
    document = PlainDocument(title=title, content=content)
    built = reader.profile(document, digest_of(document, DigestSettings(entities="rules")))
    digest = built.digest.to_meta() | {FEATURES_KEY: built.features(terms(prose(content)))}
    return built, reader.profile(document, digest, Packed.in_digest(digest))


words = st.sampled_from(["ferry", "Skarne Island", "212", "the", "星河港", "<b>", "é.", "\n\n", "[SEP]"]) | st.text(
    max_size=6
)


@given(st.lists(words, max_size=40).map(" ".join), st.lists(words, max_size=4).map(" ".join))
def test_stored_features_are_those_that_would_be_built(reader, content, title):
    built, stored = built_and_stored(reader, content, title)
    assert stored.has_features
    for part in ("terms", "sketch"):
        np.testing.assert_equal(vars(getattr(stored, part)), vars(getattr(built, part)))
    np.testing.assert_equal(stored.tokens, built.tokens)
    assert stored.key_sentence_keys == built.key_sentence_keys


def test_evidence_reads_only_the_key_sentences_that_lie_beyond_the_stored_ones(reader, monkeypatch):
    filler = " ".join(f"The tide rose by item{at} again." for at in range(450))
    ending = "Marta Oduya met Jonas Vale of the Harbour Board on Skarne Island."
    built, stored = built_and_stored(reader, f"A ferry burnt. {filler} {ending}")
    expected, read, text_of = built.key_sentence_keys, [], stored.text_of
    monkeypatch.setattr(stored, "text_of", lambda span: read.append(text_of(span)) or read[-1])
    assert stored.key_sentence_keys == expected
    assert ending in read
    assert "A ferry burnt." in set(map(text_of, expected)).difference(read)


def test_a_token_keeps_a_term_that_the_digest_left_out(reader):
    built, stored = built_and_stored(reader, "Zyx left. " + " ".join(f"Item{at} item{at}." for at in range(600)))
    assert "left" not in built.digest.term_counts
    assert term_keys(["left"])[0] in stored.tokens.keys


def test_the_idf_by_key_is_the_idf_by_term():
    idf, found = load_checkpoint("news").idf, ["presid", "ferri", "zyxwold", "2019"]
    assert idf.weights_by_key(term_keys(found)).tolist() == idf.weights(found)


@pytest.mark.parametrize("change", [lambda text: None, lambda text: text[:400], lambda text: "", lambda text: "é"])
def test_a_digest_with_no_usable_features_scores_the_same(articles, change):
    def scores(documents):
        for profiles in PROFILES.values():
            profiles.clear()
        return [(each.id, each.score) for each in FBCRanker().run(documents[0], documents)["documents"]]

    whole = LightEmbedder().run(**KeySentenceExtractor(entities="rules").run(list(articles.values())))["documents"]
    changed = [Document.from_dict(each.to_dict()) for each in whole]
    for each in changed:
        each.meta["fbc"][FEATURES_KEY] = change(each.meta["fbc"][FEATURES_KEY])
    assert scores(changed) == scores(whole)


def test_tokens_of_another_tokenizer_are_not_used(reader):
    built, stored = built_and_stored(reader, "The ferry burned.")
    other = Reader(load_checkpoint("news-zh"))
    found = other.profile(built.document, built.digest, Packed.in_digest({FEATURES_KEY: stored.features([])}))
    assert found.tokens.ids.tolist() == other.profile(built.document, built.digest).tokens.ids.tolist()
    assert found.tokens.ids.tolist() != built.tokens.ids.tolist()


def test_the_sketch_loses_no_copy_and_spares_reading_other_pairs(reader):
    draw = random.Random(0)

    def text(length):
        return [f"w{draw.randrange(5_000)}" for _ in range(length)]

    for _ in range(60):
        original = text(400)
        start, length = draw.randrange(200), draw.randrange(40, 200)
        texts = (original, original[start : start + length] + text(length // 4), draw.sample(original, 400))
        profiles = [built_and_stored(reader, " ".join(each))[1] for each in texts]
        assert find_originals(profiles[::2], np.ones((2, 2))) == [None, None]
        assert "runs" not in vars(profiles[2])
        assert find_originals(profiles[:2], np.ones((2, 2))) == [None, 0]


def test_the_cache_keeps_the_last_used_within_its_capacity():
    cache = Recent(10)
    for key, size in (("a", 4), ("b", 4), ("huge", 11)):
        cache.put(key, key, size)
    cache.get("a")
    cache.put("c", "c", 4)
    assert [cache.get(key) for key in ("a", "b", "c", "huge")] == ["a", None, "c", None]


def test_features_of_another_text_are_not_used(articles):
    query, other = articles["ferry-fire"], articles["tram-vote"]
    (prepared,) = LightEmbedder().run([articles["ferry-rescue"]])["documents"]
    stale = Document(id=other.id, content=other.content, meta=other.meta | {"fbc": prepared.meta["fbc"]})
    scores = [FBCRanker().run(query, [each])["documents"][0].score for each in (prepared, stale, other)]
    assert scores[0] > scores[1] == scores[2]
