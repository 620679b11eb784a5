"""Streaming the items of RSS, Atom and WordPress's WXR, with entities off."""

import html
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from pathlib import Path
from typing import IO, Any
from urllib.parse import urljoin
from xml.etree.ElementTree import Element, ParseError, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from haystack_fbc.errors import InputError
from haystack_fbc.readers.opening import open_bytes, open_text
from haystack_fbc.readers.row import FileRow
from haystack_fbc.support import limits

XML_SUFFIXES = (".xml", ".rss", ".atom", ".wxr", ".rdf")

# A file chooses its own prefixes, so elements are named by their namespaces, which WXR ends with a version.
_PREFIXES = {
    "/excerpt/": "excerpt:",
    "wordpress.org/export/": "wp:",
    "purl.org/rss/1.0/modules/content": "content:",
    "purl.org/rss/1.0/modules/": "other:",
    "purl.org/rss/1.0/": "",
    "purl.org/dc/elements/": "dc:",
    "purl.org/dc/terms/": "dcterms:",
    "www.w3.org/2005/Atom": "atom:",
    "purl.org/atom/app": "app:",
    "www.w3.org/2007/app": "app:",
    "purl.org/atompub/tombstones": "at:",
    "schemas.google.com/blogger/2018": "blogger:",
    "22-rdf-syntax-ns": "rdf:",
}
_XML_BASE = "{http://www.w3.org/XML/1998/namespace}base"
_ROOTS = ("rss", "rdf:RDF", "atom:feed", "atom:entry")
_ITEMS = ("item", "atom:entry", "at:deleted-entry")
_LISTS = ("category", "dc:creator", "atom:author", "atom:category", "atom:link")
_TEXTS = ("content:encoded", "atom:content")
_UNREAD = ("wp:comment", "wp:postmeta")
# XHTML in an entry is nested more deeply than data ever is.
_DEEPEST = 8 * limits.NESTING
# XML forbids these, but WordPress writes out any that were pasted into a post.
_WITHOUT_CONTROLS = bytes(32 if 0 < byte < 32 and byte not in b"\t\n\r" else byte for byte in range(256))


class _ItemStream:
    """Feeds the XML parser a file without its forbidden characters, and refuses an item that is too long."""

    def __init__(self, file: IO[Any], path: Path) -> None:
        self._file, self._path = file, path
        self._has_begun, self._is_utf16, self.length = False, False, 0

    def read(self, size: int) -> Any:
        data = self._file.read(size)
        self.length += len(data)
        limits.check_length(self.length, f"An item of {self._path}", limits.ROW_CHARACTERS)
        # WordPress's plugins often leave empty lines above the declaration.
        if not self._has_begun:
            data, self._has_begun, self._is_utf16 = data.lstrip(), True, data[:2] in (BOM_UTF16_LE, BOM_UTF16_BE)
        if isinstance(data, str):
            return data.translate(_WITHOUT_CONTROLS.decode("latin-1"))
        return data if self._is_utf16 else data.translate(_WITHOUT_CONTROLS)


def xml_rows(path: Path, encoding: str | None) -> Iterator[FileRow]:
    """Yield each item or entry as a row, whose columns are its elements, as in ``content:encoded``."""
    with open_text(path, encoding) if encoding else open_bytes(path) as file:
        try:
            yield from _rows(_ItemStream(file, path), path)
        except DefusedXmlException as error:
            raise InputError(f"{path} declares XML entities, which are not read. Save it without them.") from error
        except ParseError as error:
            raise InputError(f"{path} is not well-formed XML, or was cut short: {error}.") from error
        except (ValueError, LookupError) as error:
            if isinstance(error, InputError | UnicodeError):
                raise
            raise InputError(f"{path} cannot be read ({error}). Name its encoding with --encoding.") from error


def _rows(file: _ItemStream, path: Path) -> Iterator[FileRow]:
    above: list[Element] = []
    count = 0
    for event, element in iterparse(file, ("start", "end")):
        name = _name(element.tag)
        if event == "start":
            if not above and name not in _ROOTS:
                advice = "If it is a library, as from EndNote, Mendeley or PubMed, export that as RIS instead."
                raise InputError(f"{path} is XML, but not RSS, Atom or WordPress's export. {advice}")
            if len(above) > _DEEPEST:
                raise limits.too_deep(path)
            above.append(element)
            continue
        above.pop()
        if name in _ITEMS:
            count, file.length = count + 1, 0
            _resolve_links(element, above)
            yield FileRow(f"{path}, item {count}", _fields(element, name))
        is_in_item = any(_name(outer.tag) in _ITEMS for outer in above[:3])
        if above and (name in _UNREAD or not is_in_item):
            above[-1].remove(element)


def _resolve_links(item: Element, above: list[Element]) -> None:
    """Make an item's links whole, by the ``xml:base`` of each link and of the elements around it."""
    for link in (child for child in item if _name(child.tag) in ("link", "atom:link")):
        bases = [element.get(_XML_BASE, "") for element in (*above, item, link)]
        with suppress(ValueError):
            if any(bases) and "href" in link.attrib:
                link.set("href", reduce(urljoin, [*bases, link.attrib["href"].strip()]))
            elif any(bases) and link.text:
                link.text = reduce(urljoin, [*bases, link.text.strip()])


def _fields(item: Element, kind: str) -> dict[str, Any]:
    if kind == "at:deleted-entry":
        return {f"at:{name}": item.get(name) for name in ("ref", "when")}
    fields: dict[str, Any] = {_name(name): value for name, value in item.items()}
    # The layouts know a row's format by these two columns, so an RSS item must not keep an atom:id.
    fields |= {"rss:item": True} if kind == "item" else {"atom:id": None}
    for child in item:
        name = _name(child.tag)
        if (value := _value(child, name)) or name in _TEXTS:
            fields[name] = [*fields.get(name, []), value] if name in _LISTS else fields.get(name) or value
    return fields if kind != "item" else {name: value for name, value in fields.items() if name != "atom:id"}


def _value(element: Element, name: str) -> str | None:
    if name == "atom:link":
        return element.get("href") if element.get("rel", "alternate") == "alternate" else None
    if name == "atom:category":
        return element.get("term")
    if name == "atom:author":
        return element.findtext("{*}name")
    if name == "atom:title" and element.get("type", "text") == "text":
        return html.escape(element.text or "", quote=False)
    if len(element) and name != "app:control":
        for child in element.iter():
            child.tag = child.tag.rpartition("}")[2]
        return ((element.text or "") + "".join(tostring(child, "unicode") for child in element)).strip()
    return "".join(element.itertext()).strip()


def _name(tag: str) -> str:
    """Return an element's name with our prefix for its namespace."""
    space, _, name = tag.rpartition("}")
    return next((prefix for part, prefix in _PREFIXES.items() if part in space), "other:" if space else "") + name
