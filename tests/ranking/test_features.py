import random

import numpy as np
import pytest
from haystack import Document
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc import FBCRanker, KeySentenceExtractor, LightEmbedder
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.inputs import segment_tokenizer
from haystack_fbc.ranking.analysis import ANALYSED, Analyser
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.duplicates import Duplicates
from haystack_fbc.ranking.features import FEATURES_KEY, IS_KEY
from haystack_fbc.ranking.tables import TermTable
from haystack_fbc.record import Record
from haystack_fbc.support.caching import LRUCache
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.fields import MetaFields
from haystack_fbc.text.terms import term_keys, terms

SETTINGS, FIELDS = DigestSettings(entities="rules"), MetaFields()


def analyser_of(preset):
    return Analyser(load_checkpoint(preset).config.backbone, FIELDS)


@pytest.fixture(scope="module")
def analyser():
    return analyser_of("news")


def stored(analyser, content, title=""):
    """A batch of one row, whose features are read from its ``meta``."""
    record, _ = analyser.analysed(Record(id="a", content=content, meta={"title": title}), SETTINGS)
    return Batch.of([record], FIELDS)


def key_sentences(batch):
    """The keys of each key sentence's terms, by its text."""
    indexes = np.flatnonzero(batch.sentences[0]["flags"] & IS_KEY)
    return {batch.sentence_text(0, at): batch.keys.values[batch.sentence_cells[at]].tolist() for at in indexes}


def key_sentences_from_text(batch):
    plain, digest = batch.document(0), batch.digest(0)
    texts = (prose(plain.content[start:end]) for start, end in digest.sentences)
    return {text: term_keys(terms(text, digest.language)).tolist() for text in texts}


words = st.sampled_from(["ferry", "Skarne Island", "212", "the", "星河港", "<b>", "é.", "\n\n", "[SEP]"]) | st.text(
    max_size=6
)


@given(st.lists(words, max_size=40).map(" ".join), st.lists(words, max_size=4).map(" ".join))
def test_stored_features_are_those_that_would_be_built(analyser, content, title):
    batch, raw = stored(analyser, content, title), Record(id="a", content=content, meta={"title": title})
    assert batch.features[0]
    assert batch.features == analyser.completed(Batch.of([raw], FIELDS), SETTINGS).features
    digest, is_counted = batch.digest(0), batch.counts > 0
    assert batch.keys[0][is_counted].tolist() == term_keys(digest.term_counts).tolist()
    assert batch.counts[is_counted].tolist() == list(digest.term_counts.values())
    tokenizer = segment_tokenizer(load_checkpoint("news").config.backbone, None)
    np.testing.assert_equal(batch.tokens(0), tokenizer(batch.segments(0), digest.language))
    assert key_sentences(batch) == key_sentences_from_text(batch)


def test_key_sentences_are_stored_also_beyond_the_other_sentences(analyser):
    filler = " ".join(f"The tide rose by item{at} again." for at in range(450))
    ending = "Marta Oduya met Jonas Vale of the Harbour Board on Skarne Island."
    batch = stored(analyser, f"A ferry burnt. {filler} {ending}")
    assert len(batch.sentences[0]) < 450
    assert key_sentences(batch) == key_sentences_from_text(batch)
    assert {"A ferry burnt.", ending} <= key_sentences(batch).keys()


def test_a_token_keeps_a_term_that_the_digest_left_out(analyser):
    batch = stored(analyser, "Zyx left. " + " ".join(f"Item{at} item{at}." for at in range(600)))
    assert "left" not in batch.digest(0).term_counts
    assert term_keys(["left"])[0] in batch.tokens(0).keys


def test_the_idf_by_key_is_the_idf_by_term():
    idf, found = load_checkpoint("news").idf, ["presid", "ferri", "zyxwold", "2019"]
    assert idf.weights_by_key(term_keys(found)).tolist() == idf.weights(found)


@pytest.mark.parametrize("change", [lambda text: None, lambda text: text[:400], lambda text: "", lambda text: "é"])
def test_a_digest_with_no_usable_features_scores_the_same(articles, change):
    def scores(documents):
        ANALYSED.clear()
        return [(each.id, each.score) for each in FBCRanker().run(documents[0], documents)["documents"]]

    whole = LightEmbedder().run(**KeySentenceExtractor(entities="rules").run(list(articles.values())))["documents"]
    changed = [Document.from_dict(each.to_dict()) for each in whole]
    for each in changed:
        each.meta["fbc"][FEATURES_KEY] = change(each.meta["fbc"][FEATURES_KEY])
    assert scores(changed) == scores(whole)


def test_tokens_of_another_tokenizer_are_not_used(analyser):
    batch, other = stored(analyser, "The ferry burned."), analyser_of("news-zh")
    found = other.completed(batch, SETTINGS).tokens(0).ids.tolist()
    assert found == stored(other, "The ferry burned.").tokens(0).ids.tolist()
    assert found != batch.tokens(0).ids.tolist()


def test_an_excerpt_is_a_copy_and_the_same_words_in_another_order_are_not(analyser):
    draw = random.Random(0)

    def text(length):
        return [f"w{draw.randrange(5_000)}" for _ in range(length)]

    for _ in range(60):
        original = text(400)
        start, length = draw.randrange(200), draw.randrange(40, 200)
        texts = (original, original[start : start + length] + text(length // 4), draw.sample(original, 400))
        first, *others = (stored(analyser, " ".join(each)) for each in texts)
        table = TermTable(sum(others, first), load_checkpoint("news").idf)
        # The wording alone decides.
        vars(table).update(tfidf_cosine=np.ones((3, 3)), query_cosine=np.ones(2))
        assert Duplicates(table).originals([0, 2]) == [None, None]
        assert Duplicates(table).originals([0, 1]) == [None, 0]


def test_the_cache_keeps_the_last_used_within_its_capacity():
    cache = LRUCache(10)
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
