"""A site as its generator built it: which of its pages are articles, and what their addresses are."""

import html
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote, urljoin, urlsplit

from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.opening import read_text
from haystack_fbc.readers.web_page import article_in, meta_of, parse_page, without_frame
from haystack_fbc.text.terms import count_words

PAGE_SUFFIXES = (".html", ".htm")

_HOME = "index.html"
_FEEDS = ("index.xml", "feed.xml", "rss.xml", "atom.xml")
_NO_ARTICLE = re.compile(r"(?:^|/)(?:page/?\d+/index|404(?:/index)?)\.html$")
_USUALLY_A_LIST = re.compile(r"(?:^|/)(?:tags?|categor(?:y|ies)|authors?|archives?|series|topics?)[/.]")
_DRAFTS = re.compile(r"(?:^|/)_?drafts?/", re.IGNORECASE)
# These build a draft or a hidden post like any other page, and only leave it out of their lists.
_BUILDS_DRAFTS = re.compile("pelican|nikola", re.IGNORECASE)
_ARTICLE_TYPE = re.compile(r'"@type"\s*:\s*"(?:\w*Article|BlogPosting)"')
_IN_SITEMAP = re.compile(r"<loc>\s*([^<\s]+)")
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_INLINE = frozenset("a abbr b code em i mark q s small span strong sub sup time u".split())
_MAPPED_SHARE, _REACHED_SHARE = 2 / 3, 1 / 2
_FEWEST_WORDS, _A_PARAGRAPH = 5, 200
_OWN_SHARE_OF_A_SHORT_PAGE, _OWN_SHARE = 0.5, 0.15


