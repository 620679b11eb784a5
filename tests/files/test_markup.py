"""A text's source says what in it is markup."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.markup import as_read
from tests.helpers import related, stored, write_rows

ABOUT_TAGS = "Mail readers must show the <table> element and a literal &lt;div&gt; as they are."
VIDEO = '<video controls loop></video><img alt="a > controls" src=x><p>The weir burst, as 1 < 2.</p>'


def passages(command, index, words):
    return [each["passage"] for each in json.loads(command("search", "--index", index, words, "--json")[1])["results"]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "# Mail\n\n" + ABOUT_TAGS.replace("<table>", "`<table>`").replace("&lt;div&gt;", "`&lt;div&gt;`")),
        ("a.html", "<p>" + ABOUT_TAGS.replace("&", "&amp;").replace("<", "&lt;") + "</p>"),
        ("a.jsonl", json.dumps({"id": "a", "title": "Mail", "abstract": ABOUT_TAGS})),
    ],
)
def test_words_about_tags_are_searched_shown_and_exported(command, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    command("index", tmp_path / name, "--index", tmp_path / "index")
    ((id_, row),) = stored(command, tmp_path / "index").items()
    assert row["content"] == ABOUT_TAGS
    assert passages(command, tmp_path / "index", "table") == [ABOUT_TAGS]
    assert related(command, tmp_path / "index", "--id", id_, "--by", "paragraph")[0]["text"] == ABOUT_TAGS
    command(
        "related",
        "--index",
        tmp_path / "index",
        "--file",
        tmp_path / name,
        "--by",
        "paragraph",
        "--html",
        tmp_path / "o",
    )
    assert "the &lt;table&gt; element and a literal &amp;lt;div" in (tmp_path / "o").read_text("utf-8")
    command("index", write_rows(tmp_path / "export.jsonl", row), "--index", tmp_path / "again")
    assert passages(command, tmp_path / "again", "table") == [ABOUT_TAGS]


def test_wordpress_html_is_read_as_a_browser_reads_it(command, tmp_path):
    row = {"id": 1, "title": {"rendered": "Weir"}, "content": {"rendered": VIDEO}}
    command("index", write_rows(tmp_path / "a.jsonl", row), "--index", tmp_path / "index")
    assert passages(command, tmp_path / "index", "controls") == []
    assert passages(command, tmp_path / "index", "burst") == ["The weir burst, as 1 < 2."]


def test_with_no_word_from_the_source_a_bare_attribute_before_a_quoted_one_is_markup():
    assert prose('<video controls src="a.mp4">So a<b and c>d.') == "So a<b and c>d."


@given(
    st.lists(st.sampled_from([*"<>&;/!-[]\"'= \n\ra", "<p>", "<script>", "</script>", "<![if x]>", "&amp;", "<!--"]))
)
def test_any_text_keeps_its_offsets(pieces):
    text = "".join(pieces)
    assert len(as_read(text, {"fbc_markup": "html"})) == len(as_read(text, {"fbc_markup": "none"})) == len(text)
