"""A text's source says what in it is markup."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc.errors import InputError
from haystack_fbc.text.cleaning import as_read, prose, unfilled
from tests.helpers import related, stored, write_rows
from tests.readers.building import read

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


@pytest.mark.parametrize("opening", ["<b and", "<a title='", "<!--", "<![", "<?", "</"])
def test_what_never_ends_is_text_however_often_it_comes(opening):
    """At this size, a search to the end for each one would not finish."""
    text = f"if a {opening} c then " * 200_000
    assert unfilled(as_read(f"<p>{text}", {"fbc_markup": "html"})) == f"\n\n {text}"


def deep_page(opening, closing="", count=300):
    days = "".join(f"{opening}The weir was seen on day {day}, and the rivière stood high." for day in range(count))
    article = f"<h1>Weir</h1>{days}{closing * count}<p>The last word stands at the very end of this page.</p>"
    return f"<html><body><nav>Menu</nav><article>{article}</article><footer>Imprint</footer></body></html>"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (deep_page("<div><p>"), "utf-8"),
        (deep_page("<div><p>"), "utf-16"),
        (deep_page("<div>", "</div>"), "utf-8"),
        (deep_page("<p><span><b><font size=2>"), "utf-8"),
        (deep_page("<blockquote>"), "utf-8"),
        *((deep_page("<p><a href='/weir'>", count=count), "utf-8") for count in (1, 10, 100, 300)),
        (deep_page("<p>See <A HREF=/weir>this. ", count=100), "utf-8"),
        (deep_page("<div><a name=day><a href=/>Home</a> ", count=100), "utf-8"),
        (deep_page("<p>", "</body></html>", count=1), "utf-8"),
        (deep_page("<ul><li>"), "utf-8"),
        (deep_page("<table><tr><td>"), "utf-8"),
        (deep_page("<section><my-card title='a > b'>", count=3000), "utf-8"),
    ],
    ids=lambda value: value[49:70] or value,
)
def test_a_deep_page_keeps_all_of_its_article(tmp_path, text, encoding):
    (tmp_path / "a.html").write_text(text, encoding)
    content = read(tmp_path / "a.html")["a.html"].content
    assert content.count("the rivière stood high") == text.count("the rivière stood high")
    assert content.endswith("the very end of this page.")
    assert "Imprint" not in content


def outline(levels):
    return "".join(f"{'  ' * level}- Point {level}.\n" for level in range(levels)) + "\nThe end.\n"


def test_a_deep_outline_keeps_all_of_its_points(tmp_path):
    (tmp_path / "a.md").write_text(outline(40))
    assert read(tmp_path / "a.md")["a.md"].content.endswith("Point 39.\n\nThe end.")


@pytest.mark.parametrize(
    ("name", "text"), [("a.html", deep_page("<aside>")), ("a.md", outline(60)), ("b.md", ">" * 200 + " Deep.")], ids=len
)
def test_what_stays_too_deep_is_refused(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} nests its"):
        read(tmp_path / name)
