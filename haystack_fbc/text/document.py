"""A document as the text and model layers see it."""

from dataclasses import dataclass
from functools import cached_property

from haystack_fbc.hashing import fingerprint


@dataclass(frozen=True, kw_only=True)
class PlainDocument:
    """The parts of a document that a digest is made from."""

    content: str
    title: str = ""
    keywords: tuple[str, ...] = ()

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.title, self.content, self.keywords)
