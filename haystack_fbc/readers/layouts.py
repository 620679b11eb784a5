"""Layouts, which describe a known export: how to recognise its rows, and which column holds each of our fields.

The layouts themselves are in ``news_layouts`` and ``papers.layouts``. They name a column by its *path*, in which dots
lead into objects, ``0`` takes a list's first item, and neither letter case nor spacing counts.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from haystack_fbc.readers.row import FileRow, ReadOptions, bare_name

Getter = Callable[[str], Any]
"""Returns the value at a path of one row, or ``None``."""

# The exports' specifications say that these hold HTML.
_HTML_PATHS = frozenset(
    "content:encoded excerpt:encoded content.rendered excerpt.rendered html lexical mobiledoc description body_html "
    "body_xhtml".split()
)
_EMPTY: tuple[object, ...] = (None, "", [])


class Column(NamedTuple):
    """Where an export has one of our fields, and how to convert it."""

    paths: str
    """Alternatives, with spaces between them. Paths that ``+`` joins are all passed to ``convert``."""
    convert: Callable[..., Any] | None = None

    def read(self, get: Getter) -> tuple[str, Any] | None:
        """Return the path and the converted value of the first alternative that gives a value."""
        for alternative in self.paths.split():
            arguments = {path: get(path) for path in alternative.split("+")}
            if filled := [path for path, value in arguments.items() if value not in _EMPTY]:
                # A column may hold another type of value than its export's specification says.
                with suppress(TypeError, AttributeError):
                    value = self.convert(*arguments.values()) if self.convert else arguments[filled[0]]
                    if value not in _EMPTY:
                        return filled[0], value
        return None

    def is_blank(self, get: Getter) -> bool:
        """Whether the first path holds an empty text, which is not the same as a missing one."""
        return get(self.paths.replace("+", " ").split()[0]) == ""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The columns of one known export."""

    name: str
    requires: str
    """The paths that identify its rows, with spaces between them. ``a|b`` requires one of the two."""
    fields: Mapping[str, str | Column]
    """For each of our fields, its column. A string is the ``paths`` of a column that needs no conversion."""
    skips: Callable[[Getter], object] = lambda get: False
    """Tells whether a row is no document."""
    drops: str = ""
    """Columns that are too large to keep beside our own. ``*`` drops all of them."""

    def matches(self, has_path: Callable[[str], bool]) -> bool:
        return all(any(map(has_path, choice.split("|"))) for choice in self.requires.split())

    def translate(self, row: FileRow, options: ReadOptions) -> FileRow | None:
        """Return the row with our field names, or ``None`` if it is no document. A column that the user names wins."""
        get = partial(_value_at, row.fields)
        if self.skips(get):
            return None
        fields, origins = self._kept_columns(row.fields), {}
        chosen = {"content" if field == "body" else field: name for field, name in options.columns.items()}
        for field, spec in self.fields.items():
            column = Column(spec) if isinstance(spec, str) else spec
            path, value = column.read(get) or ("", None)
            if path and chosen.get(field, path) == path:
                fields[chosen.get(field, field)], origins[field] = value, path
            elif field == "content" and field not in chosen and column.is_blank(get):
                fields.setdefault(field, "")
        for name in chosen.values():
            if fields.get(name) is None and (value := get(name)) is not None:
                fields[name] = value
        return FileRow(row.location, fields, origins, markup="html" if origins.get("content") in _HTML_PATHS else None)

    def _kept_columns(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        if self.drops == "*":
            return {}
        dropped = set(map(bare_name, self.drops.split()))
        return {name: value for name, value in fields.items() if bare_name(name) not in dropped}


def first(value: Any) -> Any:
    """Return a list's first item, and any other value as it is."""
    return next(iter(value), None) if isinstance(value, list) else value


def has_path(fields: Mapping[str, Any], path: str) -> bool:
    return _name_in(tuple(fields), path) is not None or _value_at(fields, path) is not None


def _value_at(value: Any, path: str) -> Any:
    if isinstance(value, Mapping) and (name := _name_in(tuple(value), path)) is not None:
        return value[name]
    if isinstance(value, list) and path == "0":
        return first(value)
    outer, dot, inner = path.partition(".")
    return _value_at(_value_at(value, outer), inner) if dot and value is not None else None


@lru_cache(maxsize=4_096)
def _name_in(names: tuple[str, ...], wanted: str) -> str | None:
    return wanted if wanted in names else next((name for name in names if bare_name(name) == bare_name(wanted)), None)
