"""A document's published address, and a link to it as HTML or Markdown."""

import html
import re
from collections.abc import Container
from urllib.parse import quote

from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record
from haystack_fbc.text.fields import ADDRESS_FIELDS, as_text

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\?#\x00-\x1f][^\x00-\x1f]*", re.IGNORECASE)
_PATH = re.compile(r"/[^/\\\x00-\x20][^\x00-\x1f]*")
_DOI = re.compile(r"10\.\d{4,9}/\S+")
_MARKDOWN_MARK = re.compile(r"([\\`*_\[\]<>&~|$!{}])")


def address_of(document: Record, public: Container[str] | None = None) -> str | None:
    """Only ``http`` and ``https`` count, since another kind of address could run a script."""
    shown = {name: value for name, value in document.meta.items() if public is None or name in public}
    fields = {bare_name(name): as_text(value).strip() for name, value in shown.items() if isinstance(value, str)}
    addresses = [fields.get(name, "") for name in ADDRESS_FIELDS]
    addresses += [f"https://doi.org/{doi[0]}"] if (doi := _DOI.search(fields.get("doi", ""))) else []
    found = next(filter(_WEB_ADDRESS.fullmatch, addresses), None)
    return found and _quoted(found)


def link_to(document: Record, public: Container[str] | None = None) -> str | None:
    """The same for a link from its own site, where a path is enough."""
    paths = (value for name, value in document.meta.items() if name == "url" and (public is None or name in public))
    path = next((each for each in paths if isinstance(each, str) and _PATH.fullmatch(each)), None)
    return address_of(document, public) or (path and _quoted(path))


def _quoted(address: str) -> str:
    return quote(address, safe="%/:?#@!$&*+,;=~[]", errors="replace")


def as_html(title: str, address: str | None) -> str:
    return f'<a href="{html.escape(address)}">{html.escape(title)}</a>' if address else html.escape(title)


def as_markdown(title: str, address: str | None) -> str:
    words = _MARKDOWN_MARK.sub(r"\\\1", title)
    return f"[{words}]({address})" if address else words
