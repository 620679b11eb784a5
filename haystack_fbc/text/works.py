"""Recognising two versions of one paper."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from haystack_fbc.text.terms import terms

_SAME_TERMS = 0.7


class Work(NamedTuple):
    """Enough of a paper to know another version of it, such as its preprint."""

    title: tuple[str, ...]
    terms: frozenset[str]

    @classmethod
    def of(cls, title: str, text_terms: Iterable[str]) -> Self:
        return cls(tuple(terms(title)), frozenset(text_terms))

    def is_same(self, other: "Work") -> bool:
        shared = len(self.terms & other.terms) / (len(self.terms | other.terms) or 1)
        return shared >= _SAME_TERMS or (bool(self.title) and self.title == other.title)
