"""Carrying a restricted document from stage to stage, so that it can be ranked but never printed."""

from collections.abc import Collection
from dataclasses import replace
from typing import Self

from haystack_fbc.record import Record
from haystack_fbc.text.digest import DIGEST_KEY

SEAL_KEY = "fbc_restricted"


class _Seal(str):
    """It holds the whole document, and is a short text to whatever stores or prints it."""

    whole: Record

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


def sealed(document: Record, shown: Collection[str]) -> Record:
    """Return the document with no text, and with only the fields in ``shown``."""
    seal = _Seal("for members only")
    seal.whole = document
    meta = {name: value for name, value in document.meta.items() if name in shown}
    return Record(id=document.id, content="", meta=meta | {SEAL_KEY: seal}, embedding=document.embedding)


def is_sealed(document: Record) -> bool:
    return isinstance(document.meta.get(SEAL_KEY), _Seal)


def unsealed(document: Record) -> Record:
    """Return the whole document, with any fields that were set since it was sealed."""
    if not is_sealed(document):
        return document
    whole: Record = document.meta[SEAL_KEY].whole
    since = {name: value for name, value in document.meta.items() if name not in (SEAL_KEY, DIGEST_KEY)}
    return replace(whole, id=document.id, meta=whole.meta | since)
