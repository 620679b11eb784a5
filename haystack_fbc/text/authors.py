"""A paper's authors, venue and retraction, however its library wrote them, and how a sentence mentions a paper."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from haystack_fbc.text.fields import as_text

AUTHOR_FIELDS = ("author", "authors", "Author", "Authors")
EDITOR_FIELDS = ("editor", "editors")
VENUE_FIELDS = ("venue", "journal", "journaltitle", "booktitle", "Publication Title", "Source title", "howpublished")

_BETWEEN_NAMES = re.compile(r"\s+(?:and|&)\s+|\s*[;|]\s*")
_INITIALS = re.compile(r"(?:[A-Z]\.?[ -]?){1,3}")
_RETRACTED_TITLE = re.compile(r"\W*retracted(?: article| chapter)?\s*[:\]]", re.IGNORECASE)
_SUFFIXES = ("Jr", "Jr.", "Sr.", "II", "III")


class Person(NamedTuple):
    """An author's or editor's name."""

    written: str
    """It is "Given Family" or "Family, Given"."""
    is_literal: bool = False
    """Whether it has no parts, as an organisation's name has none."""

    @property
    def family(self) -> str:
        if self.is_literal:
            return self.written
        family, comma, given_name = self.written.partition(",")
        return family if comma and given_name.strip() not in _SUFFIXES else surname(self.written)


def people_of(meta: Mapping[str, Any], fields: Sequence[str] = AUTHOR_FIELDS) -> list[Person]:
    """Return the authors, or the people in other ``fields``. A list of names is preferred to a text."""
    values = [value for value in map(meta.get, fields) if value]
    if lists := [value for value in values if isinstance(value, list)]:
        people = [Person(_name(name).strip(), isinstance(name, Mapping) and "literal" in name) for name in lists[0]]
    else:
        people = [Person(name.strip()) for value in values[:1] for name in _split(_name(value))]
    return [person for person in people if person.written not in ("", "others", "et al.")]


def authors_of(meta: Mapping[str, Any]) -> list[str]:
    return [person.written for person in people_of(meta)]


def surname(name: str) -> str:
    """Return the last word of a name's family name, without initials or a suffix such as "Jr."."""
    words = [word for word in name.partition(",")[0].split() if word not in _SUFFIXES] or [name]
    # PubMed and Scopus put the initials last.
    while len(words) > 1 and _INITIALS.fullmatch(words[-1]):
        words.pop()
    return words[-1]


def byline(meta: Mapping[str, Any]) -> str:
    """Return "Vale", "Vale and Oduya" or "Vale et al.", from the authors or else the editors."""
    authors = people_of(meta)
    names = [person.family for person in authors or people_of(meta, EDITOR_FIELDS)]
    shown = f"{names[0]} et al." if len(names) > 2 else " and ".join(names)
    return shown if authors or not names else f"{shown} ({'eds' if len(names) > 1 else 'ed'}.)"


def venue_of(meta: Mapping[str, Any]) -> str:
    return next(filter(None, (_name(meta.get(field)) for field in VENUE_FIELDS)), "")


def is_retracted(meta: Mapping[str, Any]) -> bool:
    """Whether a database says so, or the publisher has put it before the title."""
    is_flagged = as_text(meta.get("is_retracted")).lower() in ("true", "yes", "1")
    return is_flagged or bool(_RETRACTED_TITLE.match(as_text(meta.get("title"))))


def _name(value: object) -> str:
    if not isinstance(value, Mapping):
        return as_text(value)
    whole = value.get("name") or value.get("display_name") or value.get("literal") or _name(value.get("author"))
    return as_text(whole) or ", ".join(as_text(value[part]) for part in ("family", "given") if value.get(part))


def _split(text: str) -> list[str]:
    """Split a text into names. A comma separates two only if there is a whole name on each side of it."""
    names = []
    for group in _BETWEEN_NAMES.split(text):
        parts = [part.strip() for part in group.split(",") if part.strip()]
        is_list = len(parts) > 1 and all(" " in part for part in parts) and not _INITIALS.fullmatch(parts[1])
        names += parts if is_list and (len(parts) > 2 or group == text) else [group]
    return names


# How a sentence mentions a paper

_SURNAME = r"[^\W\d_a-z][^\W\d_]++(?:[-'’](?!s\b)[^\W\d_]++)*+"
_YEAR = r"(?:,? \(?|\()(?P<year>(?:19|20)\d\d)\b"
_AUTHORS = re.compile(
    rf"\b(?P<first>{_SURNAME})"
    rf"(?P<others> et al\b\.?| and (?:colleagues|co-?workers)| (?:and|&) (?P<second>{_SURNAME}))?"
    rf"(?P<owns>['’]s)?(?:{_YEAR})?"
)
_SHORT_NAME = re.compile(r"\s*([^\s:]+(?: [^\s:]+){0,2})\s*(?::| [-–—] |$)")
_IN_BRACKETS = re.compile(r"\(([A-Z][\w-]*[A-Z\d]\w*)\)")
_TYPED_CITATION = re.compile(
    rf"\[\d{{1,3}}(?:[,–-] ?\d{{1,3}})*+\]|\b(?:{_SURNAME}|et al\.?),? \(?(?:19|20)\d\d[a-z]?(?:[);]|, (?:pp?\.|\d))"
)
_LEAST_TITLE_WORDS = 4


class Mention(NamedTuple):
    """A sentence's mention of a paper's authors, such as "Vale et al. (2019)" or "Vale and Oduya"."""

    first: str
    second: str | None
    has_others: bool
    year: int | None


def author_mentions(text: str) -> list[Mention]:
    return [
        Mention(match["first"], match["second"], bool(match["others"]), int(match["year"]) if match["year"] else None)
        for match in _AUTHORS.finditer(text)
        if match["others"] or match["year"] or match["owns"]
    ]


def has_typed_citation(text: str) -> bool:
    """Whether it cites in plain text, as in "(Vale 2019)" or "[3]"."""
    return bool(_TYPED_CITATION.search(text))


def short_names(title: str) -> list[str]:
    """Return what a sentence may call the work: "Adam" for "Adam: A Method for Stochastic Optimization"."""
    opening = _SHORT_NAME.match(title)
    return [*([opening[1]] if opening else []), *_IN_BRACKETS.findall(title)]


def quotes_title(text: str, title: str) -> bool:
    return len(title.split()) >= _LEAST_TITLE_WORDS and title.rstrip(".").casefold() in text.casefold()
