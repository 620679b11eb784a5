"""A document as the text and model layers see it."""

from dataclasses import dataclass

from haystack_fbc.support.hashing import fingerprint
from haystack_fbc.support.lazy import lazy


@dataclass(frozen=True, kw_only=True)
class PlainDocument:
    """The parts of a document that a digest is made from."""

    content: str
    title: str = ""
    keywords: tuple[str, ...] = ()

    @lazy
    def fingerprint(self) -> str:
        return fingerprint(self.title, self.content, self.keywords)