@dataclass(frozen=True)
class BuiltSite:
    folder: Path
    base: str | None
    """The address of the folder, which ends in a slash. It has no host if no page tells one."""
    marks_articles: bool
    """Whether a page that calls itself an article can be believed. Some themes call every page one."""

    @classmethod
    def at(cls, folder: Path) -> Self | None:
        """Return the site in a folder that has a home page, and another page."""
        has_pages = (folder / _HOME).is_file() and any(each != folder / _HOME for each in folder.rglob("*.htm*"))
        if not has_pages or (home := parse_page(folder / _HOME, None)) is None:
            return None
        return cls(folder, _base_of(folder, home), not _says_article(home))

    def read(self, path: Path, encoding: str | None) -> Draft | None:
        """Return a page's article, or ``None`` if the page is none."""
        name = path.relative_to(self.folder).as_posix()
        has_own_feed = path.name == _HOME and any((path.parent / feed).is_file() for feed in _FEEDS)
        if name == _HOME or has_own_feed or _NO_ARTICLE.search(name) or (page := parse_page(path, encoding)) is None:
            return None
        own = self._address_of(path)
        canonical = _resolved(own, _stated_address(page))
        # A theme may give every page the address of the home page.
        meant = self._file_at(canonical) if canonical else None
        if (
            _is_unlisted(page)
            or (self._mapped and path not in self._mapped)
            or meant not in (None, path, self.folder / _HOME)
            or self._is_a_draft(page, path)
        ):
            return None
        draft = article_in(page)
        if not (self.marks_articles and _says_article(page)) and self._is_a_list(page, path, own, draft):
            return None
        draft.fields.pop("url", None)
        address = canonical if canonical and meant != self.folder / _HOME else own if self.base else None
        others = (
            _resolved(own, each)
            for each in page.xpath("//link[@rel='alternate'][@hreflang][not(@type) or @type='text/html']/@href")
        )
        translations = [each for each in dict.fromkeys(others) if each and self._file_at(each) != path]
        draft.fields |= {name: value for name, value in (("url", address), ("translations", translations)) if value}
        return draft

    def _is_a_draft(self, page: Any, path: Path) -> bool:
        """Whether a page was built for a preview, which only those who are given its address should find."""
        is_among_drafts = _DRAFTS.search(path.relative_to(self.folder).as_posix())
        if not _BUILDS_DRAFTS.search(meta_of(page, "generator")):
            # A site may publish a section of this name, and then links to it.
            return bool(is_among_drafts) and path not in self._reached
        return path not in self._reached and (bool(is_among_drafts) or self._links_to_most_posts)

    @cached_property
    def _links_to_most_posts(self) -> bool:
        """A list that a script loads hides its links, and being unlinked then says nothing."""
        names = {each: each.relative_to(self.folder).as_posix() for each in self._pages - {self.folder / _HOME}}
        posts = {each for each, name in names.items() if not (_DRAFTS.search(name) or _USUALLY_A_LIST.search(name))}
        return len(posts & self._reached) > _REACHED_SHARE * len(posts)

    @cached_property
    def _pages(self) -> set[Path]:
        return {each for each in self.folder.rglob("*.htm*") if not _NO_ARTICLE.search(each.as_posix())}

    @cached_property
    def _in_sitemaps(self) -> set[Path]:
        texts = (read_text(each, None) for each in self.folder.rglob("*sitemap*.xml"))
        named = {self._file_at(html.unescape(each)) for text in texts for each in _IN_SITEMAP.findall(text)}
        return {each for each in self._pages if each in named}

    @cached_property
    def _mapped(self) -> set[Path]:
        """The pages in its sitemaps. There are none if those lack most pages, as a sitemap of the latest news does."""
        return self._in_sitemaps if len(self._in_sitemaps) > _MAPPED_SHARE * len(self._pages) else set()

    @cached_property
    def _reached(self) -> set[Path]:
        """The pages that a reader can get to by links, from the home page or a sitemap."""
        reached = {self.folder / _HOME, *self._in_sitemaps}
        unread, followed, depth = list(reached), set[str](), len(self.folder.parts)
        while unread:
            if (page := parse_page(path := unread.pop(), None)) is None:
                continue
            own = self._address_of(path)
            addresses = {_resolved(own, each) for each in page.xpath("//a/@href")} - followed
            followed |= addresses
            files = filter(None, map(self._file_at, filter(None, addresses)))
            # An address can spell a way out of the site's folder.
            new = {
                each for each in files if each.suffix.lower() in PAGE_SUFFIXES and ".." not in each.parts[depth:]
            } - reached
            reached |= new
            unread += new
        return reached

    def _address_of(self, path: Path) -> str:
        name = path.relative_to(self.folder).as_posix().removesuffix(_HOME)
        return urljoin(self.base or "/", quote(name, errors="surrogateescape"))

    def _file_at(self, address: str) -> Path | None:
        base, parts = urlsplit(self.base or "/"), urlsplit(address)
        if (
            parts.hostname
            and base.hostname
            and parts.hostname.removeprefix("www.") != base.hostname.removeprefix("www.")
        ):
            return None
        return _page_at(self.folder, parts.path.removeprefix(base.path)) if parts.path.startswith(base.path) else None

    def _is_a_list(self, page: Any, path: Path, own: str, draft: Draft) -> bool:
        """A list is mostly links to other pages, and what stands under the headings that link to them."""

        def leads_on(link: Any) -> bool:
            address = _resolved(own, link.get("href"))
            return bool(address) and self._file_at(address) not in (None, path)

        total, prose, level, links = 0, 0, "", 0
        for block, text, its_links in _blocks(without_frame(page)):
            onward = list(filter(leads_on, its_links))
            unlinked = len(text) - sum(len(" ".join(link.text_content().split())) for link in onward)
            if block.tag in _HEADINGS and not (level and block.tag > level):
                level = block.tag if onward and unlinked < len(text) / 2 else ""
            elif not level and unlinked > len(text) / 2 and count_words(text) >= _FEWEST_WORDS:
                prose += unlinked
            total, links = total + len(text) * (block.tag not in _HEADINGS or bool(level)), links + len(onward)
        if prose >= _A_PARAGRAPH:
            return prose < _OWN_SHARE * total and links > 0
        if _USUALLY_A_LIST.search(path.relative_to(self.folder).as_posix()) or not (prose or "date" in draft.fields):
            return True
        return links > 0 and prose < _OWN_SHARE_OF_A_SHORT_PAGE * total


