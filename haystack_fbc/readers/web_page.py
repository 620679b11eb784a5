"""Reading a saved web page: its article without menus and comments, and its title, date and tags."""

import json
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.drafts.plain_text import paragraphs
from haystack_fbc.readers.front_matter import split_front_matter
from haystack_fbc.readers.opening import open_bytes, read_text
from haystack_fbc.support import limits
from haystack_fbc.support.importing import import_extra
from haystack_fbc.text.cleaning import BLOCK_TAGS, Tag, blank_markup, html_tags, prose, squeeze
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.links import hrefs_in

Element = Any
"""An element of lxml, which only the ``files`` extra installs."""

TITLE_SEPARATOR = re.compile(r"\s+(?:[|·•»«/–—-]|::|--)\s+|\s*[|｜]\s*|:\s+")
"""What parts a page's own title from its site's name."""

# A page in UTF-16 has a zero between its letters.
_WHOLE_PAGE = re.compile(r"<(?:!doctype|html|head|body|meta|title|nav|footer)\b|\0", re.IGNORECASE)
_EMPTY_PAGE = "<html><body><p></p><p></p></body></html>"
_FRAGMENT_HEADING = re.compile(r"\s*<h1\b[^<>]*>(.{1,500}?)</h1>", re.IGNORECASE | re.DOTALL)

# A pasted embed may bring its own. A browser reads on after it, and the parser does not.
_PAGE_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
_LINK_TAG = re.compile(r"<(/?)a[\s>]", re.IGNORECASE)
# The parser stops at 256 levels, and drops the rest of the page.
_TOO_DEEP, _DEEPEST_KEPT, _MOST_REPEATS = 250, 60, 20
# These tell the article from the rest of a page, or hold no other element, or end without an end tag.
_ALWAYS_KEPT = frozenset(
    """
    a area aside base body br col embed footer h1 h2 h3 h4 h5 h6 head hr html img input link main meta nav option p
    script source style template time title track wbr
    """.split()
)
_LINE_BREAKING = BLOCK_TAGS | {"td", "th", "dd", "dt", "pre", "center"}

# Whatever names other articles changes with each new one. Our own box is a list of the class related-links.
_NAVIGATION = (
    "//nav | //aside | //*[@role='navigation' or @role='complementary'] | //a[@rel='prev' or @rel='next']"
    " | //*[contains(concat(' ', @class, ' '), ' related-links ')]"
)
_PAGER_NAME = re.compile(
    r"(?:^|\s)(?:next-?prev|prev-?next|pager|pagination|post-nav(?:igation)?|breadcrumbs?)(?:\s|$)"
)
_PAGER_LABEL = re.compile(
    r"(?:prev(?:ious)?|next|older|newer)(?: posts?| page|(?: \w+)? ?:.*)?|[«←‹].*|.*[»→›]", re.IGNORECASE
)
_FRAME = (
    "//header[not(ancestor::article or ancestor::main)] | //footer | //*[@role='banner' or @role='contentinfo']"
    " | //body//script | //body//style | //body//template"
)

_DATE_NAMES = (
    *("article:published_time", "og:article:published_time", "datepublished", "dcterms.issued", "dcterms.created"),
    *("dc.date.issued", "citation_publication_date", "pubdate", "publishdate", "date", "dc.date", "dcterms.date"),
)
_YEAR_ONE = re.compile(r"(?<![\d.+-])000[01]\b")
_TAG_ADDRESS = re.compile(r"(?:^|/)tags?/[^/?#]+/?(?:index\.html)?$")
_SENTENCE = re.compile(r"^.{80}|^.{25,}[.!?]$|。")
_LONGEST_BYLINE = 100


def read_web_page(path: Path, encoding: str | None) -> Draft:
    """Read the article of a whole page, or all of an HTML fragment."""
    page = parse_page(path, encoding)
    return _read_fragment(read_text(path, encoding), path) if page is None else article_in(page)


def _read_fragment(text: str, path: Path) -> Draft:
    """Read a file that is all article, such as a post of Jekyll's."""
    fields, markup = split_front_matter(text, path)
    draft = Draft(fields, hrefs=hrefs_in(markup))
    if not draft.has_title and (heading := _FRAGMENT_HEADING.match(markup)):
        draft.fields["title"], markup = prose(heading[1]), markup[heading.end() :]
    for number, (_, paragraph) in enumerate(paragraphs(blank_markup(markup)), start=1):
        draft.add(squeeze(paragraph), f"paragraph {number}")
    return draft


