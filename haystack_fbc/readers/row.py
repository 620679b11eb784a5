"""A row of a user's file, and the spellings of a column's name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from haystack_fbc.text.markup import Markup

# How tables spell a flag, or a missing value, in lower case.
YES = ("true", "t", "yes", "y", "on", "1", "1.0")
NO = ("false", "f", "no", "n", "off", "0", "0.0")
EMPTY = ("null", "none", "nan", r"\n")
NOTHING = (*NO, *EMPTY, "", "n/a", "-", "0000-00-00", "0000-00-00 00:00:00")
# Fields by their bare names.
TYPE_FIELDS = ("type", "posttype")
PASSWORD_FIELDS = ("password", "postpassword")


@dataclass(frozen=True)
class FileRow:
    place: str
    """The file and line, for messages."""
    fields: dict[str, Any]
    origins: Mapping[str, str] = field(default_factory=dict)
    """For each field that a known export calls something else, the export's name for it."""
    has_unread_text: bool = False
    """Whether it names a file that could not be read."""
    markup: Markup | None = None
    """What its source says of its text."""


def column_key(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


@lru_cache(maxsize=4_096)
def bare_name(name: str) -> str:
    """Normalise a column's name, so that its different spellings are equal."""
    return column_key(name).replace("_", "")


@lru_cache(maxsize=1_024)
def password_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if bare_name(str(name)) in PASSWORD_FIELDS]
