"""Reading the article in a saved web page, without its menus and comments."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.drafts.plain_text import paragraphs
from haystack_fbc.readers.front_matter import split_front_matter
from haystack_fbc.readers.opening import open_bytes, read_text
from haystack_fbc.support import limits
from haystack_fbc.support.importing import import_extra
from haystack_fbc.text.cleaning import BLOCK_TAGS, blank_markup, prose, squeeze
from haystack_fbc.text.links import hrefs_in
from haystack_fbc.text.markup import Tag, markup_in

# A page in UTF-16 has a zero between its letters.
_WHOLE_PAGE = re.compile(r"<(?:!doctype|html|head|body|meta|title|nav|footer)\b|\0", re.IGNORECASE)
_EMPTY_PAGE = "<html><body><p></p><p></p></body></html>"
# Whatever names other articles changes with each new one. Our own box is a list of the class related-links.
_OTHER_ARTICLES = (
    "//nav | //aside | //*[@role='navigation' or @role='complementary'] | //a[@rel='prev' or @rel='next']"
    " | //*[contains(concat(' ', @class, ' '), ' related-links ')]"
)
_FRAME = (
    "//header[not(ancestor::article or ancestor::main)] | //footer | //*[@role='banner' or @role='contentinfo']"
    " | //body//script | //body//style | //body//template"
)
# A pasted embed may bring its own. A browser reads on after it, and the parser does not.
_PAGE_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
# The parser stops at 256 levels, and drops the rest of the page.
_TOO_DEEP, _DEEPEST_KEPT, _PILED_UP = 250, 60, 20
# These tell the article from the rest of a page, or hold no other element, or end without an end tag.
_ALWAYS_KEPT = frozenset(
    """
    a area aside base body br col embed footer h1 h2 h3 h4 h5 h6 head hr html img input link main meta nav option p
    script source style template time title track wbr
    """.split()
)
_PARTING = BLOCK_TAGS | {"td", "th", "dd", "dt", "pre", "center"}
_HEADING = re.compile(r"\s*<h1\b[^<>]*>(.{1,500}?)</h1>", re.IGNORECASE | re.DOTALL)


def read_web_page(path: Path, encoding: str | None) -> Draft:
    page = parse_page(path, encoding)
    return _read_fragment(read_text(path, encoding), path) if page is None else article_in(page)


def parse_page(path: Path, encoding: str | None) -> Any:
    """Return a page's tree, or ``None`` if the file is no whole page."""
    with warnings.catch_warnings(action="ignore"):
        trafilatura = import_extra("trafilatura", "files", f"Reading {path}")
    # A page declares its own encoding, which the library reads.
    with open_bytes(path) as file:
        page = read_text(path, encoding) if encoding else file.read(limits.DOCUMENT_CHARACTERS + 1)
    limits.check_length(len(page), path)
    if not _WHOLE_PAGE.search(page if isinstance(page, str) else page.decode("latin-1")):
        return None
    html = _PAGE_END.sub("", trafilatura.utils.decode_file(page))
    if _is_too_deep(tree := trafilatura.load_html(html)):
        tree = trafilatura.load_html(_flattened(html))
        if _is_too_deep(tree):
            raise InputError(f"{path} nests its elements over {_TOO_DEEP} deep. Close the tags that it leaves open.")
    return trafilatura.load_html(_EMPTY_PAGE) if tree is None else tree.getroottree().getroot()


def _is_too_deep(tree: Any) -> bool:
    return tree is not None and bool(tree.xpath("/*" * _TOO_DEEP))


def _flattened(html: str) -> str:
    """Return a page without the tags that make it deep, but with all of its text.

    An old page may leave a tag open in every paragraph, and each nests the rest more deeply.
    """
    tags = list(_nested_tags(html))
    repeats = Counter(opening for tag, opening, depth in tags if depth > _DEEPEST_KEPT and not tag.is_end)
    parts, done = [], 0
    for tag, opening, depth in tags:
        # A tag that piles up goes at every depth, or the innermost would hold most text, and pass for the article.
        if depth > _DEEPEST_KEPT or repeats[opening] > _PILED_UP:
            parts += [html[done : tag.start], "<br>" if tag.name in _PARTING else ""]
            done = tag.end
    return "".join([*parts, html[done:]])


def _nested_tags(html: str) -> Iterator[tuple[Tag, str, int]]:
    """Yield each tag that may be taken out, with its element's start tag as written, and that element's depth."""
    opened: list[tuple[str, str]] = []
    counts: Counter[str] = Counter()
    for tag in (each for each in markup_in(html) if each.name and each.name not in _ALWAYS_KEPT):
        if not tag.is_end:
            opened.append((tag.name, opening := html[tag.start : tag.end]))
            counts[tag.name] += 1
            yield tag, opening, len(opened)
        elif counts[tag.name]:
            name = None
            while name != tag.name:
                name, opening = opened.pop()
                counts[name] -= 1
            yield tag, opening, len(opened) + 1


def article_in(page: Any) -> Draft:
    import trafilatura

    bare = without_frame(page)
    with warnings.catch_warnings(action="ignore"):
        # A wider search would take a year in the footer for the date.
        dating = {"extensive_search": False, "original_date": True}
        about = trafilatura.extract_metadata(_without(page, _OTHER_ARTICLES), date_config=dating)
        article: Any = trafilatura.bare_extraction(deepcopy(bare), include_comments=False)
    known = {"title": about.title, "date": about.date, "url": about.url, "language": page.get("lang", "").strip()}
    draft, text = Draft({name: value for name, value in known.items() if value}), article.text if article else ""
    draft.hrefs = _links_in_article(bare, text or "")
    lines = (line for line in (text or "").splitlines() if line.strip() not in ("", about.title))
    for number, line in enumerate(lines, start=1):
        draft.add(line, f"paragraph {number}")
    return draft


def without_frame(page: Any) -> Any:
    """Return a copy of the page, without what stands around every article of its site."""
    return _without(page, f"{_OTHER_ARTICLES} | {_FRAME}")


def meta_of(page: Any, name: str) -> str:
    named = (each for each in page.iter("meta") if name in (each.get("name", "").lower(), each.get("property")))
    return ", ".join(dict.fromkeys(each.get("content", "").strip() for each in named))


def _without(page: Any, paths: str) -> Any:
    copy = deepcopy(page)
    # A theme may put its article inside any of these.
    for element in (each for each in copy.xpath(paths) if not each.xpath(".//main | .//article[not(ancestor::aside)]")):
        element.drop_tree()
    return copy


def _links_in_article(page: Any, text: str) -> list[str]:
    """A menu's links are left out with the menu. Asking the library for links would change the text."""
    article = "".join(text.split())
    own = (each for each in page.iter("p", "li") if "".join(each.text_content().split()) in article)
    return [link.get("href") for each in own for link in each.iter("a") if link.get("href")]


def _read_fragment(text: str, path: Path) -> Draft:
    """A fragment, such as a post of Jekyll's, is all article."""
    fields, markup = split_front_matter(text, path)
    draft = Draft(fields, hrefs=hrefs_in(markup))
    if not draft.has_title and (heading := _HEADING.match(markup)):
        draft.fields["title"], markup = prose(heading[1]), markup[heading.end() :]
    for number, (_, paragraph) in enumerate(paragraphs(blank_markup(markup)), start=1):
        draft.add(squeeze(paragraph), f"paragraph {number}")
    return draft
