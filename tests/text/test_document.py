"""The one pass must give what the plain splitters give, whatever its table holds."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from haystack_fbc.text import document
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.digest import DigestSettings, digest_of, make_digest
from haystack_fbc.text.document import PlainDocument, SplitText, chunks_of
from haystack_fbc.text.entities import find_by_rules
from haystack_fbc.text.terms import located_terms
from haystack_fbc.text.tokens import forms_of, words_in

WORDS = "the US WHO Who Dr U.S running Orsa O'Neil COVID 19 3.5 1,000 C++ café ภาษา 北京 ひら".split()
MARKS = [*" " * 8, *".,-'’“”()%$。\n", ". ", "'s", "\n\n", "<p>", "**", "&#46;", "\u0301", "x" * 45]
TEXT = st.lists(st.sampled_from([*WORDS, *MARKS]), max_size=25).map("".join)
RULES = DigestSettings(entities="rules")


def split(content, language=None, title=""):
    return SplitText(PlainDocument(content=content, title=title), language)


def plain_terms(text, language):
    return [term for _, _, term in located_terms(prose(text), language)]


def plain_tokens(text, language):
    words = list(words_in(prose(text)))
    forms = {form for word in words for form in forms_of(word.tokens, word.is_acronym, language)}
    return " ".join(token for word in words for token in word.tokens), " ".join(sorted(forms))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(TEXT, TEXT, st.sampled_from([None, "en", "de"]))
@example("It cost 3.**5 million.", "", None)
@example("word " * 79 + "a" * 30, "", None)
def test_the_pass_agrees_with_the_plain_splitters(content, title, language):
    text = split(content, language, title)
    assert text.title.terms == plain_terms(title, language)
    for sentence in text.sentences:
        assert sentence.terms == [term for _, _, term in located_terms(sentence.text, language)]
    assert text.term_counts == Counter(plain_terms(content, language))
    assert text.search_tokens() == (plain_tokens(title, language), plain_tokens(content, language))


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Orsa was flooded. Nobody has left (Orsa).", ["Orsa", "Orsa"]),
        ("Orsa was flooded. Orsa stayed dry.", []),
        ("Rising Orsa was flooded by the “rising” river.", ["Orsa"]),
        ("They met Sen. J. Vale of Orsa and Judge Oduya.", ["J. Vale of Orsa", "Oduya"]),
        ("They met in mid-May, and on May 5, 2019 in Orsa.", ["May", "May 5, 2019", "Orsa"]),
        ("They paid (anti-Vale) $5 million—Oduya says.", ["$5 million", "Oduya"]),
    ],
)
def test_names_are_found_across_chunks_and_inside_them(content, names):
    assert [entity.text for own in find_by_rules(split(content).sentences) for entity in own] == names


def test_a_digest_works_out_no_search_tokens(monkeypatch):
    monkeypatch.setattr(document, "chunk_tokens", None)
    text = split("Unheardof ferries sank.")
    assert list(make_digest(text, RULES).term_counts) == list(text.term_counts) == ["unheardof", "ferri", "sank"]


def test_the_tables_share_one_limit_and_keep_no_long_chunk(monkeypatch):
    monkeypatch.setattr(document, "MAX_KEPT_CHUNKS", 50)
    document._table_of.cache_clear()
    languages = (None, "de", "fr")
    for number in range(200):
        chunks_of([f"word{number}"], languages[number % 3])
        assert sum(len(document._table_of(language)) for language in languages) <= 50
    chunks_of(["x" * 1_000], None)
    assert "x" * 1_000 not in document._table_of(None)


def test_threads_agree_while_the_table_starts_afresh(monkeypatch):
    def read(number):
        content = " ".join(f"Then Vale{number % 7} met Oduya{other} in Orsa." for other in range(40))
        return digest_of(PlainDocument(content=content), RULES), split(content).search_tokens()

    expected = list(map(read, range(60)))
    monkeypatch.setattr(document, "MAX_KEPT_CHUNKS", 20)
    document._table_of.cache_clear()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(read, range(60))) == expected