# Parsing


def parse_page(path: Path, encoding: str | None) -> Element | None:
    """Return a page's tree, or ``None`` if the file is no whole page."""
    with warnings.catch_warnings(action="ignore"):
        trafilatura = import_extra("trafilatura", "files", f"Reading {path}")
    # A page declares its own encoding, which the library reads.
    with open_bytes(path) as file:
        page = read_text(path, encoding) if encoding else file.read(limits.DOCUMENT_CHARACTERS + 1)
    limits.check_length(len(page), path)
    if not _WHOLE_PAGE.search(page if isinstance(page, str) else page.decode("latin-1")):
        return None
    html = _with_links_closed(_PAGE_END.sub("", trafilatura.utils.decode_file(page)))
    if _is_as_deep_as(tree := trafilatura.load_html(html), _DEEPEST_KEPT):
        tree = trafilatura.load_html(_flattened(html))
        if _is_as_deep_as(tree, _TOO_DEEP):
            raise InputError(f"{path} nests its elements over {_TOO_DEEP} deep. Close the tags that it leaves open.")
    return trafilatura.load_html(_EMPTY_PAGE) if tree is None else tree.getroottree().getroot()


def _with_links_closed(html: str) -> str:
    """Close each link that is left open, at once. The text after it would be a link's, and be taken for a menu."""
    slashes = _LINK_TAG.findall(html)
    if slashes.count("") <= slashes.count("/"):
        return html
    links = [tag for tag in html_tags(html) if tag.name == "a"]
    followers = [*links[1:], None]
    ends = [
        tag.end
        for tag, follower in zip(links, followers, strict=False)
        if not tag.is_end and not (follower and follower.is_end)
    ]
    return "</a>".join(html[start:end] for start, end in pairwise([0, *ends, len(html)]))


def _is_as_deep_as(tree: Element | None, depth: int) -> bool:
    return tree is not None and bool(tree.xpath("/*" * depth))


def _flattened(html: str) -> str:
    """Return a page without the tags that make it deep, but with all of its text.

    An old page may leave a tag open in every paragraph, and each nests the rest more deeply.
    """
    tags = list(_nested_tags(html))
    repeats = Counter(opening for tag, opening, depth in tags if depth > _DEEPEST_KEPT and not tag.is_end)
    parts, done = [], 0
    for tag, opening, depth in tags:
        # A tag that piles up goes at every depth, or the innermost would hold most text, and pass for the article.
        if depth > _DEEPEST_KEPT or repeats[opening] > _MOST_REPEATS:
            parts += [html[done : tag.start], "<br>" if tag.name in _LINE_BREAKING else ""]
            done = tag.end
    return "".join([*parts, html[done:]])


def _nested_tags(html: str) -> Iterator[tuple[Tag, str, int]]:
    """Yield each tag that may be taken out, with its element's start tag as written, and that element's depth."""
    opened: list[tuple[str, str]] = []
    counts: Counter[str] = Counter()
    for tag in html_tags(html):
        if not tag.name or tag.name in _ALWAYS_KEPT:
            continue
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


# The article


def article_in(page: Element, site_names: Collection[str] = ()) -> Draft:
    """Return a page's article, with the fields that the page states.

    :param site_names: These are never a part of its title.
    """
    import trafilatura

    own_parts, body = without_navigation(page), without_frame(page)
    title = _title(page, body, {*site_names, meta_of(page, "og:site_name")})
    with warnings.catch_warnings(action="ignore"):
        # A wider search would take a year in the footer for the date.
        dating = {"extensive_search": False, "original_date": True, "deferred_url_extractor": True}
        guessed = trafilatura.extract_metadata(deepcopy(own_parts), date_config=dating)
        extracted: Any = trafilatura.bare_extraction(_without_empty_links(body), include_comments=False)
    fields = {
        "title": title or guessed.title,
        "date": stated_day(page) or _day_in_byline(own_parts) or guessed.date,
        "url": guessed.url,
        "language": page.get("lang", "").strip(),
        "tags": tags_of(own_parts),
        "description": meta_of(page, "og:description") or meta_of(page, "description"),
        "image": absolute_url(guessed.url or "", next(_metas(page, "og:image", "twitter:image"), "")),
    }
    text = (extracted and extracted.text) or ""
    draft = Draft({name: value for name, value in fields.items() if value}, hrefs=_links_in_article(body, text))
    lines = (line for line in text.splitlines() if line.strip() not in ("", fields["title"], *site_names))
    for number, line in enumerate(lines, start=1):
        draft.add(line, f"paragraph {number}")
    return draft


