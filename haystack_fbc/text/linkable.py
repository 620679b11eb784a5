"""Finding the words of a draft that may become a link, and putting links there.

Links go only in running text. Every offset is into the source, whether that is HTML, Markdown or plain text.
"""

import html
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_inline
from markdown_it.rules_inline import StateInline

from haystack_fbc.support.caching import lazy
from haystack_fbc.text.cleaning import FILLER, MARKUP_FIELD, as_read, blank_markup, html_tags, squeeze
from haystack_fbc.text.formats import DetectedFormat, detect_format
from haystack_fbc.text.sentences import Span, split_sentences
from haystack_fbc.text.terms import HAN, is_spaced, located_terms, term_keys

_NO_LINKS_WITHIN = frozenset(
    """
    a audio button canvas code figcaption h1 h2 h3 h4 h5 h6 head iframe kbd label math nav noscript object pre samp
    select svg template textarea title video xmp
    """.split()
)
# What neither parser knows of.
_NOT_RUNNING_TEXT = re.compile(
    r"""
    \A\s*+(?:---|\+\+\+)\r?\n(?s:.*?)\n(?:---|\+\+\+)                # Front matter
    | \{[{%](?:[^{}]|\{(?![{%])|(?<![}%])\}(?!\}))*+\}\}?              # A site generator's tags
    | \{[#.:][^{}]*+\} | \$\$[^$]++\$\$ | \$(?![\s\d])[^$\n]++(?<!\s)\$  # Attributes and formulas
    | \[(caption|code|embed)\b[^\[]*+\[/\1\]                         # WordPress's shortcodes
    | \[(?:[^\[\]]|\[[^\[\]]*+\])*+\](?:\([^()]*+\))?                # Other shortcodes, wiki links and notes
    | (?:https?://|www\.)[^\s<]++ | (?<![^\s>])[^\s@<>]*+@[^\s<]++   # Addresses
    """,
    re.VERBOSE,
)
_CREDIT_OR_DATELINE = re.compile(
    r"""
    (?:\b(?:AP|AFP|Reuters|REUTERS|EPA)(?:\ Photos?)?\ ?/|\bGetty\ Images\b)[^\n)]{0,80}
    | (?:^[ \t*_]*+|[(|]|(?<=\.\ ))(?i:photo|photograph|image|picture|illustration|credit|source)s?
      (?:\ credit)?(?::|\ by\ |\ courtesy\ |\ via\ )[^\n)]{0,120}
    | ^[ \t*_]*+(?:By\ [A-Z][^\n.]{0,80}|[A-Z][a-z]+day,\ [\w ,]{1,20}\d{4})[ \t\r]*+$
    | ^[ \t*_]*+[A-Z]{3}[\w .,'’-]{0,40}(?:\([\w ]{1,20}\)\ )?(?:[—–]|--?\ )
    """,
    re.VERBOSE | re.MULTILINE,
)
_QUOTATION_MARKS = re.compile(r"^[ \t>]++", re.MULTILINE)
_WORD = re.compile(rf"[{HAN}]{{1,2}}|[$€£]?[^\W_{HAN}](?:[^\W{HAN}]|{FILLER}|[-'’.,&]{FILLER}*+(?=[^\W_{HAN}]))*+%?")
# A link that held one end of an element or of an emphasis would break it.
_MARKUP_BETWEEN = re.compile(r"[<>*_~|\[\]{}\\]|\n\s*(?:\n|[-+>]|\d+\.)")
_FEWEST_WORDS = 4
_WIDEST_WRAPPING = 100
# After an edit, a link finds its words by the text on either side: by up to so much, and by no less than so much.
_CONTEXT, _LEAST_CONTEXT = 80, 6


class Word(NamedTuple):
    """A word of a sentence, with its offsets in the source."""

    start: int
    end: int
    text: str
    terms: tuple[str, ...]
    gap: str
    """What stands between it and the word before."""
    is_free: bool
    """Whether a link may hold it."""
    follows_freely: bool
    """Whether one link may hold it and the word before."""


@dataclass(frozen=True, eq=False)
class LinkableSentence:
    """A sentence in which some word may become a link."""

    span: Span
    blanked: str
    """The sentence at its own length, with its markup blanked."""
    words: list[Word]

    @lazy
    def text(self) -> str:
        return squeeze(self.blanked)

    @lazy
    def pair_keys(self) -> set[tuple[int, int]]:
        """The keys of each pair of adjacent terms."""
        return set(pairwise(term_keys(term for word in self.words for term in word.terms).tolist()))

    def in_text(self, span: Span) -> Span:
        """Return where some of its words are in ``text``."""
        start, end = (at - self.span.start for at in span)
        return Span(len(squeeze(f"{self.blanked[:start]}.")) - 1, len(squeeze(self.blanked[:end])))


