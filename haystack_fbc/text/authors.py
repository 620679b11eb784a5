"""A paper's authors and venue, whichever way its library wrote them."""

import re
from collections.abc import Mapping
from typing import Any

from haystack_fbc.text.fields import as_text

AUTHOR_FIELDS = ("author", "authors", "Author", "Authors")
VENUE_FIELDS = ("venue", "journal", "journaltitle", "booktitle", "Publication Title", "Source title", "howpublished")

_BETWEEN_NAMES = re.compile(r"\s+(?:and|&)\s+|\s*[;|]\s*")
_INITIALS = re.compile(r"(?:[A-Z]\.?[ -]?){1,3}")
_SUFFIXES = ("Jr", "Jr.", "Sr.", "II", "III")


def authors_of(meta: Mapping[str, Any]) -> list[str]:
    """Return the names, each as "Given Family" or "Family, Given"."""
    value: Any = next(filter(None, map(meta.get, AUTHOR_FIELDS)), [])
    names = list(map(_name, value)) if isinstance(value, list) else _split(_name(value))
    return [name for each in names if (name := each.strip()) and name not in ("others", "et al.")]


def surname(name: str) -> str:
    words = [word for word in name.partition(",")[0].split() if word not in _SUFFIXES] or [name]
    # PubMed and Scopus put the initials last.
    while len(words) > 1 and _INITIALS.fullmatch(words[-1]):
        words.pop()
    return words[-1]


def byline(meta: Mapping[str, Any]) -> str:
    names = list(map(surname, authors_of(meta)))
    return f"{names[0]} et al." if len(names) > 2 else " and ".join(names)


def venue_of(meta: Mapping[str, Any]) -> str:
    return next(filter(None, (_name(meta.get(field)) for field in VENUE_FIELDS)), "")


def _name(value: object) -> str:
    if not isinstance(value, Mapping):
        return as_text(value)
    whole = value.get("name") or value.get("display_name") or value.get("literal") or _name(value.get("author"))
    return as_text(whole) or ", ".join(as_text(value[part]) for part in ("family", "given") if value.get(part))


def _split(text: str) -> list[str]:
    """A comma parts a family name from a given one, unless there is a whole name on each side of it."""
    names = []
    for some in _BETWEEN_NAMES.split(text):
        parts = [part.strip() for part in some.split(",") if part.strip()]
        is_list = len(parts) > 1 and all(" " in part for part in parts) and not _INITIALS.fullmatch(parts[1])
        names += parts if is_list and (len(parts) > 2 or some == text) else [some]
    return names
