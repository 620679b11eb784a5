"""Our own document type. Code below the components uses it, because importing Haystack takes seconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Record:
    """A document, with the same fields as Haystack's ``Document``."""

    id: str
    content: str | None = None
    meta: dict[str, Any] = field(default_factory=dict)
    embedding: Sequence[float] | None = None
    score: float | None = None
    extras: Mapping[str, Any] = field(default_factory=dict)
    """Haystack's ``blob`` and ``sparse_embedding``, as JSON."""
    origin: Any = field(default=None, compare=False, repr=False)
    """The ``Document`` that it was made from. A component returns a copy of that, whatever its class."""
    text_terms: Sequence[str] | None = field(default=None, compare=False, repr=False)
    """Every term of the text, where they are known already. The term index then need not find them again."""