class AcceptedLink(NamedTuple):
    """A link with the text around its words, by which they can be found again after the draft was edited."""

    before: str
    words: str
    after: str
    address: str

    @classmethod
    def at(cls, source: str, span: Span, address: str) -> "AcceptedLink":
        start, end = span
        return cls(source[max(start - _CONTEXT, 0) : start], source[start:end], source[end : end + _CONTEXT], address)


class LinkedDraft(NamedTuple):
    """A draft with the accepted links in it."""

    source: str
    rich_text: str | None
    """The same as HTML, for an editor that takes rich text. Markdown has none."""
    left_out: int
    """How many links' words are no longer in its running text."""


def linkable_sentences(source: str, language: str | None = None) -> list[LinkableSentence]:
    """Return the sentences in which some word could become a link."""
    format_ = detect_format(source)
    text = blank_markup(as_read(source, {MARKUP_FIELD: "html"}) if format_ == "html" else source)
    mask = _no_link_mask(source, format_)
    for match in _CREDIT_OR_DATELINE.finditer(text):
        mask[match.start() : match.end()] = b"\1" * len(match[0])
    sentences = []
    for span in split_sentences(text, language):
        words, before = list[Word](), span.start
        for (start, end), terms in _words_with_terms(text, span, language):
            is_free = not (any(mask[start:end]) or _MARKUP_BETWEEN.search(source[start:end].replace("_", "")))
            follows = not (any(mask[before:start]) or _MARKUP_BETWEEN.search(source, before, start))
            words.append(Word(start, end, squeeze(text[start:end]), tuple(terms), text[before:start], is_free, follows))
            before = end
        if len(words) >= _FEWEST_WORDS and any(word.is_free for word in words):
            sentences.append(LinkableSentence(span, text[span.start : span.end], words))
    return sentences


def _words_with_terms(text: str, sentence: Span, language: str | None) -> list[tuple[Span, list[str]]]:
    """Return each word of a sentence, with the terms that begin in it."""
    words = [(Span(*match.span()), list[str]()) for match in _WORD.finditer(text, *sentence)]
    starts = [span.start for span, _ in words]
    for start, _, term in located_terms(text[sentence.start : sentence.end], language) if words else ():
        words[max(bisect_right(starts, sentence.start + start) - 1, 0)][1].append(term)
    return words


def with_links(source: str, links: Sequence[AcceptedLink]) -> LinkedDraft:
    """Put the links into a draft, in its own format. Any other text takes them as Markdown does."""
    format_ = detect_format(source)
    mask, addresses = _no_link_mask(source, format_), {}
    for link in links:
        if span := _find_again(link, source, mask):
            addresses[span] = link.address
            mask[span.start : span.end] = b"\1" * len(link.words)

    def linked(template: str, escape: Callable[[str], str] = str, escape_address: Callable[[str], str] = str) -> str:
        parts, done = [], 0
        for (start, end), address in sorted(addresses.items()):
            parts += [escape(source[done:start]), template.format(escape_address(address), escape(source[start:end]))]
            done = end
        return "".join([*parts, escape(source[done:])])

    left_out, as_html = len(links) - len(addresses), '<a href="{0}">{1}</a>'
    if format_ == "html":
        result = linked(as_html, escape_address=html.escape)
        has_paragraphs = any(tag.name in ("p", "div", "br", "li") for tag in html_tags(source))
        return LinkedDraft(result, result if has_paragraphs else _as_paragraphs(result, r"\n\s*\n"), left_out)
    breaks = r"\n\s*\n" if _is_wrapped(source) else r"\n"
    rich_text = _as_paragraphs(linked(as_html, html.escape, html.escape), breaks) if format_ != "markdown" else None
    return LinkedDraft(linked("[{1}]({0})"), rich_text, left_out)


def _as_paragraphs(text: str, breaks: str) -> str:
    return "\n".join(f"<p>{paragraph}</p>" for paragraph in re.split(breaks, text) if paragraph.strip())


def _is_wrapped(text: str) -> bool:
    """Whether an editor broke the lines of a plain text. Otherwise each line is a paragraph."""
    return max(map(len, text.split("\n"))) <= _WIDEST_WRAPPING and bool(re.search(r"[\w,] ?\r?\n[a-z]+ ", text))


