"""Telling when two sites have given one id to two articles, as any two WordPress sites do."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from haystack_fbc.errors import InputError
from haystack_fbc.text.fields import ADDRESS_FIELDS, as_text

_HOST = re.compile(r"https?://(?:www\.)?([^/:?#]+)")


class Origin(NamedTuple):
    host: str
    title: int
    text: int

    @classmethod
    def of(cls, content: str | None, meta: Mapping[str, Any]) -> Self | None:
        address = next(filter(None, map(meta.get, ADDRESS_FIELDS)), None)
        if not (host := _HOST.match(as_text(address).lower())) or not meta.get("title"):
            return None
        return cls(host[1], hash(as_text(meta["title"])), hash(content or ""))


def refuse_another_site(id_: str, place: str, first: Origin | None, second: Origin | None) -> None:
    """An article that has only moved to another host keeps its title or its text."""
    if first and second and all(one != other for one, other in zip(first, second, strict=True)):
        raise InputError(
            f"{place}: the id {id_!r} belongs to an article of {first.host}, and this is another, of {second.host}. "
            "To keep both sites in one index, take the addresses as ids, with --id-field link or --id-field url. "
            "To replace the first article, delete it."
        )
