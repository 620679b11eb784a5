import json
from datetime import date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc.errors import InputError, ModelError
from haystack_fbc.text.cleaning import blank_markup, prose
from haystack_fbc.text.dates import day_of, day_range, iso_date
from haystack_fbc.text.digest import MAX_TERMS, Digest, DigestSettings, digest_of
from haystack_fbc.text.document import PlainDocument, SplitText
from haystack_fbc.text.entities import Entity, find_by_rules, load_recogniser
from haystack_fbc.text.key_sentences import key_scores
from haystack_fbc.text.sentences import split_sentences
from haystack_fbc.text.terms import terms

ANY_TEXT = st.lists(
    st.one_of(
        st.text(max_size=8), st.sampled_from([". ", "。", "\n", "\n\n", "<p>", "&amp;", "Dr", "”", "中", "\ud83d"])
    ),
    max_size=30,
).map("".join)

LEAD = "It was a quiet morning and little seemed likely to happen."
FILLER = "People went about their usual business as they always do."
RICH = "On March 4 the Harbour Authority fined Marta Oduya $5,000 in Port Aldren."


def digest(content, title="", **settings):
    return digest_of(PlainDocument(content=content, title=title), DigestSettings(entities="rules", **settings))


def by_rules(*texts):
    return find_by_rules([SplitText(PlainDocument(content="", title=text), None).title for text in texts])


def sentences(text):
    return [text[start:end] for start, end in split_sentences(text)]


def test_the_papers_score_worked_by_hand():
    person, place, day = Entity("Ann", "PERSON"), Entity("Oslo", "GPE"), Entity("Monday", "DATE")
    # Six entities of three kinds, in four sentences.
    scores = key_scores([[person, person], [], [person, place, day], [place]])
    assert scores == pytest.approx(
        [
            0.4,  # 0.6 * 2/6 + 0.3 * 1/3 + 0.1 * 4/4
            0.075,  # 0.1 * 3/4
            0.675,  # 0.6 * 3/6 + 0.3 * 3/3 + 0.1 * 3/4
            0.3,  # 0.6 * 1/6 + 0.3 * 1/3 + 0.1 * 4/4
        ]
    )


def test_without_entities_the_ends_score_highest():
    assert key_scores([[], [], []]) == pytest.approx([0.1, 0.2 / 3, 0.1])


@pytest.mark.parametrize(
    ("strategy", "max_words", "expected"),
    [("lead_entities", 20, [LEAD, RICH]), ("entities", 10, [RICH]), ("truncate", 20, [LEAD, FILLER])],
)
def test_strategies_choose_in_document_order(strategy, max_words, expected):
    content = f"{LEAD} {FILLER} {RICH} Nothing else was known."
    assert digest(content, strategy=strategy, max_words=max_words).key_sentences(content) == expected


@pytest.mark.parametrize("strategy", ["textrank", "tfidf"])
def test_word_strategies_choose_the_central_sentence(strategy):
    central = "The ferry fire closed the harbour."
    content = f"Rain fell. A ferry sailed. A fire started. {central} The harbour emptied. Birds sang."
    assert digest(content, strategy=strategy, max_words=1).key_sentences(content) == [central]


@pytest.mark.parametrize(
    "expected",
    [
        ["Dr. Lee met U.S. officials on Jan. 5.", "They agreed."],
        ['"Is it over?" she asked.', '"It is."', "He left."],
        ["He moved to the U.S.", "The rest stayed."],
        ["It costs 1.5 million, said John F. Doe.", "Wow!"],
    ],
)
def test_english_sentences_are_whole(expected):
    assert sentences(" ".join(expected)) == expected


def test_chinese_sentences_keep_their_quotes():
    assert sentences("他说：“好。”随后离开。") == ["他说：“好。”", "随后离开。"]


def test_a_wrapped_line_is_no_sentence_but_a_dateline_is():
    wrapped = "The committee met on Tuesday to discuss the long delayed plan with\r\nMayor Carvalho."
    assert sentences(f"By our staff\r\n{wrapped}") == ["By our staff", wrapped]


@given(ANY_TEXT)
def test_sentences_are_ordered_and_hold_every_letter(text):
    spans = split_sentences(text)
    offsets = [offset for span in spans for offset in span]
    assert offsets == sorted(offsets)
    assert all(piece == piece.strip() and any(map(str.isalnum, piece)) for piece in sentences(text))
    assert [c for c in "".join(sentences(text)) if c.isalnum()] == [c for c in text if c.isalnum()]


