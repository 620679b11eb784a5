"""How a document is shown: its title, date, authors and address, from the fields that are public."""

import html
import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from haystack_fbc.readers.papers.bibtex_writer import as_bibtex, key_of
from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record
from haystack_fbc.text.authors import authors_of, byline, is_retracted, venue_of
from haystack_fbc.text.cleaning import as_read, prose
from haystack_fbc.text.fields import ADDRESS_FIELDS, MetaFields, as_text
from haystack_fbc.views.wording import one_line, shorten

_NOT_FOR_FILTERING = ("title", "date", "url", "references", "translations")

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\?#\x00-\x1f][^\x00-\x1f]*", re.IGNORECASE)
_PATH = re.compile(r"/[^/\\\x00-\x20][^\x00-\x1f]*")
_DOI = re.compile(r"10\.\d{4,9}/\S+")
_MARKDOWN_MARK = re.compile(r"([\\`*_\[\]<>&~|$!{}])")


@dataclass(frozen=True)
class DocumentView:
    """Shows documents by their public fields alone. Templates read a document's fields only through this."""

    public: Container[str] | None = None
    """The stored fields that may be shown. The default is all."""

    def has(self, field: str) -> bool:
        return self.public is None or field in self.public

    def title(self, document: Record) -> str:
        """Return the title as written, even if it looks like markup, or else the opening of the text."""
        if title := one_line(as_text(document.meta.get("title"))):
            return title
        if not self.has("content"):
            return "Untitled"
        return shorten(prose(as_read((document.content or "")[:2_000], document.meta)), 70)

    def titles(self, documents: Sequence[Record]) -> dict[str, str]:
        return {document.id: self.title(document) for document in documents}

    def day(self, document: Record) -> str:
        return as_text(document.meta.get("date"))[:10] if self.has("date") else ""

    def key(self, document: Record) -> str:
        return key_of(document.id, document.meta)

    def paper_line(self, document: Record) -> str:
        """Return who wrote a paper, when, and where it appeared."""
        meta = self._meta(document)
        parts = [byline(meta), as_text(meta.get("date"))[:4], shorten(venue_of(meta), 60)]
        if is_retracted(meta):
            parts.append("RETRACTED")
        return one_line(", ".join(filter(None, parts)))

    def paper_fields(self, document: Record) -> dict[str, Any]:
        """Return a paper's authors, year, venue and key, for JSON."""
        meta = self._meta(document)
        year = period[0].year if (period := MetaFields().period(meta)) else None
        return {"authors": authors_of(meta), "year": year, "venue": venue_of(meta) or None, "key": self.key(document)}

    def bibtex(self, document: Record) -> str:
        return as_bibtex(document.id, document.meta, self.public)

    def web_address(self, document: Record) -> str | None:
        """Return a document's address. Only ``http`` and ``https`` count, since another kind could run a script."""
        return self._first_address(document, _WEB_ADDRESS)

    def link(self, document: Record) -> str | None:
        """Return the address for a link from the document's own site, where a path is enough."""
        return self.web_address(document) or self._first_address(document, _PATH)

    def for_copying(self, document: Record) -> dict[str, Any]:
        """Return a link to the document in HTML and in Markdown, which the page's script puts on the clipboard."""
        title, link = self.title(document), self.link(document)
        in_html, in_markdown = html.escape(title), _MARKDOWN_MARK.sub(r"\\\1", title)
        if link:
            in_html, in_markdown = f'<a href="{html.escape(link)}">{in_html}</a>', f"[{in_markdown}]({link})"
        return {"id": document.id, "isLinked": bool(link), "html": in_html, "markdown": in_markdown}

    def facets(self, documents: Sequence[Record]) -> dict[str, list[str]]:
        """Return the short fields by which a list could be filtered, each with its values in that list."""
        by_field: dict[str, set[str]] = {}
        for document in documents:
            for name, value in self._meta(document).items():
                if name not in _NOT_FOR_FILTERING and not str(name).startswith("fbc"):
                    items = value if isinstance(value, list) else [value]
                    texts = (str(item) for item in items if isinstance(item, str | int))
                    by_field.setdefault(name, set()).update(text for text in texts if 0 < len(text) < 40)
        return {name: sorted(values) for name, values in by_field.items() if values}

    def _meta(self, document: Record) -> dict[str, Any]:
        return {name: value for name, value in document.meta.items() if self.has(name)}

    def _first_address(self, document: Record, form: re.Pattern[str]) -> str | None:
        meta = self._meta(document)
        fields = {bare_name(name): as_text(value).strip() for name, value in meta.items() if isinstance(value, str)}
        addresses = [fields.get(name, "") for name in ADDRESS_FIELDS]
        if doi := _DOI.search(fields.get("doi", "")):
            addresses.append(f"https://doi.org/{doi[0]}")
        address = next(filter(form.fullmatch, addresses), None)
        return address and quote(address, safe="%/:?#@!$&*+,;=~[]", errors="replace")


FULL_VIEW = DocumentView()
"""For whoever may read every stored field, such as the user of the command."""
