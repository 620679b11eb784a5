"""Blanking out markup, while every character keeps its offset in the text.

A document's source may say what its markup is. Where it does not, each tag is judged on its own.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache, partial
from html import unescape
from typing import Any, Literal, NamedTuple

HTML_COMMENT = re.compile(r"<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->")
_MARKUP = re.compile(
    # A block that is never closed is prose about markup. Stopping at the next opening keeps the search linear.
    r"<(style|script)\b[^<>]*>(?:[^<]++|<(?!/?\1\b))*+</\1\s*>"
    f"|{HTML_COMMENT.pattern}"
    r"|<!doctype[^<>]*>"
    # An attribute must have a value, so that the mathematics in "a<b and c>d" stays. After a bare one, a quoted value.
    r"|</?([a-z][a-z0-9]*+)(?:\s++[\w:-]++\s*+=[^<>]*+|(?:\s++[\w:-]++){2,9}=[\"'][^<>]*+)?\s*+/?>",
    re.IGNORECASE | re.DOTALL,
)
# Markdown and WordPress's shortcodes, in the forms that prose never takes. Of a link, the words stay.
_LIGHT_MARKUP = re.compile(
    r"!\[[^\[\]\n]*+\]\([^()\n]*+\)|\[(?=[^\[\]\n]++\]\((?:https?:|/|#))|\]\((?:https?:|/|#)[^()\n]*+\)"
    r"|\[/[a-z_]++\]|\[[a-z_]++ [a-z_]++=[^\[\]\n]*+\]|(?<![\w*])\*\*(?=\w)|(?<=[^\s*])\*\*(?![\w*])|^#{1,6} ",
    re.MULTILINE,
)
# Hugo's shortcodes, and Liquid's tags and variables.
_TEMPLATE_TAG = re.compile(
    r"\{\{[<%](?:[^{}]|\{(?!\{)|\}(?!\}))*+\}\}|\{%-? ?[a-z][^{}]*?%\}|\{\{-? [a-z_]++[.| ][^{}\n]*+\}\}"
)
BLOCK_TAGS = frozenset("p div br li tr h1 h2 h3 h4 h5 h6 blockquote section article figcaption title".split())
_ELEMENTS = BLOCK_TAGS | frozenset(
    """
    a abbr address area aside audio b base bdi bdo big body button caption center cite code col colgroup dd del details
    dfn dl dt em embed figure font footer form head header hr html i iframe img input ins kbd label link main mark meta
    nav nobr noscript object ol option picture pre q s samp small source span strike strong sub summary sup svg table
    tbody td tfoot th thead time tt u ul var video wbr
    """.split()
)
_ANY_TAG = re.compile(r"<(/?[A-Za-z][A-Za-z0-9]*+)[\s>]")
_CHARACTER_REFERENCE = re.compile(r"&#?\w{2,8};")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufeff\u200b\u202a-\u202e\u2066-\u2069]")
# Fills the room that markup inside a word leaves. Python counts it as white space.
FILLER = "\x1f"
# Until a text is shown, these stand for the characters that begin markup elsewhere. Unicode keeps them for such uses.
_STAND_INS = {"<": "\ufdd6", "&": "\ufdd7", "**": "\ufdd8\ufdd8"}


def blank_markup(content: str) -> str:
    """Return a text of the same length, with white space in place of markup and control characters."""
    text = _UNPRINTABLE.sub(" ", content)
    if "{" in text:
        text = _TEMPLATE_TAG.sub(lambda match: " " * len(match[0]), text)
    if "<" in text:
        text = _MARKUP.sub(partial(_blank_tag, frozenset(_ANY_TAG.findall(text))), text)
    # These searches take a small part of the pattern's time.
    if "](" in text or "[/" in text or ("]" in text and "=" in text) or "**" in text or "# " in text:
        text = _LIGHT_MARKUP.sub(lambda match: FILLER * len(match[0]), text)
    return _CHARACTER_REFERENCE.sub(_decode_reference, text) if "&" in text else text


def squeeze(blanked: str) -> str:
    """Return a piece of ``blank_markup``'s output on one line, with single spaces."""
    return " ".join(unfilled(blanked).split())