@given(ANY_TEXT, ANY_TEXT, st.sampled_from(["lead_entities", "entities", "textrank", "tfidf", "truncate"]))
def test_any_digest_survives_json_and_points_into_the_content(title, content, strategy):
    made = digest(content, title, strategy=strategy)
    assert Digest.from_meta(json.loads(json.dumps(made.to_meta(), ensure_ascii=False).encode())) == made
    assert len(blank_markup(content)) == len(content)
    assert all(0 <= start < end <= len(content) for start, end in made.sentences)


def test_text_without_punctuation_has_a_digest_of_the_usual_size():
    content = " ".join(f"word{number}" for number in range(5_000))
    made = digest(content)
    assert len(made.term_counts) == MAX_TERMS
    assert len(" ".join(made.key_sentences(content)).split()) <= 160
    assert len(json.dumps(made.to_meta())) < 8_000


def test_markup_is_neither_counted_nor_quoted():
    content = "<style>p {color: teal}</style><p class='x'>AT&amp;T cut <b>jobs</b></p><p>Shares fell</p>"
    made = digest(content)
    assert made.key_sentences(content) == ["AT&T cut jobs", "Shares fell"]
    assert not {"teal", "color", "class", "amp"} & made.term_counts.keys()
    assert prose("if a<b and c>d") == "if a<b and c>d"


def test_terms_ignore_case_accents_and_inflection():
    assert terms("The CAFÉS closed, costing 1,500") == terms("cafe closes: cost 1500") != []
    assert terms("中兴通讯") == ["中兴", "兴通", "通讯"]


def test_rules_find_english_entities():
    (found,) = by_rules(RICH)
    assert set(found) == {
        ("March 4", "DATE"),
        ("$5,000", "QUANTITY"),
        ("Harbour Authority", "ORG"),
        ("Marta Oduya", "PERSON"),
        ("Port Aldren", "GPE"),
    }


def test_rules_find_chinese_entities():
    (found,) = by_rules("3月4日，星河公司在北京发布了《远航》，王小明表示满意。")
    assert {entity.text for entity in found} == {"3月4日", "星河公司", "北京", "远航", "王小明"}


@pytest.mark.parametrize("change", [str.upper, str.title, str.lower])
def test_rules_take_no_ordinary_word_for_a_name(change):
    assert by_rules(change(LEAD), change(FILLER)) == [[], []]


def test_any_spacy_pipeline_can_find_the_entities(tmp_path):
    import spacy

    nlp = spacy.blank("en")
    patterns = [{"label": "PRODUCT", "pattern": "gizmo"}, {"label": "ORDINAL", "pattern": "first"}]
    nlp.add_pipe("entity_ruler").add_patterns(patterns)
    nlp.to_disk(tmp_path)
    made = digest_of(PlainDocument(content="The first gizmo sold."), DigestSettings(entities=str(tmp_path)))
    assert made.entities == ("gizmo",)
    assert DigestSettings.from_fingerprint(made.settings).entities == str(tmp_path)


def test_a_missing_spacy_model_names_its_download():
    with pytest.raises(ModelError, match="spacy download xx_absent_sm"):
        load_recogniser("xx_absent_sm")


@pytest.mark.parametrize(
    "value",
    [
        *("2025-03-14", "2025-03-14T23:10:00-05:00", "March 14, 2025", "14/03/2025", "3/14/2025", "2025/03/14"),
        *("Fri, 14 Mar 2025 10:00:00 GMT", "2025年3月14日", "20250314", 1741953600, 1741953600000),
        *(date(2025, 3, 14), datetime(2025, 3, 14, 8)),
    ],
)
def test_usual_date_spellings_are_one_day(value):
    assert day_of(value) == date(2025, 3, 14).toordinal()


@pytest.mark.parametrize(("value", "cause"), [("01/02/2024", "could be"), ("soon", "not a date"), ("May 3", "no year")])
def test_an_unclear_date_is_refused_in_files_and_absent_in_meta(value, cause):
    with pytest.raises(InputError, match=cause):
        iso_date(value)
    assert day_of(value) is None


def test_a_year_or_month_is_a_range_and_no_day():
    assert day_of("2024") is None
    assert day_range("2024") == (date(2024, 1, 1), date(2025, 1, 1))
    assert day_range("February 2024") == (date(2024, 2, 1), date(2024, 3, 1))


@pytest.mark.parametrize("opening", ["<script>", "<style>", "<!--"])
def test_markup_that_is_never_closed_hides_nothing_after_it(opening):
    assert prose(f"Write {opening} first. The ferry burned.").endswith("first. The ferry burned.")
    assert prose(f"{opening} " * 50_000 + "End").endswith("End")


def test_a_sentence_keeps_a_character_reference_at_its_end():
    document = PlainDocument(content="He said &quot;Stop.&quot; She left.")
    digest = digest_of(document, DigestSettings(entities="rules"))
    assert digest.key_sentences(document.content) == ['He said "Stop."', "She left."]
