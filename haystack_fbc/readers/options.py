"""The options that say how to read a user's files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from haystack_fbc.text.dates import DateOrder


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    encoding: str | None = None
    date_order: DateOrder | None = None
    delimiter: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's own names for ``id``, ``title``, ``body``, ``date``, ``revision`` and ``references``."""
    post_types: tuple[str, ...] = ()
    """WordPress's types that are public, beside posts and pages."""


USUAL = ReadOptions()