def unfilled(blanked: str) -> str:
    """Return a piece of ``blank_markup``'s output with its own characters, and its own white space."""
    text = blanked.replace(FILLER, "")
    return text if text.isascii() else text.replace("\ufdd6", "<").replace("\ufdd7", "&").replace("\ufdd8", "*")


def as_literal(text: str, marks: Iterable[str] = _STAND_INS) -> str:
    """Return a text of the same length, in which ``blank_markup`` takes none of these marks for markup."""
    for mark in marks:
        text = text.replace(mark, _STAND_INS[mark])
    return text


def prose(text: str) -> str:
    """Return the words of ``text`` on one line, without markup."""
    return squeeze(blank_markup(text))


def printable(text: str) -> str:
    """Return ``text`` without the control characters that a terminal would obey, or that reverse its direction."""
    return _UNPRINTABLE.sub(" ", text).replace("\r", " ")


def without_tag(tag: str, text: str) -> str:
    """Return what stands for one tag of ``text``: a line break, nothing, or the tag itself if it is no markup."""
    blanked = _MARKUP.sub(partial(_blank_tag, _tags_in(text)), tag)
    return blanked.strip() or ("\n" if "\n" in blanked else "")


@lru_cache(maxsize=1)
def _tags_in(text: str) -> frozenset[str]:
    return frozenset(_ANY_TAG.findall(text))


def _blank_tag(tags: frozenset[str], match: re.Match[str]) -> str:
    """Blank a tag out, unless it is a word such as ``<unk>``: no element of HTML, and never closed."""
    name = match[2] or ""
    is_element = name.lower() in _ELEMENTS and (name.islower() or (name.isupper() and (len(name) > 1 or name == "P")))
    if name and not (is_element or "=" in match[0] or "/>" in match[0] or {name, f"/{name}"} <= tags):
        return match[0]
    return ("\n\n" if name.lower() in BLOCK_TAGS else "").ljust(len(match[0]))


def _decode_reference(match: re.Match[str]) -> str:
    return _UNPRINTABLE.sub(" ", unescape(match[0])).ljust(len(match[0]), FILLER)


# What a source says of its own markup, and the HTML and JATS in a paper's title or abstract

MARKUP_FIELD = "fbc_markup"
"""The field of ``meta`` that names a text's markup. It is stored only where guessing would read the text otherwise."""

Markup = Literal["html", "none"]

# Publishers' tags for a title's or an abstract's formatting. Any other, such as <s> or <think>, is one of its words.
_INLINE = "i|b|u|em|strong|italic|bold|sc|scp|span|a|sub|sup|inf"
_BLOCK = "p|br|div|h[1-6]|li|[ou]l"
_FORMATTING = re.compile(rf"</(?:{_INLINE}|{_BLOCK}|(?:jats|mml|ce|ns\d):[\w-]+)>|<br ?/>|<jats:", re.IGNORECASE)
_FORMATTING_TAG = re.compile(
    rf"</?(?:(?P<block>{_BLOCK}|\w+:(?:p|title|sec))|{_INLINE}|(?:jats|mml|ce|ns\d):[\w-]+)(?:\s[\w:-]+=[^<>]*+)?\s?/?>",
    re.IGNORECASE,
)
_ABSTRACT_HEADING = re.compile(r"<(jats:title|h\d)>\s*(?:abstract|summary)\s*</\1>", re.IGNORECASE)
_SCRIPT = re.compile(r"<((?:\w+:)?(?:sup|sub|inf))>([^<>]*+)</\1>", re.IGNORECASE)
_SCRIPTED = "0123456789+-−–=()"
_SCRIPTS = {"^": str.maketrans(_SCRIPTED, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾"), "_": str.maketrans(_SCRIPTED, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")}
# A ">" inside a quoted value ends no tag. What is no tag, such as Word's <![if …]>, ends at the first one.
_HTML_TAG = re.compile(
    r"""<(?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))*+>|<[!?/][^>]*+>"""
)
_CODE_ENDS = {name: re.compile(rf"</{name}[\s/>]", re.IGNORECASE) for name in ("script", "style")}


