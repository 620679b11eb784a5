"""Turning a document's address and its links into keys, which are equal where a link leads to that address."""

import hashlib
import html
import re
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urljoin, urlsplit

from haystack_fbc.text.fields import ADDRESS_FIELDS

HREFS_FIELD = "fbc_hrefs"
"""Where a reader that stores only a file's prose keeps its links."""
FILE_FIELD = "fbc_file"
"""A file's path in the folder that was indexed, if that is not its id. Other files may link to it by its path."""
WIKI_LINK = re.compile(r"\[\[(?P<name>[^\[\]|@\n][^\[\]|\n]*+)(?:\|(?P<words>[^\[\]\n]*+))?\]\](?!\()")

# The scheme of a link to a file. name:/a/b.md gives the whole path, and name:b only how it ends.
_BY_NAME = "name:"
_HREF = re.compile(r"""<a\s(?:[^<>]*?\s)?href\s*=\s*(?:"([^"<>]*)"|'([^'<>]*)'|([^\s<>]+))""", re.IGNORECASE)
_MARKDOWN = re.compile(r"(?<!!)\[[^\[\]]*+\]\(\s*+<?([^\s()<>]++)|^ {0,3}\[[^\[\]^]++\]:[ \t]*+<?([^\s<>]++)", re.M)
_BARE = re.compile(r"(?<!\S)<?(https?://[^\s<>\"]*[^\s<>\".,;:!?)\]])")
_QUOTED_OR_BARE = r"""(?:["'`]([^"'`{}\n]++)["'`]|([^\s"'`{}%>]++))"""
_NAMING_TAG = re.compile(
    # Hugo's ref and relref. Jekyll's link and post_url, and Hexo's post_link and post_path.
    rf"\{{\{{[<%] *+(?:rel)?ref ++(?:path=)?{_QUOTED_OR_BARE}[^{{}}\n]*+\}}\}}"
    rf"|\{{%-? *+(?:link|post_url|post_link|post_path) ++{_QUOTED_OR_BARE}[^{{}}\n]*+\}}"
)
_SITE_PREFIX = re.compile(r"\{\{-? *+site\.(?:base)?url *+-?\}\}(?:/(?=\{%))?")
_ADDRESS_TAG = re.compile(r"""\{\{-? *+["']([^\s"'{}]++)["'] *+\| *+(?:relative_|absolute_)?url *+-?\}\}""")
# Pelican and Zola put these before a source file's path.
_FILE_PREFIX = re.compile(r"[{|]filename[}|]|@(?=/)")
_FILE_SUFFIX = re.compile(r"\.(?:md|markdown|mdx|qmd|rmd)$", re.IGNORECASE)
_PAGE_SUFFIX = re.compile(rf"{_FILE_SUFFIX.pattern}|\.html?$", re.IGNORECASE)
_DEEPEST_NAME = 8
_OWN_SITE = "__GHOST_URL__"
_INDEX_PAGE = re.compile(r"/(?:index\.html?|(?:index|spip|doku)\.php|default\.aspx?)$", re.IGNORECASE)
# A number after ref or source is more often an article's own than a campaign's.
_TRACKING = re.compile(r"(?:utm_[^=]*|mc_[^=]*|[^=]*clid|_ga|igshid|cmp|ncid)=.*|(?:ref|source)=\D*|(?:amp|rss)=", re.I)
_MOST_LINKS = 500


def hrefs_in(text: str) -> list[str]:
    """Return the targets of the links in HTML or Markdown, as they are written."""
    named = [by_name(match[match.lastindex or 0]) for match in _NAMING_TAG.finditer(text)] if "{" in text else []
    named += [by_name(match["name"]) for match in WIKI_LINK.finditer(text)] if "[[" in text else []
    text = with_plain_addresses(text)
    patterns = (pattern for mark, pattern in (("<", _HREF), ("]", _MARKDOWN), ("://", _BARE)) if mark in text)
    written = (html.unescape(match[match.lastindex or 0]) for pattern in patterns for match in pattern.finditer(text))
    return list(dict.fromkeys([*written, *named]))[:_MOST_LINKS]


def with_plain_addresses(text: str) -> str:
    """Return a site's source with an address in place of each template tag that gives a link's target."""
    if "{" not in text:
        return text

    def address(tag: re.Match[str]) -> str:
        is_a_target = text[max(tag.start() - 8, 0) : tag.start()].rstrip(" \"'<").endswith(("](", "]:", "href="))
        return by_name(tag[tag.lastindex or 0]) if is_a_target else tag[0]

    text = _ADDRESS_TAG.sub(r"\1", _SITE_PREFIX.sub("", text))
    return _NAMING_TAG.sub(address, text)


def by_name(written: str) -> str:
    """Return the link to the file that a wiki link or a template tag names."""
    return _BY_NAME + quote(written.partition("#")[0].strip().rstrip("\\").lstrip("/"), errors="replace")


def to_file(path: str) -> str:
    """Return the link to the file with this whole path."""
    return f"{_BY_NAME}/{quote(path, errors='replace')}"


