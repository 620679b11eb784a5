"""What a document's source says of its markup. Where it says nothing, ``cleaning`` guesses tag by tag."""

import re
from collections.abc import Iterator, Mapping
from html import unescape
from typing import Any, Literal, NamedTuple

from haystack_fbc.text.cleaning import BLOCK_TAGS, as_literal, prose

MARKUP_FIELD = "fbc_markup"
"""It is stored only where the guess would read the text otherwise."""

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
_CHARACTER_REFERENCE = re.compile(r"&#?\w{2,8};")
_SCRIPTED = "0123456789+-−–=()"
_SCRIPTS = {"^": str.maketrans(_SCRIPTED, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁼⁽⁾"), "_": str.maketrans(_SCRIPTED, "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₌₍₎")}
# A ">" inside a quoted value ends no tag. What is no tag, such as Word's <![if …]>, ends at the first one.
_MARKUP = re.compile(
    r"""<(?P<slash>/?)(?P<name>[a-zA-Z][^\s/>]*+)(?:[^>=]++|=\s*+(?:"[^"]*+"|'[^']*+'|[^\s>]*+))*+>|<[!?/][^>]*+>"""
)
_CODE_ENDS = {name: re.compile(rf"</{name}[\s/>]", re.IGNORECASE) for name in ("script", "style")}


class Tag(NamedTuple):
    start: int
    end: int
    name: str
    """In lower case. It is empty for a comment, a declaration, or the code inside a script or a style."""
    is_end: bool


def as_read(text: str | None, meta: Mapping[str, Any]) -> str:
    """Return a document's text at its own length, in a form that ``blank_markup`` reads as the source means it."""
    markup = meta.get(MARKUP_FIELD)
    return _without_tags(text or "") if markup == "html" else as_literal(text or "") if markup == "none" else text or ""


def markup_field(markup: Markup | None, *texts: str) -> dict[str, Markup]:
    """Return what to add to ``meta``, so that these texts are read as their source means them."""
    if not markup:
        return {}
    field = {MARKUP_FIELD: markup}
    doubtful = (text for text in texts if "<" in text or "&" in text or "**" in text)
    return field if any(prose(as_read(text, field)) != prose(text) for text in doubtful) else {}


def markup_of_abstract(text: str) -> Markup | None:
    """An abstract is plain text, though some exports keep its italics and subscripts as tags."""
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


def markup_in(html: str) -> Iterator[Tag]:
    """Yield the tags, comments and declarations of HTML, where a browser finds them. One that never ends is text.

    It takes linear time, which ``html.parser`` does not where many tags never end.
    """
    # Whatever begins before the last ">" finds an end, so no search fails after reading all the rest.
    limit, last_comment_end, at = html.rfind(">") + 1, html.rfind("-->"), 0
    while found := _MARKUP.search(html, at, limit):
        start, at = found.span()
        name = (found["name"] or "").lower()
        if html.startswith("<!--", start):
            if last_comment_end < start + len("<!"):
                continue
            at = html.index("-->", start + len("<!")) + len("-->")
        yield Tag(start, at, name, is_end=bool(found["slash"]))
        if name in _CODE_ENDS and not (found["slash"] or found[0].endswith("/>")):
            closing = _CODE_ENDS[name].search(html, at)
            start, at = at, closing.start() if closing else len(html)
            yield Tag(start, at, "", is_end=False)


def _without_tags(html: str) -> str:
    parts, done = [], 0
    for tag in markup_in(html):
        filling = "\n\n" if tag.name in BLOCK_TAGS else ""
        parts += [as_literal(html[done : tag.start], "<"), filling.ljust(tag.end - tag.start)]
        done = tag.end
    return "".join([*parts, as_literal(html[done:], "<")])
