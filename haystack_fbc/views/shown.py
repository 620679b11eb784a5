"""What a page may show of a document, its address, and the headings that results stand under."""

import html
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.ranking.rules import LONGEST_EVENT_DAYS
from haystack_fbc.readers.papers.bibtex_writer import as_bibtex, key_of
from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record
from haystack_fbc.text.fields import ADDRESS_FIELDS, MetaFields, as_text
from haystack_fbc.views import wording

_SAME = "same event"
_SECTIONS = {"earlier": "Earlier", _SAME: "The same event", "later": "Later", None: "On the same story"}
_NO_CHOICES = ("title", "date", "url", "references", "translations")

_WEB_ADDRESS = re.compile(r"https?://[^\s/\\?#\x00-\x1f][^\x00-\x1f]*", re.IGNORECASE)
_PATH = re.compile(r"/[^/\\\x00-\x20][^\x00-\x1f]*")
_DOI = re.compile(r"10\.\d{4,9}/\S+")
_MARKDOWN_MARK = re.compile(r"([\\`*_\[\]<>&~|$!{}])")


@dataclass(frozen=True)
class Shown:
    """A document's public face. Templates read its fields through this alone."""

    public: Container[str] | None = None
    """The stored fields that may be shown. The default is all."""

    def has(self, field: str) -> bool:
        return self.public is None or field in self.public

    def title(self, document: Record) -> str:
        return wording.title_of(document, shows_text=self.has("content"))

    def titles(self, documents: Sequence[Record]) -> dict[str, str]:
        return {document.id: self.title(document) for document in documents}

    def day(self, document: Record) -> str:
        return wording.day_of(document) if self.has("date") else ""

    def paper(self, document: Record) -> str:
        return wording.paper_line(document, self.public)

    def key(self, document: Record) -> str:
        return key_of(document.id, document.meta)

    def link(self, document: Record) -> str | None:
        return link_to(document, self.public)

    def html(self, document: Record) -> str:
        return as_html(self.title(document), self.link(document))

    def markdown(self, document: Record) -> str:
        return as_markdown(self.title(document), self.link(document))

    def bibtex(self, document: Record) -> str:
        return as_bibtex(document.id, document.meta, self.public)

    def choices(self, documents: Sequence[Record]) -> dict[str, list[str]]:
        """Return the short fields by which a list could be narrowed, each with its values in that list."""
        by_field: dict[str, dict[str, None]] = {}
        for name, value in (field for item in documents for field in item.meta.items()):
            if self.has(name) and name not in _NO_CHOICES and not str(name).startswith("fbc"):
                items = (
                    str(item) for item in (value if isinstance(value, list) else [value]) if isinstance(item, str | int)
                )
                by_field.setdefault(name, {}).update(dict.fromkeys(item for item in items if 0 < len(item) < 40))
        return {name: sorted(values) for name, values in by_field.items() if values}

    def chosen(self, document: Record) -> dict[str, Any]:
        """Return what the page's script keeps of a result that is ticked."""
        links = {"html": self.html(document), "markdown": self.markdown(document)}
        return {"id": document.id, "isLinked": bool(self.link(document))} | links

    def sections(self, results: Sequence[Record]) -> list[tuple[str | None, list[Record]]]:
        """Return the related results under their headings. A story's are in the order of their dates."""
        related = list(filter(is_related, results))
        if not any("when" in result.meta[EVIDENCE_KEY] for result in related):
            return [(None, related)] if related else []
        headings = {result.id: result.meta[EVIDENCE_KEY]["when"] for result in related}
        headings |= dict.fromkeys(_doubtful_reports([result for result in related if headings[result.id] == _SAME]))
        related.sort(key=lambda result: ("pinned" not in result.meta[EVIDENCE_KEY], self.day(result)))
        sections = {
            name: [result for result in related if headings[result.id] == when] for when, name in _SECTIONS.items()
        }
        return [(name, members) for name, members in sections.items() if members]


def _doubtful_reports(reports: Sequence[Record]) -> Iterator[str]:
    """Yield the ids of those that are marked as the same event with no date to bear that out, and may not be it.

    An event lasts a few days, so those far from its best dated report tell of another.
    """
    days = {report.id: MetaFields().day(report.meta) for report in reports}
    event_day = next(filter(None, days.values()), None)
    for report in reports:
        evidence, day = report.meta[EVIDENCE_KEY], days[report.id]
        if evidence["days_apart"] is None and not evidence["is_copy_of_query"]:
            is_far = day and event_day and abs(day - event_day) > LONGEST_EVENT_DAYS
            if is_far or (report.score or 0) < wording.LIKELY:
                yield report.id


def is_related(result: Record) -> bool:
    return (result.score or 0) >= wording.POSSIBLE or "pinned" in result.meta[EVIDENCE_KEY]


def address_of(document: Record, public: Container[str] | None = None) -> str | None:
    """Return a document's web address. Only ``http`` and ``https`` count, since another kind could run a script."""
    return _first_address(document, public, _WEB_ADDRESS)


def link_to(document: Record, public: Container[str] | None = None) -> str | None:
    """Return the same for a link from its own site, where a path is enough."""
    return address_of(document, public) or _first_address(document, public, _PATH)


def _first_address(document: Record, public: Container[str] | None, form: re.Pattern[str]) -> str | None:
    shown = {name: value for name, value in document.meta.items() if public is None or name in public}
    fields = {bare_name(name): as_text(value).strip() for name, value in shown.items() if isinstance(value, str)}
    addresses = [fields.get(name, "") for name in ADDRESS_FIELDS]
    addresses += [f"https://doi.org/{doi[0]}"] if (doi := _DOI.search(fields.get("doi", ""))) else []
    address = next(filter(form.fullmatch, addresses), None)
    return address and _quoted(address)


def _quoted(address: str) -> str:
    return quote(address, safe="%/:?#@!$&*+,;=~[]", errors="replace")


def as_html(title: str, address: str | None) -> str:
    return f'<a href="{html.escape(address)}">{html.escape(title)}</a>' if address else html.escape(title)


def as_markdown(title: str, address: str | None) -> str:
    words = _MARKDOWN_MARK.sub(r"\\\1", title)
    return f"[{words}]({address})" if address else words