def file_named(href: str) -> str | None:
    """Return the path of the source file that a link names, as it is written. An address names none."""
    path = unquote(href.strip().partition("#")[0].partition("?")[0])
    if path.startswith(_BY_NAME):
        return path.removeprefix(_BY_NAME)
    if prefix := _FILE_PREFIX.match(path):
        return path[prefix.end() :]
    return path if _FILE_SUFFIX.search(path) and not re.match(r"\w+:|//", path) else None


def address_keys(meta: Mapping[str, Any]) -> list[str]:
    """Return the keys of the links to this document's address. An export may give it a path, and no host."""
    keys = []
    for host, path, query in (parts for address in _addresses(meta) for parts in _url_parts(address)):
        if path or query:
            keys += [_key(host or "any host", path, query), _key("own host", path, query)]
    return list(dict.fromkeys(keys))


def target_keys(id_: str, meta: Mapping[str, Any]) -> list[str]:
    """Return the keys of all the links that lead to this document: by its address, and by its file's name."""
    if not is_page(file := str(meta.get(FILE_FIELD) or id_)):
        return address_keys(meta)
    names = _names_in(file)[-_DEEPEST_NAME:]
    endings = [_key("path's end", *names[start:]) for start in range(len(names))]
    return [*address_keys(meta), _key("whole path", file), *endings]


def is_page(path: str) -> bool:
    """Whether this is the path of a Markdown or HTML file. An address that serves as an id is none."""
    return bool(_PAGE_SUFFIX.search(path)) and "://" not in path


def link_keys(content: str | None, meta: Mapping[str, Any]) -> list[str]:
    """Return the keys of the document's links."""
    base, keys = next(_addresses(meta), ""), []
    for href in (*hrefs_in(content or ""), *_stored_hrefs(meta)):
        if (file := file_named(href)) and href.startswith(f"{_BY_NAME}/"):
            keys.append(_key("whole path", file.removeprefix("/")))
        elif file:
            keys.append(_key("path's end", *_names_in(file)[-_DEEPEST_NAME:]))
        for host, path, query in _url_parts(href.strip().removeprefix(_OWN_SITE), base):
            # An address with no query, or with a bare name for one, is reached whatever else a link's query adds.
            queries = dict.fromkeys([query, *[part for part in query.split("&") if part.endswith("=")][:2], ""])
            sites = (host, "any host") if host else ("own host",)
            keys += [_key(site, path, variant) for site in sites for variant in queries]
    return list(dict.fromkeys(keys))


def indexed_keys(id_: str, content: str | None, meta: Mapping[str, Any]) -> list[str]:
    """Return what an index finds the document by: its address and file name, and what it links to."""
    return [*target_keys(id_, meta), *map(as_link, link_keys(content, meta))]


def as_link(key: str) -> str:
    """Return the key under which an index lists the documents that link to ``key``."""
    return f">{key}"


def _addresses(meta: Mapping[str, Any]) -> Iterator[str]:
    named = map(meta.get, _address_fields(tuple(meta)))
    return (value.strip() for value in named if isinstance(value, str) and value.strip())


@lru_cache(maxsize=1_024)
def _address_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if re.sub(r"[\s_-]", "", str(name).lower()) in ADDRESS_FIELDS]


def _stored_hrefs(meta: Mapping[str, Any]) -> list[str]:
    kept = meta.get(HREFS_FIELD)
    return list(map(str, kept)) if isinstance(kept, list) else []


def _names_in(file: str) -> list[str]:
    """Return a path's parts, whatever their case, spacing or suffix. A folder stands for its index page."""
    plain = _PAGE_SUFFIX.sub("", unicodedata.normalize("NFC", file).casefold())
    plain = plain.removesuffix("/index").removesuffix("/_index")
    return [re.sub(r"[\s_-]+", "-", name) for name in plain.split("/") if name.strip(".")]


def _url_parts(address: str, base: str = "") -> Iterator[tuple[str, str, str]]:
    """Yield the host, the path and the query, unless it is no address on the web."""
    with suppress(ValueError):
        url = urlsplit(urljoin(base, address))
        # A site that runs in the browser names its pages in the fragment.
        route = url.fragment.lstrip("!").partition("?")[0].strip("/") if url.fragment.startswith(("!", "/")) else ""
        if url.scheme in ("", "http", "https") and (route or not address.startswith("#")):
            # Escapes that are not UTF-8 must stay apart too.
            path = _INDEX_PAGE.sub("", unquote(url.path, errors="surrogateescape")).strip("/")
            path += f"#{unquote(route)}" if route else ""
            pairs = parse_qsl(url.query, keep_blank_values=True, errors="surrogateescape")
            query = sorted(pair for pair in map("=".join, pairs) if not _TRACKING.fullmatch(pair))
            yield (url.hostname or "").removeprefix("www."), path, "&".join(query)


def _key(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(errors="surrogatepass"), digest_size=7).hexdigest()