def without_navigation(page: Element) -> Element:
    """Return a copy of the page without its menus, its sidebars, and its links to the previous and next posts."""
    copy = deepcopy(page)
    _drop([*copy.xpath(_NAVIGATION), *filter(_is_pager, copy.xpath("//body//*[@id or @class] | //a"))])
    return copy


def without_frame(page: Element) -> Element:
    """Return a copy of the page without its navigation, header, footer, scripts and line of tags."""
    copy = without_navigation(page)
    around_tags = (link.getparent() for link in copy.iter("a") if _is_tag_link(link))
    _drop([*copy.xpath(_FRAME), *filter(_is_only_links, dict.fromkeys(around_tags))])
    return copy


def _is_only_links(element: Element) -> bool:
    """Whether an element has no words outside its links, but for a label such as "Tags:"."""
    unlinked = "".join(element.xpath(".//text()[not(ancestor::a)]"))
    return element.tag != "body" and sum(map(str.isalpha, unlinked)) <= len("Filed under")


def _is_pager(element: Element) -> bool:
    """Whether an element links to the previous or next post, or is a breadcrumb trail."""
    if _PAGER_NAME.search(f"{element.get('id', '')} {element.get('class', '')}".lower()):
        return True
    if element.tag != "a" or not _PAGER_LABEL.fullmatch(text_of(element)):
        return False
    # A link in a heading or a sentence is a part of it.
    parent = element.getparent()
    return parent.tag not in ("h1", "h2", "h3") and not any(map(str.isalpha, "".join(parent.xpath("text()"))))


def _drop(elements: Iterable[Element]) -> None:
    for element in dict.fromkeys(elements):
        # A theme may put its article inside any of these.
        if not element.xpath(".//main | .//article[not(ancestor::aside)]"):
            element.drop_tree()


def _without_empty_links(page: Element) -> Element:
    """Return a copy without the links that hold nothing. The library drops a short paragraph that has one."""
    copy = deepcopy(page)
    _drop(copy.xpath("//a[not(node())]"))
    return copy


def _links_in_article(page: Element, text: str) -> list[str]:
    """Return the targets of the links in the paragraphs of ``text``. Asking the library for them would change it."""
    article = "".join(text.split())
    own = (block for block in page.iter("p", "li") if "".join(block.text_content().split()) in article)
    return [link.get("href") for block in own for link in block.iter("a") if link.get("href")]


# What a page says of itself


def _title(page: Element, body: Element, site_names: Collection[str]) -> str | None:
    """Return the heading that the page's stated title names, or else that title without the site's name."""
    stated = [meta_of(page, "og:title"), *_json_ld_values(page, "headline"), *map(text_of, page.xpath("//head//title"))]
    titles = [title for title in (_without_site_name(title, site_names) for title in stated) if title]
    headings = [heading for heading in _opening_headings(body) if text_of(heading) not in ("", *site_names)]
    for text in map(text_of, headings):
        # What most titles begin with may be the name of a series, which the heading then has too.
        if titles and titles[0] in text and any(text in title for title in stated):
            return text
    for heading in headings:
        # Outside the article, a heading that ends the title is as likely to be the site's name.
        is_in_article = bool(heading.xpath("ancestor::article | ancestor::main"))
        for before, after in _halves(titles[0] if titles else ""):
            if text_of(heading) == before or (text_of(heading) == after and is_in_article):
                return text_of(heading)
            if text_of(heading) == after and heading.tag == "h1" and before not in map(text_of, headings):
                return before
    is_stated_for_sharing = any(_without_site_name(title, site_names) for title in stated[:-1])
    main_headings = [text_of(heading) for heading in headings if heading.tag == "h1"]
    return main_headings[0] if len(main_headings) == 1 and not is_stated_for_sharing else next(iter(titles), None)


