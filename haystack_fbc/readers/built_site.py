"""Reading a built site: which pages are articles, and what the rest of the site says of each."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, urljoin, urlsplit

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import in_our_layout
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.feeds import xml_rows
from haystack_fbc.readers.opening import read_text
from haystack_fbc.readers.row import DEFAULT_OPTIONS
from haystack_fbc.readers.web_page import (
    TITLE_SEPARATOR,
    Element,
    absolute_url,
    article_in,
    first_day,
    meta_of,
    parse_page,
    stated_day,
    tags_of,
    text_of,
    without_frame,
)
from haystack_fbc.text.terms import count_words

PAGE_SUFFIXES = (".html", ".htm")

_HOME = "index.html"
_FEEDS = ("index.xml", "feed.xml", "rss.xml", "atom.xml")
_PAGED_OR_404 = re.compile(r"(?:^|/)(?:page/?\d+/index|404(?:/index)?)\.html$")
_USUALLY_A_LIST = re.compile(r"(?:^|/)(?:tags?|categor(?:y|ies)|authors?|archives?|series|topics?)[/.]")
_DRAFTS = re.compile(r"(?:^|/)_?drafts?/", re.IGNORECASE)
# These build a draft or a hidden post like any other page, and only leave it out of their lists.
_BUILDS_DRAFTS = re.compile("pelican|nikola", re.IGNORECASE)
_ARTICLE_TYPE = re.compile(r'"@type"\s*:\s*"(?:\w*Article|BlogPosting)"')
_LIST_TYPE = re.compile(r'"@type"\s*:\s*\[?\s*"CollectionPage"')
_SITEMAP_ENTRY = re.compile(r"<loc>\s*([^<\s]+)(?:(?:(?!<loc>|<lastmod>|</url>).)*+<lastmod>\s*([^<\s]+))?", re.DOTALL)
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_INLINE = frozenset("a abbr b code em i mark q s small span strong sub sup time u".split())
_MAPPED_SHARE, _REACHED_SHARE = 2 / 3, 1 / 2
_SAMPLED_PAGES, _FEWEST_SAMPLED = 12, 3
_FEWEST_WORDS, _PARAGRAPH_CHARACTERS = 5, 200
_OWN_SHARE_OF_A_SHORT_PAGE, _OWN_SHARE = 0.5, 0.15
# The previous post and the next.
_LINKS_OF_A_PAGER = 2


class BuiltSite:
    """A folder of HTML pages, as a site generator wrote it."""

    def __init__(self, folder: Path, home: Element) -> None:
        self.folder, self._home = folder, home
        self.left_out: dict[Path, str] = {}
        """Why each page that was read is no article."""
        self._base = _base_of(folder, home)
        """The address of the folder, which ends in a slash. It has no host if no page tells one."""

    @classmethod
    def at(cls, folder: Path) -> Self | None:
        """Return the site in a folder that has a home page, and another page."""
        has_pages = (folder / _HOME).is_file() and any(path != folder / _HOME for path in folder.rglob("*.htm*"))
        if not has_pages or (home := parse_page(folder / _HOME, None)) is None:
            return None
        return cls(folder, home)

    def read(self, path: Path, encoding: str | None) -> Draft | None:
        """Return a page's article, or ``None`` if the page is none. ``left_out`` then says why."""
        page = parse_page(path, encoding)
        if reason := self._why_no_article(page, path):
            self.left_out[path] = reason
            return None
        self._drop_boilerplate(page)
        draft = article_in(page, self._site_names)
        if self._is_a_list(page, path, is_dated="date" in draft.fields):
            self.left_out[path] = "a list, or a page with no text of its own"
            return None
        draft.fields |= self._fields_from_site(page, path, draft.fields)
        draft.fields = {name: value for name, value in draft.fields.items() if value}
        return draft

    def _fields_from_site(self, page: Element, path: Path, own: dict[str, object]) -> dict[str, object]:
        """Return the fields that the rest of the site completes or overrules."""
        address, canonical = self._address_of(path), self._canonical(page, path)
        alternates = page.xpath("//link[@rel='alternate'][@hreflang][not(@type) or @type='text/html']/@href")
        translations = dict.fromkeys(absolute_url(address, alternate) for alternate in alternates)
        fields: dict[str, object] = {
            "url": canonical or (address if self._base else None),
            "translations": [other for other in translations if other and self._file_at(other) != path],
            "date": stated_day(page) or self._feed_days.get(path) or own.get("date") or self._sitemap_days.get(path),
            "image": absolute_url(canonical or address, str(own.get("image", ""))),
        }
        # A theme gives the site's own to each page that has none.
        of_site = {"tags": tags_of(self._home), "description": meta_of(self._home, "description")}
        return fields | {name: None for name, value in of_site.items() if own.get(name) == value}

    # Which pages are articles

    def _why_no_article(self, page: Element | None, path: Path) -> str | None:
        name = self._name_of(path)
        if name == _HOME:
            return "the home page"
        if path.name == _HOME and any((path.parent / feed).is_file() for feed in _FEEDS):
            return "a list, with a feed of its own"
        if _PAGED_OR_404.search(name):
            return "a later page of a list, or the 404 page"
        if page is None:
            return "not a whole page"
        if _is_redirect(page):
            return "a redirect"
        if {"noindex", "none"} & set(re.split(r"[\s,]+", meta_of(page, "robots").lower())):
            return "marked noindex"
        if (canonical := self._canonical(page, path)) and self._file_at(canonical) not in (None, path):
            return f"its canonical address is {canonical}"
        if self._is_a_draft(page, path):
            return "a draft that no link leads to"
        # A sitemap of the latest news lacks most pages, and says nothing of those.
        if len(self._sitemap) > _MAPPED_SHARE * len(self._pages) and path not in self._sitemap:
            return "not in the sitemap"
        return None

    def _is_a_draft(self, page: Element, path: Path) -> bool:
        """Whether a page was built for a preview, which only those who are given its address should find."""
        is_among_drafts = _DRAFTS.search(self._name_of(path))
        if not _BUILDS_DRAFTS.search(meta_of(page, "generator")):
            # A site may publish a section of this name, and then links to it.
            return bool(is_among_drafts) and path not in self._reachable
        return path not in self._reachable and (bool(is_among_drafts) or self._links_to_most_posts)

    @cached_property
    def _links_to_most_posts(self) -> bool:
        """Whether being unlinked says anything. A list that a script loads hides its links."""
        return len(self._reachable.intersection(self._posts)) > _REACHED_SHARE * len(self._posts)

    @cached_property
    def _reachable(self) -> set[Path]:
        """The pages that a reader can get to by links, from the home page or a sitemap."""
        reached = {self.folder / _HOME, *self._sitemap}
        unread, followed, depth = list(reached), set[str](), len(self.folder.parts)
        while unread:
            if (page := parse_page(path := unread.pop(), None)) is None:
                continue
            own = self._address_of(path)
            addresses = {absolute_url(own, href) for href in page.xpath("//a/@href")} - followed
            followed |= addresses
            files = filter(None, map(self._file_at, filter(None, addresses)))
            # An address can spell a way out of the site's folder.
            inside = {file for file in files if file.suffix.lower() in PAGE_SUFFIXES and ".." not in file.parts[depth:]}
            unread += inside - reached
            reached |= inside
        return reached

    def _is_a_list(self, page: Element, path: Path, *, is_dated: bool) -> bool:
        """Whether a page says that it is a list, or is mostly links to other pages and summaries of them."""
        if _says_list(page):
            return True
        # Some themes call every page an article, and Yoast its lists too, but gives those no date.
        says_article = _says_article(page) and not _says_article(self._home)
        if says_article and stated_day(page):
            return False
        total, own_text, targets, has_teasers = self._text_and_links(without_frame(page), path)
        if own_text >= _PARAGRAPH_CHARACTERS:
            return own_text < _OWN_SHARE * total and bool(targets)
        if not targets and says_article:
            return False
        if _USUALLY_A_LIST.search(self._name_of(path)) or not (own_text or is_dated):
            return True
        is_only_a_pager = own_text and len(targets) <= _LINKS_OF_A_PAGER and not has_teasers
        return bool(targets) and not is_only_a_pager and own_text < _OWN_SHARE_OF_A_SHORT_PAGE * total

    def _text_and_links(self, body: Element, path: Path) -> tuple[int, int, set[Path], bool]:
        """Return the length of a page's text and of its own part, the pages that it links to, and if headings do.

        What stands under a heading that links to another page is a teaser for that page.
        """
        address, targets = self._address_of(path), set[Path]()
        total, own_text, teaser_level, has_teasers = 0, 0, "", False
        for block, text, links in _text_blocks(body):
            files = {link: self._file_at(href) for link in links if (href := absolute_url(address, link.get("href")))}
            onward = {link: file for link, file in files.items() if file and file != path}
            unlinked = len(text) - sum(len(text_of(link)) for link in onward)
            if block.tag in _HEADINGS and not (teaser_level and block.tag > teaser_level):
                teaser_level = block.tag if onward and unlinked < len(text) / 2 else ""
                has_teasers |= bool(teaser_level)
            elif not teaser_level and unlinked > len(text) / 2:
                is_an_ingredient = block.tag == "li" and not block.xpath(".//a | ancestor::li")
                own_text += unlinked if is_an_ingredient or count_words(text) >= _FEWEST_WORDS else 0
            total += len(text) if block.tag not in _HEADINGS or teaser_level else 0
            targets.update(onward.values())
        return total, own_text, targets, has_teasers

    # Boilerplate, which the theme puts on every page

    @cached_property
    def _sample(self) -> list[Element]:
        """A few posts from all over the site. One that cannot be read is reported when its own turn comes."""
        pages = []
        for path in self._posts[:: len(self._posts) // _SAMPLED_PAGES + 1]:
            with suppress(InputError):
                pages.append(parse_page(path, None))
        return [page for page in pages if page is not None and not _is_redirect(page)]

    @cached_property
    def _site_names(self) -> set[str]:
        """The site's names: its home page's title, and what ends or begins most other titles."""
        titles = {text_of(title) for page in self._sample for title in page.xpath("//head//title")}
        affixes = Counter(
            affix
            for title in titles
            for mark in TITLE_SEPARATOR.finditer(title)
            for affix in {title[: mark.start()] if ":" not in mark[0] else "", title[mark.end() :]}
        )
        repeated = {affix for affix, count in affixes.items() if count > max(1, len(titles) / 2)}
        return {*repeated, *map(text_of, self._home.xpath("//head//title")), meta_of(self._home, "og:site_name")} - {""}

    @cached_property
    def _boilerplate(self) -> set[tuple[str, ...]]:
        """The lines that stand in the same elements on the home page and on most posts, such as a motto."""
        counts = Counter(line for page in self._sample for line in {line for _, line in _lines_in_context(page)})
        least = max(_FEWEST_SAMPLED, len(self._sample) * 2 / 3)
        return {line for _, line in _lines_in_context(self._home) if counts[line] >= least}

    def _drop_boilerplate(self, page: Element) -> None:
        for block in [block for block, line in _lines_in_context(page) if line in self._boilerplate]:
            block.drop_tree()

    # Its sitemaps and feeds

    @cached_property
    def _sitemap(self) -> dict[Path, str]:
        """The pages in its sitemaps, each with its ``lastmod`` as it is written."""
        texts = (read_text(path, None) for path in self.folder.rglob("*sitemap*.xml"))
        entries = (entry for text in texts for entry in _SITEMAP_ENTRY.findall(text))
        named = {self._file_at(html.unescape(address)): changed for address, changed in entries}
        return {path: named[path] for path in self._pages if path in named}

    @cached_property
    def _sitemap_days(self) -> dict[Path, str]:
        """When each page last changed. There are none if the generator gave them all the day of the build."""
        days = {path: day for path, changed in self._sitemap.items() if (day := first_day([changed]))}
        built = date.fromtimestamp((self.folder / _HOME).stat().st_mtime).toordinal()
        return {} if set(days.values()) <= {str(date.fromordinal(built + gap)) for gap in (-1, 0, 1)} else days

    @cached_property
    def _feed_days(self) -> dict[Path, str]:
        """When each page in the site's feeds was published. A feed that cannot be read gives none."""
        linked = self._home.xpath("//link[@rel='alternate'][contains(@type, 'xml')]/@href")
        feeds = [self._file_at(absolute_url(self._base or "/", href)) for href in (*_FEEDS, *linked)]
        days: dict[Path, str] = {}
        for feed in filter(None, dict.fromkeys(feeds)):
            with suppress(InputError):
                for item in filter(None, (in_our_layout(row, DEFAULT_OPTIONS) for row in xml_rows(feed, None))):
                    address, day = item.fields.get("url"), first_day([item.fields.get("date", "")])
                    if address and day and (path := self._file_at(absolute_url(self._base or "/", address))):
                        days.setdefault(path, day)
        return days

    # Files and addresses

    @cached_property
    def _pages(self) -> set[Path]:
        return {path for path in self.folder.rglob("*.htm*") if not _PAGED_OR_404.search(path.as_posix())}

    @cached_property
    def _posts(self) -> list[Path]:
        """The pages that are neither drafts nor lists, by their names."""
        names = {path: self._name_of(path) for path in sorted(self._pages - {self.folder / _HOME})}
        return [path for path, name in names.items() if not (_DRAFTS.search(name) or _USUALLY_A_LIST.search(name))]

    def _name_of(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def _address_of(self, path: Path) -> str:
        return urljoin(self._base or "/", quote(self._name_of(path).removesuffix(_HOME), errors="surrogateescape"))

    def _canonical(self, page: Element, path: Path) -> str:
        """Return the address that a page states, unless that is the home page's, which a theme may give to all."""
        canonical = absolute_url(self._address_of(path), _stated_address(page))
        return canonical if canonical and self._file_at(canonical) != self.folder / _HOME else ""

    def _file_at(self, address: str) -> Path | None:
        """Return the file that the site serves at an address."""
        base, parts = urlsplit(self._base or "/"), urlsplit(address)
        hosts = {host.removeprefix("www.") for host in (base.hostname, parts.hostname) if host}
        if len(hosts) > 1 or not parts.path.startswith(base.path):
            return None
        return _page_at(self.folder, parts.path.removeprefix(base.path))


def _text_blocks(page: Element) -> Iterator[tuple[Element, str, list[Element]]]:
    """Yield each element that has a line of text of its own, with that text and the links in it or around it."""
    for block in page.xpath("//body/descendant-or-self::*"):
        if block.tag in _INLINE or any(outer.tag in _INLINE and outer.tag != "a" for outer in block.iterancestors()):
            continue
        inline = [child for child in block if child.tag in _INLINE and not child.xpath(".//p | .//div | .//h2 | .//h3")]
        parts = [block.text, *(child.text_content() for child in inline), *(child.tail for child in block)]
        if text := " ".join(" ".join(filter(None, parts)).split()):
            yield block, text, [*(link for child in inline for link in child.iter("a")), *block.iterancestors("a")]


def _lines_in_context(page: Element) -> Iterator[tuple[Element, tuple[str, ...]]]:
    """Yield each element that is one line of text, with that text and the tags and classes of those around it."""
    for block in page.xpath("//body//*[self::p or self::div or self::li or self::h1 or self::h2 or self::h3]"):
        if all(child.tag in _INLINE or child.tag in ("br", "img") for child in block) and (text := text_of(block)):
            around = [block, *block.iterancestors()][:-2]
            yield block, (text, *(f"{element.tag}.{element.get('class', '')}" for element in around))


def _base_of(folder: Path, home: Element) -> str | None:
    """Return the site's base address, as its canonical link, its sitemap or its own links show it."""
    stated = _stated_address(home)
    if stated.startswith("http") and not home.xpath("//meta[@http-equiv]/@content[contains(., 'url=')]"):
        return stated.removesuffix(_HOME).rstrip("/") + "/"
    sitemap = read_text(folder / "sitemap.xml", None) if (folder / "sitemap.xml").is_file() else ""
    mapped = [html.unescape(address) for address, _ in _SITEMAP_ENTRY.findall(sitemap)]
    addresses = [*mapped, *home.xpath("//a/@href | //link/@href")]
    if not (bases := Counter(filter(None, (_base_in(folder, address) for address in addresses)))):
        return None
    usual = bases.most_common(1)[0][0]
    # A feed's or a sitemap's addresses have the host, where the links have only a path.
    named = (_base_in(folder, address) for address in (*mapped, *home.xpath("//link[@rel='alternate']/@href")))
    with_host = (base for base in named if base and base.startswith("http"))
    return next((base for base in with_host if urlsplit(base).path == urlsplit(usual).path), usual)


def _base_in(folder: Path, address: str) -> str | None:
    """Return the start of an address whose rest is the path of a file in the folder."""
    if not re.match(r"https?://[^/]+/|/(?!/)", address):
        return None
    address = re.split("[?#]", address)[0]
    starts = (slash.end() for slash in re.finditer("(?<![:/])/(?!/)", address))
    return next((address[:start] for start in starts if address[start:] and _page_at(folder, address[start:])), None)


def _page_at(folder: Path, path: str) -> Path | None:
    name = unquote(path).lstrip("/")
    with suppress(OSError, ValueError):
        return next(filter(Path.is_file, (folder / name, folder / name / _HOME, folder / f"{name}.html")), None)
    return None


def _stated_address(page: Element) -> str:
    return str(next(iter(page.xpath("//link[@rel='canonical']/@href")), "")).strip() or meta_of(page, "og:url")


def _json_ld(page: Element) -> str:
    return " ".join(page.xpath("//script[@type='application/ld+json']/text()"))


def _says_article(page: Element) -> bool:
    return meta_of(page, "og:type") == "article" or bool(_ARTICLE_TYPE.search(_json_ld(page)))


def _says_list(page: Element) -> bool:
    """Whether its JSON-LD calls it a list, or its class does, as WordPress's do."""
    is_collection = _LIST_TYPE.search(_json_ld(page)) and not _ARTICLE_TYPE.search(_json_ld(page))
    return bool(is_collection) or "archive" in " ".join(page.xpath("//body/@class")).split()


def _is_redirect(page: Element) -> bool:
    refreshes = (meta for meta in page.iter("meta") if meta.get("http-equiv", "").lower() == "refresh")
    return any("url" in meta.get("content", "").lower() and meta.getparent().tag != "noscript" for meta in refreshes)