class Tag(NamedTuple):
    """A tag, comment or declaration of HTML, with its offsets."""

    start: int
    end: int
    name: str
    """In lower case. It is empty for a comment, a declaration, or the code inside a script or a style."""
    is_end: bool


def as_read(text: str | None, meta: Mapping[str, Any]) -> str:
    """Return a document's text at its own length, in a form that ``blank_markup`` reads as the source means it."""
    markup = meta.get(MARKUP_FIELD)
    if markup == "html":
        return _without_tags(text or "")
    return as_literal(text or "") if markup == "none" else text or ""


def markup_field(markup: Markup | None, *texts: str) -> dict[str, Markup]:
    """Return what to add to ``meta``, so that these texts are read as their source means them."""
    if not markup:
        return {}
    field = {MARKUP_FIELD: markup}
    doubtful = (text for text in texts if "<" in text or "&" in text or "**" in text)
    return field if any(prose(as_read(text, field)) != prose(text) for text in doubtful) else {}


def markup_of_abstract(text: str) -> Markup | None:
    """Return "none" for an abstract in plain text, and ``None`` for one that has kept tags or entities."""
    return None if _FORMATTING.search(text) or "&amp;" in text else "none"


def without_formatting(text: str) -> str:
    """Return a paper's title or abstract as plain text, without the HTML or JATS that publishers leave in it."""
    if "<" in text and _FORMATTING.search(text):
        text = _ABSTRACT_HEADING.sub("", text)
        text = _SCRIPT.sub(lambda tag: as_script("^" if tag[1].lower().endswith("sup") else "_", tag[2]), text)
        paragraphs = _FORMATTING_TAG.sub(lambda tag: "\n\n" if tag["block"] else "", text).split("\n\n")
        text = "\n\n".join(" ".join(paragraph.split()) for paragraph in paragraphs if paragraph.strip())
    return _CHARACTER_REFERENCE.sub(lambda reference: unescape(reference[0]), text)


def as_script(sign: str, text: str) -> str:
    """Return a superscript (``^``) or a subscript (``_``) in Unicode's own characters, or else as TeX writes it."""
    if not text.strip(_SCRIPTED):
        return text.translate(_SCRIPTS[sign])
    if text in ("st", "nd", "rd", "th", "®", "™", "*", "†"):
        return text
    return f"{sign}{text}" if text.isalnum() else f"{sign}{{{text}}}"


def html_tags(html: str) -> Iterator[Tag]:
    """Yield the tags, comments and declarations of HTML, where a browser finds them. One that never ends is text.

    It takes linear time, which ``html.parser`` does not where many tags never end.
    """
    # Whatever begins before the last ">" finds an end, so no search fails after reading all the rest.
    limit, last_comment_end, at = html.rfind(">") + 1, html.rfind("-->"), 0
    while match := _HTML_TAG.search(html, at, limit):
        start, at = match.span()
        name = (match["name"] or "").lower()
        if html.startswith("<!--", start):
            if last_comment_end < start + len("<!"):
                continue
            at = html.index("-->", start + len("<!")) + len("-->")
        yield Tag(start, at, name, is_end=bool(match["slash"]))
        if name in _CODE_ENDS and not (match["slash"] or match[0].endswith("/>")):
            closing = _CODE_ENDS[name].search(html, at)
            start, at = at, closing.start() if closing else len(html)
            yield Tag(start, at, "", is_end=False)


def _without_tags(html: str) -> str:
    """Return HTML at its own length, with its tags blanked and any other ``<`` kept as text."""
    parts, done = [], 0
    for tag in html_tags(html):
        filling = "\n\n" if tag.name in BLOCK_TAGS else ""
        parts += [as_literal(html[done : tag.start], "<"), filling.ljust(tag.end - tag.start)]
        done = tag.end
    return "".join([*parts, as_literal(html[done:], "<")])
