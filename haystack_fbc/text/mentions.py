"""The works that a sentence names: by their authors, or by the short name in their title."""

import re
from typing import NamedTuple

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
    """Such as "Vale et al. (2019)" or "Vale and Oduya"."""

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
