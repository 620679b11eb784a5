"""A row of a user's file, the options that say how to read one, and the spellings of column names and values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from haystack_fbc.text.cleaning import Markup
from haystack_fbc.text.dates import DateOrder

_BLANKS = "[\t-\r\x1c- \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]*"


def _word_pattern(word: str) -> str:
    return re.sub(r"[^\w ]", r"\\\g<0>", word).replace(" ", r"[ _\-]*")


class Words:
    """A set of values that ignores letter case, and blanks at the ends.

    A space in a word stands for a space, a hyphen, an underscore or nothing, and a final ``*`` for any text.
    """

    def __init__(self, *words: str) -> None:
        self.words = words
        whole = [_word_pattern(word) for word in words if word and not word.endswith("*")]
        starts = [f"|{_word_pattern(word[:-1])}.*" for word in words if word.endswith("*")]
        self.pattern = f"{_BLANKS}(({'|'.join(whole)}){'?' if '' in words else ''}{_BLANKS}{''.join(starts)})"
        """A regular expression that means the same to Python and to Lucene."""
        self._regex = re.compile(self.pattern, re.IGNORECASE | re.ASCII | re.DOTALL)

    def __repr__(self) -> str:
        return f"Words{self.words}"

    def __contains__(self, value: object) -> bool:
        return self._regex.fullmatch(str(value)) is not None


# How tables spell a flag, or a missing value, in lower case.
YES = ("true", "t", "yes", "y", "on", "1", "1.0")
NO = ("false", "f", "no", "n", "off", "0", "0.0")
MISSING = ("", "null", "nil", "undefined", "nan", "nat", "na", "n/a", "#n/a", "<na>", r"\n", "-", "--", "[]", "{}")
EMPTY = (*MISSING, "none")
# The times are the zero values of MySQL, Go and .NET.
UNSET = Words("0000-00-00*", "0001-01-01*", "1/1/0001*", "01/01/0001*", *NO, *EMPTY)
# Fields by their bare names.
TYPE_FIELDS = ("type", "posttype")
PASSWORD_FIELDS = ("password", "postpassword")
DATE_FIELDS = ("date", "publishdate", "pubdate", "publishedat")
EMBARGO_FIELDS = ("embargo", "embargoed", "embargountil", "embargoeduntil", "embargodate")
EXPIRY_FIELDS = ("expirydate", "unpublishdate")
SOURCE_FIELD = "fbc_source"
"""Names the system that a document came from, if that has a closed list of public statuses."""
AS_STORED_COLUMN = "fbc_as_stored"


@dataclass(frozen=True)
class FileRow:
    """One record of a file: a table's row, a JSON object, a feed's item or a library's entry."""

    location: str
    """The file and line, for messages."""
    fields: dict[str, Any]
    origins: Mapping[str, str] = field(default_factory=dict)
    """For each field that a known export calls something else, the export's name for it."""
    has_unread_text: bool = False
    """Whether it names a file that could not be read."""
    markup: Markup | None = None
    """The markup of its text, if its source states that."""

    @property
    def is_as_stored(self) -> bool:
        """Whether ``export`` marked the row, so that none of its columns is interpreted."""
        return AS_STORED_COLUMN in self.fields


def column_key(name: str) -> str:
    """Return a column's name in lower case, with underscores for its spaces and hyphens."""
    return "_".join(name.lower().replace("-", " ").split())


@lru_cache(maxsize=4_096)
def bare_name(name: str) -> str:
    """Return a column's name without case or separators, so that ``postDate`` equals ``Post date``."""
    return column_key(name).replace("_", "")


@lru_cache(maxsize=1_024)
def password_fields(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if bare_name(str(name)) in PASSWORD_FIELDS]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What the user says of her files, where the readers would otherwise detect it or refuse."""

    encoding: str | None = None
    date_order: DateOrder | None = None
    delimiter: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's own names for ``id``, ``title``, ``body``, ``date``, ``revision`` and ``references``."""
    post_types: tuple[str, ...] = ()
    """WordPress's types that are public, beside posts and pages."""


DEFAULT_OPTIONS = ReadOptions()