def _opening_headings(body: Element) -> Iterator[Element]:
    """Yield the headings above the first paragraph. A later one, such as "References", heads only a section."""
    own_paragraphs = set(body.xpath("//article//p | //main//p") or body.iter("p"))
    for element in body.iter("h1", "h2", "p"):
        # A byline or a section's name may stand above the title, and is no sentence.
        if element in own_paragraphs and _SENTENCE.search(text_of(element)):
            return
        if element.tag != "p" and not element.xpath("(.//a | ancestor::a)[@href='/' or @rel='home']"):
            yield element


def _without_site_name(title: str, site_names: Collection[str]) -> str:
    for before, after in _halves(title):
        if after in site_names or before in site_names:
            return _without_site_name(before if after in site_names else after, site_names)
    return "" if title in site_names else title


def _halves(title: str) -> Iterator[tuple[str, str]]:
    """Yield what stands before and after each separator."""
    return ((title[: mark.start()], title[mark.end() :]) for mark in TITLE_SEPARATOR.finditer(title))


def stated_day(page: Element) -> str | None:
    """Return the day of publication in a page's metadata. The library would doubt an old one, or one to come."""
    microdata = page.xpath("//*[@itemprop='datePublished']/@content | //*[@itemprop='datePublished']/@datetime")
    first, *others = _DATE_NAMES
    return first_day(
        [*_metas(page, first), *_json_ld_values(page, "datePublished"), *microdata[:1], *_metas(page, *others)]
    )


def _day_in_byline(page: Element) -> str | None:
    """Return the day of the first ``<time>`` that is in no sentence or comment, and marks no update."""
    times = page.xpath(
        "//time[@datetime][not(ancestor::*[contains(@id, 'comment') or starts-with(@class, 'comment')])]"
        "[not(ancestor::footer) or ancestor::article]"
        "[contains(@class, 'publish') or not(contains(@class, 'update') or contains(@class, 'modif'))]"
    )
    own = (time for time in times if len("".join(time.xpath("../text()")).strip()) < _LONGEST_BYLINE)
    return first_day(time.get("datetime") for time in own if time.get("datetime")[:4].isdigit())


def first_day(values: Iterable[str]) -> str | None:
    """Return the day of the first value that is a date. Hugo writes the year 1 for a page that has none."""
    for value in values:
        with suppress(InputError):
            if not _YEAR_ONE.search(value):
                return iso_date(value)[: len("2000-01-01")]
    return None


def tags_of(page: Element) -> list[str]:
    """Return the tags in a page's metadata, or else those that it links to."""
    stated = [tag for tags in _metas(page, "article:tag", "keywords") for tag in tags.split(",")]
    links = (link for link in page.iter("a") if _is_tag_link(link))
    tags = (tag.strip().lstrip("#") for tag in (stated or map(text_of, links)))
    return list(dict.fromkeys(filter(None, tags)))


def _is_tag_link(link: Element) -> bool:
    return "tag" in link.get("rel", "").split() or bool(_TAG_ADDRESS.search(link.get("href", "")))


def meta_of(page: Element, name: str) -> str:
    """Return the content of the page's ``<meta>`` tags of this name, joined by commas."""
    return ", ".join(dict.fromkeys(_metas(page, name)))


def _metas(page: Element, *names: str) -> Iterator[str]:
    """Yield the content of each ``<meta>`` with one of these names, in the names' order."""
    for name in names:
        for meta in page.iter("meta"):
            is_named = name in (meta.get("name", "").lower(), meta.get("property"))
            if is_named and (content := " ".join(meta.get("content", "").split())):
                yield content


def _json_ld_values(page: Element, name: str) -> Iterator[str]:
    """Yield a property of the things that the page's JSON-LD describes, but not of those that they refer to."""
    for script in page.xpath("//script[@type='application/ld+json']/text()"):
        with suppress(ValueError, RecursionError, TypeError):
            data = json.loads(script, strict=False)
            for thing in data.get("@graph", [data]) if isinstance(data, dict) else data:
                if isinstance(thing, dict) and isinstance(thing.get(name), str):
                    yield prose(thing[name])


def text_of(element: Element) -> str:
    return " ".join(element.text_content().split())


def absolute_url(base: str, address: str | None) -> str:
    """Return a link's whole address, or nothing if it is malformed."""
    with suppress(ValueError):
        return urljoin(base, address.strip()) if address else ""
    return ""
