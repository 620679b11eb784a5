"""Where in a document's ``meta`` its title, date, keywords and references are."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import date
from typing import Any, Self

from haystack_fbc.errors import InputError
from haystack_fbc.text.cleaning import MARKUP_FIELD, as_read
from haystack_fbc.text.dates import day_of, day_range
from haystack_fbc.text.document import PlainDocument

Period = tuple[date, date]
"""The first day of a day, month or year, and the first day after it."""

ADDRESS_FIELDS = ("url", "link", "permalink", "canonicalurl", "weburl")
"""The bare names under which a document's published address is sought."""

_LIST_MARKS = re.compile(r"[,;|\n]")


@dataclass(frozen=True, kw_only=True)
class MetaFields:
    """The names of the fields of ``meta`` that hold a document's title, date, keywords and references."""

    title: str = "title"
    date: str = "date"
    keywords: str = "keywords"
    references: str = "references"

    @classmethod
    def named(cls, names: Mapping[str, str] | None) -> Self:
        """Return the default names, with those of a component's ``meta_fields`` in their place."""
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in names or {} if name not in known]:
            raise InputError(f"meta_fields has the unknown key {unknown[0]!r}. Its keys are {', '.join(known)}.")
        return cls(**names or {})

    def plain(self, content: str | None, meta: Mapping[str, Any]) -> PlainDocument:
        """Return the parts of a document that its digest is made from."""
        keywords = meta.get(self.keywords)
        if not isinstance(keywords, list | tuple):
            keywords = [] if keywords is None else re.split("[,;，；]", as_text(keywords))
        title = as_text(meta.get(self.title))
        return PlainDocument(
            content=as_read(content, meta),
            title=as_read(title, meta) if meta.get(MARKUP_FIELD) == "none" else title,
            keywords=tuple(word for keyword in keywords if (word := as_text(keyword).strip())),
        )

    def day(self, meta: Mapping[str, Any]) -> int | None:
        """Return the ordinal of the document's day, if its date is that precise."""
        return day_of(meta.get(self.date))

    def period(self, meta: Mapping[str, Any]) -> Period | None:
        try:
            return None if meta.get(self.date) is None else day_range(meta[self.date])
        except InputError:
            return None

    def cited(self, meta: Mapping[str, Any]) -> frozenset[str]:
        return frozenset(as_ids(meta.get(self.references)))


def as_id(value: object) -> str:
    """Return an id as text. The number 7.0 is the id 7, as pandas writes it once its column has a gap."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return as_text(value).strip()


def as_ids(value: object) -> list[str]:
    """Return a list of ids. A spreadsheet holds a list as text, with or without brackets and quotes."""
    if value is None:
        return []
    if isinstance(value, str):
        value = [item.strip().strip("'\"") for item in _LIST_MARKS.split(value.strip().strip("[]"))]
    items = value if isinstance(value, list | tuple) else [value]
    return [id_ for item in items if (id_ := as_id(item))]


def at_path(fields: Mapping[str, Any], name: str) -> Any:
    """Return a field's value. Dots in the name lead into nested objects, unless a field has that exact name."""
    if name in fields:
        return fields[name]
    outer, _, inner = name.partition(".")
    return at_path(fields[outer], inner) if isinstance(fields.get(outer), Mapping) else None


def as_text(value: object) -> str:
    """Return a value as text. A number is spelt out in digits, and ``None`` and NaN give an empty string."""
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)
