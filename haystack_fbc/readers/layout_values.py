"""Turning the values of particular exports into ours. Each function returns ``None`` for what it cannot use."""

import html
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from haystack_fbc.errors import InputError
from haystack_fbc.text.authors import authors_of
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.fields import as_text

# A semicolon may part two DOIs, but those of Wiley's older papers end in one, as in ";2-E".
_DOI = re.compile(r"\b10\.\d{4,9}/[^\s,;\"]*[^\s,;.\"\]](?:;\d-[\w#])?")
_YEAR_FIRST = re.compile(r"([12]\d{3})(?:[/ -](\d\d?|[A-Za-z]{3})(?:[/ -](\d\d?))?)?(?!\d)")
_JATS_HEADING = re.compile(r"<jats:title>\s*(?:abstract|summary)\s*</jats:title>", re.IGNORECASE)
_JATS_BLOCK, _JATS_TAG = re.compile(r"</jats:(?:p|title|sec)>"), re.compile(r"</?(?:jats|mml|ns\d):[^<>]*>")
_AUTHOR_ID = re.compile(r" \(\d+\)")


def first(value: Any) -> Any:
    return next(iter(value), None) if isinstance(value, list) else value


def plain_title(value: Any) -> str:
    """A title in HTML, as WordPress, feeds and Crossref write it."""
    return prose(re.sub(r"</?(?:i|b|em|strong|sub|sup|scp|span)>", "", as_text(first(value))))


def with_subtitle(title: Any, subtitle: Any) -> str:
    main, rest = plain_title(title), plain_title(subtitle)
    return main if rest.lower() in main.lower() else f"{main.removesuffix(':')}: {rest}"


def jats_text(value: Any) -> str:
    text = _JATS_TAG.sub("", _JATS_BLOCK.sub("\n\n", _JATS_HEADING.sub("", as_text(value))))
    return "\n\n".join(" ".join(part.split()) for part in html.unescape(text).split("\n\n") if part.strip())


def abstract(value: Any) -> str | None:
    return None if value == "[No abstract available]" else value


def uninverted(places: Any) -> str | None:
    """OpenAlex gives an abstract as the places of each of its words."""
    if not isinstance(places, Mapping):
        return None
    words = sorted((at, word) for word, some in places.items() if isinstance(some, list) for at in some)
    return " ".join(word for _, word in words)


def doi(value: Any) -> str | None:
    return first(dois(value))


def dois(value: Any) -> list[str]:
    text = "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return list(dict.fromkeys(found.lower() for found in _DOI.findall(text)))


def names(value: Any) -> list[str]:
    listed = value.replace("|", ";").split(";") if isinstance(value, str) else value
    return [_AUTHOR_ID.sub("", name) for name in authors_of({"author": listed})]


def loose_date(value: Any) -> str | None:
    """A date with its year first, as far as it is clear: "2020/03//", "2019 Jan-Feb" or ``[2020, 3]``."""
    text = "-".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    if not (found := _YEAR_FIRST.search(text)):
        return None
    year, month, day = found.groups()
    for parts in ((year, month, day), (year, month)):
        with suppress(InputError):
            if all(parts):
                return iso_date("-".join(part.zfill(2) for part in parts))
    return year


def wordpress_time(local: Any, in_utc: Any = None) -> str | None:
    """Return the site's own time, with the offset that its time in UTC shows. A draft has no time in UTC."""
    with suppress(ValueError, TypeError):
        own = datetime.fromisoformat(local)
        with suppress(ValueError, TypeError):
            own = own.replace(tzinfo=timezone(own - datetime.fromisoformat(in_utc)))
        return own.isoformat()
    return None


def main_value(parts: Any) -> Any:
    """ninjs 2 lists several headlines or bodies, each with a role."""
    given = [each for each in parts if isinstance(each, Mapping)] if isinstance(parts, list) else []
    main = [each for each in given if as_text(each.get("role")).lower().endswith("main")]
    return first([each.get("value") for each in main or given])


def each_of(name: str) -> Any:
    return lambda items: [each[name] for each in items if isinstance(each, Mapping) and each.get(name)]


def ris_date(*written: Any) -> str | None:
    """Return the fullest date of the year that the first one gives. Some put the day of their export in the last."""
    dates = list(filter(None, map(loose_date, written)))
    return max((each for each in dates if each[:4] == dates[0][:4]), key=len, default=None)


def scopus_names(value: Any) -> str:
    """Until 2023, Scopus parted its authors with commas: "Vale A., Oduya M.B."."""
    return as_text(value) if ";" in as_text(value) else as_text(value).replace(".,", ".;")


def ris_id(own: Any, number: Any, accession: Any) -> Any:
    """EndNote's ids only count the records of one export, so a DOI goes before those."""
    return own if own and not own.isdigit() else doi(number) or own or accession