def _find_again(link: AcceptedLink, source: str, mask: bytearray) -> Span | None:
    """Return where the link's words stand with most of their former context, if that is in running text."""

    def context(span: Span) -> int:
        before, _, after, _ = AcceptedLink.at(source, span, "")
        return _common_prefix_length(before[::-1], link.before[::-1]) + _common_prefix_length(after, link.after)

    words, letter = re.escape(link.words), rf"[^\W_{HAN}]"
    whole_words = re.finditer(f"(?<!{letter}){words}(?!{letter})" if is_spaced(link.words) else words, source)
    best = max((Span(*match.span()) for match in whole_words), key=context, default=None)
    is_there = best and context(best) >= min(_LEAST_CONTEXT, len(link.before + link.after))
    return best if best and is_there and not any(mask[best.start : best.end]) else None


def _common_prefix_length(one: str, other: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _no_link_mask(source: str, format_: DetectedFormat) -> bytearray:
    """Return a byte for each character, which is 1 where it is not running text."""
    mask = bytearray(len(source))

    def forbid(start: int, end: int) -> None:
        mask[start:end] = b"\1" * (end - start)

    without_code = list(source)
    if format_ != "html":
        for (start, end), is_html in _markdown_structure(source):
            forbid(start, end)
            if not is_html:
                # A tag that is quoted as code opens no element.
                without_code[start:end] = " " * (end - start)
    for span in _html_structure("".join(without_code)):
        forbid(*span)
    for match in _NOT_RUNNING_TEXT.finditer(source):
        forbid(*match.span())
    for match in re.finditer(r"[!\]]\w", source) if format_ != "html" else ():
        # Markdown would read a link there as an image, or as another link's label.
        forbid(*match.span())
    if format_ in ("text", "latex") and not _is_wrapped(source):
        for match in re.finditer("\n", source):
            forbid(*match.span())
    return mask


def _html_structure(source: str) -> Iterator[Span]:
    """Yield the tags, and the elements that may hold no link."""
    depths, done = Counter[str](), 0
    for tag in html_tags(source):
        yield Span(done if depths.total() else tag.start, tag.end)
        done = tag.end
        if tag.name == "body":
            # The head's end tag is optional.
            depths.clear()
        elif tag.name in _NO_LINKS_WITHIN and not source.endswith("/>", 0, tag.end):
            depths[tag.name] = max(depths[tag.name] + (-1 if tag.is_end else 1), 0)
    if depths.total():
        yield Span(done, len(source))


def _markdown_structure(source: str) -> Iterator[tuple[Span, bool]]:
    """Yield whatever is not a paragraph's own words, and whether it is HTML."""
    parser, lines = _markdown_parser(), re.split(r"(?<=\n)|(?<=\r)(?!\n)", source)
    starts = [0, *accumulate(map(len, lines))]
    written = [line for line in lines[1:] if line.strip()]
    if len(written) > 1 and all(line[0] in " \t" for line in written):
        # A word processor indents every paragraph, which makes none of them code.
        lines = [line.lstrip(" \t") for line in lines]
    environment: dict[str, object] = {}
    done = 0
    for token in parser.parse("".join(lines), environment):
        if token.map and token.type in ("paragraph_open", "html_block"):
            start, end = (starts[line] for line in token.map)
            yield Span(done, start), False
            done = end
            if token.type == "html_block":
                yield Span(start, end), True
                continue
            paragraph = _QUOTATION_MARKS.sub(lambda marks: " " * len(marks[0]), source[start:end])
            spans: list[tuple[int, int, bool]] = []
            parser.inline.parse(paragraph, parser, environment | {"paragraph": paragraph, "spans": spans}, [])
            yield from ((Span(start + first, start + last), is_html) for first, last, is_html in spans)
    yield Span(done, len(source)), False


@cache
def _markdown_parser() -> MarkdownIt:
    """Return a parser of blocks, whose inline rules note the offsets that they take. Its tokens have only lines."""

    def noting(name: str, state: StateInline, is_probing: bool) -> bool:
        start = state.pos
        is_matched = getattr(rules_inline, name)(state, is_probing)
        # An image's description is parsed as a text of its own.
        if is_matched and not is_probing and state.src is state.env["paragraph"]:
            state.env["spans"].append((start, state.pos, name == "html_inline"))
        return is_matched

    parser = MarkdownIt("commonmark").enable("table").disable("text_join")
    parser.core.ruler.disable("inline")
    for name in ("backtick", "link", "image", "autolink", "html_inline", "escape"):
        parser.inline.ruler.at("backticks" if name == "backtick" else name, partial(noting, name))
    return parser
