"""Reading Markdown: its prose, its front matter and its citations."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.draft import Draft, Excerpt, Position, Work, mark_citations, only_markers, protect
from haystack_fbc.readers.drafts.plain_text import is_headline
from haystack_fbc.readers.front_matter import split_front_matter
from haystack_fbc.readers.opening import read_text
from haystack_fbc.text.cleaning import HTML_COMMENT, prose, without_tag
from haystack_fbc.text.links import WIKI_LINK, by_name, hrefs_in, with_plain_addresses

if TYPE_CHECKING:
    from markdown_it.rules_inline import StateInline
    from markdown_it.token import Token

# The parser drops what lies deeper. A list and its item are a level each.
_DEEPEST = 100
# Pandoc's attributes follow a span, a link or a heading. "{-1, 0, 1}" is a set.
_ATTRIBUTES = re.compile(r"\{(?:-|[#.][^\W\d][^{}$]*+)\}|^:::.*", re.MULTILINE)
# As an item of a list, a footnote keeps its indented paragraphs.
_NOTE, _AS_ITEM = re.compile(r"^ {0,3}\[\^[^\s\]]++\]:[ \t]*", re.MULTILINE), "-   "
_DEFINITION = re.compile(r"^[:~] {3}(?=\S)", re.MULTILINE)
_NOTE_MARK = re.compile(r"\[\^[^\s\]]++\]")
_EXAMPLE_LABEL = re.compile(r"^ {0,3}\(?@([\w-]++)[.)] ", re.MULTILINE)
_NUMBERS, _INDEXED = re.compile(r"\d{1,3}(?:[ ,.]++\d++)*+"), re.compile(r"(?<=[A-Za-z0-9])")
# Pandoc takes a whole bibliography in the front matter.
_OWN_REFERENCES = re.compile(r"^references:.*(?:\n(?:[ -].*)?)*", re.MULTILINE)
_ID = re.compile(r"""(?<![\w-])id:\s*["']?([^\s,"'}]+)""")
_FORMULA = re.compile(r"\$\$[^$]++\$\$|\$(?!\s)[^$]++(?<!\s)\$(?!\d)")


def read_markdown(path: Path, encoding: str | None) -> Draft:
    return draft_of_markdown(read_text(path, encoding), path)


def draft_of_markdown(source: str, path: Path, *, has_title: bool = False) -> Draft:
    """Read Markdown. The path serves only to name the draft in an error."""
    fields, text = split_front_matter(source, path)
    draft, labels = Draft(fields, is_markdown=True), set(_EXAMPLE_LABEL.findall(text))
    lines = HTML_COMMENT.sub(lambda comment: re.sub(r"[^\n]", " ", comment[0]), source).split("\n")
    front_matter = [Excerpt(Position(1), source.removesuffix(text.lstrip("\n")))]
    draft.add(mark_citations(str(fields.pop("abstract", None) or "")), "line 1", front_matter)
    tokens = _parse(text, path)
    for index, token in enumerate(tokens):
        if token.type not in ("inline", "html_block"):
            continue
        start, end = token.map or (0, 0)
        place, written = f"line {start + 1}", [Excerpt(Position(start + 1), "\n".join(lines[start:end]))]
        words = mark_citations(_text_of(token), labels)
        draft.hrefs += _hrefs(token)
        is_first = not (draft.passages or draft.has_title or has_title)
        # A paragraph has three tokens, and its words are the second.
        before, is_last = tokens[max(index - 1, 0)], index == max(len(tokens) - 2, 0)
        if before.type == "heading_open":
            draft.add_heading(words, place, int(before.tag[1]), written)
        elif is_first and not is_last and is_headline(words):
            draft.add_heading(words, place, 1)
        else:
            draft.add(words, place, written, is_cell=before.type in ("th_open", "td_open"))
    draft.add(only_markers(mark_citations(str(fields.get("nocite") or ""))), "line 1", front_matter)
    if references := _OWN_REFERENCES.search(front_matter[0].text):
        draft.describe(dict.fromkeys(_ID.findall(references[0]), Work()))
    return draft


def _parse(text: str, path: Path) -> list["Token"]:
    """Parse CommonMark with tables, formulas, wiki links, footnotes and definitions. Every line keeps its number."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"maxNesting": _DEEPEST})
    parser.enable(["table", "strikethrough"]).disable("text_join")
    parser.inline.ruler.before("escape", "formula", _formula)
    parser.inline.ruler.before("link", "wiki_link", _wiki_link)
    text = HTML_COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), with_plain_addresses(text))
    tokens = parser.parse(_NOTE.sub(_AS_ITEM, _DEFINITION.sub(_AS_ITEM, text)))
    if any(token.level >= _DEEPEST - 1 for token in tokens):
        raise InputError(f"{path} nests its lists or quotations too deeply. The limit is about {_DEEPEST // 2} levels.")
    return tokens


def _formula(state: "StateInline", is_probing: bool) -> bool:
    """Keep a formula as it is written. Its stars and underscores are no emphasis."""
    if not (match := _FORMULA.match(state.src, state.pos, state.posMax)):
        return False
    if not is_probing:
        state.push("formula", "", 0).content = match[0]
    state.pos = match.end()
    return True


def _wiki_link(state: "StateInline", is_probing: bool) -> bool:
    """Read ``[[name|words]]`` as a link. With ``!`` before it, it embeds a file and has no words."""
    is_embed = state.src.startswith("!", state.pos)
    start = state.pos + 1 if is_embed else state.pos
    match = WIKI_LINK.match(state.src, start, state.posMax)
    # A matrix, a note's number and an index into a list are written like that too.
    if not match or _NUMBERS.fullmatch(match["name"]) or (not is_embed and _INDEXED.match(state.src, start)):
        return False
    if not is_probing:
        words = "" if is_embed else match["words"] or match["name"].replace("#", " ").strip()
        state.push("link_open", "a", 1).attrSet("href", by_name(match["name"]))
        state.push("text", "", 0).content = words
        state.push("link_close", "a", -1)
    state.pos = match.end()
    return True


def _text_of(token: "Token") -> str:
    if token.type == "html_block":
        return prose(token.content)
    parts = []
    for child in token.children or []:
        if child.type == "html_inline":
            parts.append(without_tag(child.content, token.content))
        elif child.type in ("softbreak", "hardbreak"):
            parts.append("\n")
        elif child.type == "text":
            parts.append(_NOTE_MARK.sub("", _ATTRIBUTES.sub("", child.content)))
        elif child.type == "text_special":
            # A backslash before a letter escapes nothing, and begins a LaTeX command.
            parts.append(child.content if len(child.content) > 1 else protect(child.content))
        elif child.type in ("code_inline", "formula"):
            parts.append(protect(child.content))
        elif child.type == "image":
            parts.append(only_markers(mark_citations(_text_of(child))))
    return "".join(parts)


def _hrefs(token: "Token") -> list[str]:
    parts = token.children or [token]
    links = [str(child.attrGet("href")) for child in parts if child.type == "link_open"]
    return links + [href for child in parts if child.type.startswith("html") for href in hrefs_in(child.content)]
