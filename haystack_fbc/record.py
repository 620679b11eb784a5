"""Our own document type. Code below the components uses it, because importing Haystack takes seconds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from haystack_fbc.text.digest import DIGEST_KEY

RESTRICTED_KEY = "fbc_restricted"
"""It marks a document in ``meta`` whose text is withheld."""


class Surroundings(NamedTuple):
    """The rest of the draft that a passage belongs to. All are prepared as queries."""

    parts: Sequence["Record"] = ()
    """The draft's title with its first paragraph, and then any of its other passages."""
    paragraph: "Record | None" = None
    """If the query is a sentence, the paragraph that holds it."""


class SearchEntries(NamedTuple):
    """What an index finds a document by."""

    term_counts: Mapping[str, int]
    tokens: tuple[str, ...]
    """Those of each of ``stores.interface.TOKEN_FIELDS``, with spaces between them."""
    link_keys: Sequence[str]


@dataclass(frozen=True, kw_only=True)
class Record:
    """A document, with the same fields as Haystack's ``Document``."""

    id: str
    content: str | None = None
    meta: dict[str, Any] = field(default_factory=dict)
    embedding: Sequence[float] | None = None
    tower: str | None = None
    """What made ``embedding``, if the caller vouches for that. Otherwise the digest's mark says."""
    score: float | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Haystack's ``blob`` and ``sparse_embedding``, as JSON."""
    origin: Any = field(default=None, compare=False, repr=False)
    """The ``Document`` that it was made from. A component returns a copy of that, whatever its class."""
    withheld: "Record | None" = field(default=None, compare=False, repr=False)
    """If this is what may be shown of a restricted document, the whole of it, which only ranking reads."""
    surroundings: Surroundings | None = field(default=None, compare=False, repr=False)
    """Set if this is a passage of a draft."""
    entries: SearchEntries | None = field(default=None, compare=False, repr=False)
    """Set by the pass that analysed it for an index, which then need not read the text again."""

    @property
    def whole(self) -> "Record":
        """The document with what is withheld, and with any of its shown fields that were changed since."""
        if self.withheld is None:
            return self
        shared = (self.meta.keys() & self.withheld.meta.keys()) - {DIGEST_KEY}
        changed = {name: self.meta[name] for name in shared}
        return replace(self.withheld, id=self.id, meta=self.withheld.meta | changed, surroundings=self.surroundings)


def to_json(value: object) -> str:
    return json.dumps(value, default=_plain, separators=(",", ":"))


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"its meta holds a {type(value).__name__}, which JSON cannot.")