def _blocks(page: Any) -> Iterator[tuple[Any, str, list[Any]]]:
    """Yield each element that has a line of text of its own, with that text and the links in it or around it."""
    for block in page.xpath("//body/descendant-or-self::*"):
        if block.tag not in _INLINE and not any(each.tag in _INLINE - {"a"} for each in block.iterancestors()):
            inline = [each for each in block if each.tag in _INLINE and not each.xpath(".//p | .//div | .//h2 | .//h3")]
            parts = [block.text, *(each.text_content() for each in inline), *(each.tail for each in block)]
            if text := " ".join(" ".join(filter(None, parts)).split()):
                yield block, text, [*(link for each in inline for link in each.iter("a")), *block.iterancestors("a")]


def _base_of(folder: Path, home: Any) -> str | None:
    """Return what stands before a page's path, in the addresses by which the site names its own pages."""
    sitemap = read_text(folder / "sitemap.xml", None) if (folder / "sitemap.xml").is_file() else ""
    stated = _stated_address(home)
    if stated.startswith("http") and not home.xpath("//meta[@http-equiv]/@content[contains(., 'url=')]"):
        return stated.removesuffix(_HOME).rstrip("/") + "/"
    addresses = [*map(html.unescape, _IN_SITEMAP.findall(sitemap)), *home.xpath("//a/@href | //link/@href")]
    bases = Counter(filter(None, (_before_path(folder, each) for each in addresses)))
    if not bases:
        return None
    usual = bases.most_common(1)[0][0]
    # A feed's or a sitemap's addresses have the host, where the links have only a path.
    named = (each for each in (*_IN_SITEMAP.findall(sitemap), *home.xpath("//link[@rel='alternate']/@href")))
    whole = (base for each in named if (base := _before_path(folder, each)) and base.startswith("http"))
    return next((base for base in whole if urlsplit(base).path == urlsplit(usual).path), usual)


def _before_path(folder: Path, address: str) -> str | None:
    if not re.match(r"https?://[^/]+/|/(?!/)", address):
        return None
    address = re.split("[?#]", address)[0]
    slashes = (found.end() for found in re.finditer("(?<![:/])/(?!/)", address))
    return next((address[:at] for at in slashes if address[at:] and _page_at(folder, address[at:])), None)


def _page_at(folder: Path, path: str) -> Path | None:
    name = unquote(path).lstrip("/")
    with suppress(OSError, ValueError):
        return next(filter(Path.is_file, (folder / name, folder / name / _HOME, folder / f"{name}.html")), None)
    return None


def _resolved(base: str, address: str | None) -> str:
    with suppress(ValueError):
        return urljoin(base, address.strip()) if address else ""
    return ""


def _stated_address(page: Any) -> str:
    return str(next(iter(page.xpath("//link[@rel='canonical']/@href")), "")).strip() or meta_of(page, "og:url")


def _says_article(page: Any) -> bool:
    described = " ".join(page.xpath("//script[@type='application/ld+json']/text()"))
    return meta_of(page, "og:type") == "article" or bool(_ARTICLE_TYPE.search(described))


def _is_unlisted(page: Any) -> bool:
    """Whether it only sends a reader on, or asks not to be indexed."""
    refreshes = (each for each in page.iter("meta") if each.get("http-equiv", "").lower() == "refresh")
    is_redirect = any(
        "url" in each.get("content", "").lower() and each.getparent().tag != "noscript" for each in refreshes
    )
    return is_redirect or bool({"noindex", "none"} & set(re.split(r"[\s,]+", meta_of(page, "robots").lower())))
