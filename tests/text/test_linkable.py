import pytest

from haystack_fbc.text.formats import detect_format
from haystack_fbc.text.linkable import AcceptedLink, linkable_sentences, with_links
from haystack_fbc.text.sentences import Span

WORDS = "the old ferry sank today"


def free_words(source):
    return [word.text for sentence in linkable_sentences(source) for word in sentence.words if word.is_free]


@pytest.mark.parametrize(
    "markup",
    [
        '<amp-img alt="WORDS"></amp-img>',
        "<title>WORDS</title>",
        '<span data-tip="<b>WORDS</b> and WORDS">x</span>',
        '<img src=a.png title="a > b, WORDS">',
        "<a href='/x'><b>WORDS</b></a>",
        "<pre><code>x</code> WORDS</pre>",
        "<figcaption>WORDS</figcaption>",
        "<svg><text>WORDS</text></svg>",
        "<!-- WORDS -->",
        "<script>a < b; WORDS</script>",
        '[caption id="1"]WORDS[/caption]',
        "https://a.example/ferry",
    ],
)
def test_in_html_only_running_text_takes_a_link(markup):
    free = free_words(f"<p>We all saw it. {markup.replace('WORDS', WORDS)} It lies in the bay.</p>")
    assert "bay" in free
    assert "ferry" not in free


@pytest.mark.parametrize(
    "markup",
    [
        "    WORDS",
        "- item\n  ```\n  WORDS\n  ```",
        "> ~~~\n> WORDS\n> ~~~",
        "So ``a ` WORDS`` it is",
        "So `a\nWORDS` it is",
        "[So [48,000] WORDS](https://other.example/a)",
        '![A boat](a_(1).png "WORDS")',
        '[A boat][1]\n\n[1]: /a\n  "WORDS"',
        "# WORDS",
        "WORDS\n---",
        "<div>\nWORDS\n</div>\n\n# End",
        "So <a href='/x'>WORDS</a> and `<code>`",
        '{{< figure caption="WORDS" >}}',
        "[[WORDS]]",
        "$$WORDS$$",
        "(AP Photo/ WORDS)",
        "Photo: WORDS",
        "FERRY TOWN, Pa. (AP) — It is over.",
    ],
)
def test_in_markdown_and_plain_text_only_running_text_takes_a_link(markup):
    free = free_words(f"A note.\n\n{markup.replace('WORDS', WORDS)}\n\nIt lies in the bay.\n")
    assert "bay" in free
    assert "ferry" not in map(str.lower, free)


@pytest.mark.parametrize(
    "source", ["> - So WORDS.", "Title\n\n\tSo WORDS.\n\n\tThe end.", "A\r\n\r\n    b\r\n\r\nWORDS."]
)
def test_quotations_lists_and_indented_paragraphs_are_running_text(source):
    assert "ferry" in free_words(source.replace("WORDS", WORDS))


def linked(source, edited):
    start = source.rindex("old ferry")
    return with_links(edited, [AcceptedLink.at(source, Span(start, start + len("old ferry")), "/a?b&c")])


def test_a_link_follows_its_own_words_through_edits_on_both_sides():
    source = "An old ferry is slow.\nWe saw how the old ferry sank."
    draft = linked(source, f"New.\n{source} More old ferry news.")
    assert draft.source == "New.\nAn old ferry is slow.\nWe saw how the [old ferry](/a?b&c) sank. More old ferry news."
    assert draft.rich_text.count("<p>") == 3


@pytest.mark.parametrize(
    "edited", ["[We saw how the old ferry sank](/x).", "An old ferry, too.", "We saw the bold ferry"]
)
def test_a_link_is_left_out_once_its_words_are_gone_or_are_markup(edited):
    draft = linked("We saw how the old ferry sank.", edited)
    assert draft.source == edited
    assert draft.left_out == 1


def test_wrapped_lines_stay_one_paragraph():
    source = "We saw how the old ferry\nsank in the bay.\n\nIt was late."
    expected = '<p>We saw how the <a href="/a?b&amp;c">old ferry</a>\nsank in the bay.</p>\n<p>It was late.</p>'
    assert linked(source, source).rich_text == expected


@pytest.mark.parametrize(
    ("format_", "rest"),
    [
        ("markdown", "As shown [@oak]."),
        ("markdown", "A note.[^1]"),
        ("markdown", "Run `make`."),
        ("markdown", "See [more](more.md)."),
        ("markdown", "# More\n\n<div>A box</div>"),
        ("html", "<b>More</b> <!--more-->"),
        ("text", "> A quotation"),
        ("text", "As the mayor [sic](!) said."),
    ],
)
def test_links_go_in_by_the_format_that_the_draft_is_read_in(format_, rest):
    source = f"We saw how the old ferry sank.\n\n{rest}"
    draft = linked(source, source)
    assert detect_format(source) == format_
    assert ("[old ferry](/a?b&c)" in draft.source) == (format_ != "html")
    assert (draft.rich_text is None) == (format_ == "markdown")
