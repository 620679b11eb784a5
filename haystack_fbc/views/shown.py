"""What a page may show of a document, and how it groups a list of results."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from typing import Any

from haystack_fbc.ranking.evidence import EVIDENCE_KEY
from haystack_fbc.readers.papers.bibtex import OWN_KEY, as_bibtex, key_of
from haystack_fbc.record import Record
from haystack_fbc.views import wording
from haystack_fbc.views.links import address_of, as_html, as_markdown

_SECTIONS = {"earlier": "Earlier", "same event": "The same event", "later": "Later", None: "On the same story"}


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
        return {each.id: self.title(each) for each in documents}

    def day(self, document: Record) -> str:
        return wording.day_of(document) if self.has("date") else ""

    def paper(self, document: Record) -> str:
        return wording.paper_line(document, self.public)

    def key(self, document: Record) -> str:
        return key_of(document.id, document.meta)

    def address(self, document: Record) -> str | None:
        return address_of(document, self.public)

    def html(self, document: Record) -> str:
        return as_html(self.title(document), self.address(document))

    def markdown(self, document: Record) -> str:
        return as_markdown(self.title(document), self.address(document))

    def bibtex(self, document: Record) -> str:
        shown = {name: value for name, value in document.meta.items() if self.has(name) or name == OWN_KEY}
        return as_bibtex(document.id, shown)

    def choices(self, document: Record) -> dict[str, Any]:
        """Return the short fields by which a list could be narrowed."""
        short = {
            name: value for name, value in document.meta.items() if isinstance(value, str | int) and self.has(name)
        }
        return {name: value for name, value in short.items() if name not in ("title", "date") and len(str(value)) < 40}

    def sections(self, results: Sequence[Record]) -> list[tuple[str | None, list[Record]]]:
        """Return the related results under their headings. A story's are in the order of their dates."""
        related = list(filter(is_related, results))
        if not any("when" in each.meta[EVIDENCE_KEY] for each in related):
            return [(None, related)] if related else []
        related.sort(key=lambda each: ("pinned" not in each.meta[EVIDENCE_KEY], self.day(each)))
        found = (
            (name, [each for each in related if each.meta[EVIDENCE_KEY]["when"] == when])
            for when, name in _SECTIONS.items()
        )
        return [(name, some) for name, some in found if some]


def is_related(result: Record) -> bool:
    return (result.score or 0) >= wording.POSSIBLE or "pinned" in result.meta[EVIDENCE_KEY]
