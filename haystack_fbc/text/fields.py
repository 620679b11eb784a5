"""Where in a document's ``meta`` its title, date and keywords are."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from haystack_fbc.errors import InputError
from haystack_fbc.text.dates import day_of
from haystack_fbc.text.document import PlainDocument


@dataclass(frozen=True, kw_only=True)
class MetaFields:
    title: str = "title"
    date: str = "date"
    keywords: str = "keywords"

    @classmethod
    def named(cls, names: Mapping[str, str] | None) -> Self:
        known = [field.name for field in fields(cls)]
        if unknown := [name for name in names or {} if name not in known]:
            raise InputError(f"meta_fields has the unknown key {unknown[0]!r}. Its keys are {', '.join(known)}.")
        return cls(**names or {})

    def plain(self, content: str | None, meta: Mapping[str, Any]) -> PlainDocument:
        keywords = meta.get(self.keywords)
        if not isinstance(keywords, list | tuple):
            keywords = re.split("[,;，；]", as_text(keywords))
        return PlainDocument(
            content=content or "",
            title=as_text(meta.get(self.title)),
            keywords=tuple(word for keyword in keywords if (word := as_text(keyword).strip())),
        )

    def day(self, meta: Mapping[str, Any]) -> int | None:
        return day_of(meta.get(self.date))


def as_text(value: object) -> str:
    """A number is text; ``None`` and NaN are none."""
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)
