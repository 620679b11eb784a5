"""Giving a row of a known export our own field names."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

from haystack_fbc.readers.columns import is_as_stored
from haystack_fbc.readers.known_exports import HTML_FIELDS, LAYOUTS, Layout, Source
from haystack_fbc.readers.options import ReadOptions
from haystack_fbc.readers.papers.csl import from_csl
from haystack_fbc.readers.row import FileRow, bare_name

Fields = Mapping[str, Any]


def layout_of(fields: Fields) -> Layout | None:
    for layout in _possible_layouts(tuple(fields)):
        if all(any(_has(fields, path) for path in mark.split("|")) for mark in layout.marks.split()):
            return layout
    return None


def in_our_layout(row: FileRow, options: ReadOptions) -> FileRow | None:
    """Return the row with our field names, or ``None`` if it is no document. A column that the user names wins."""
    if is_as_stored(row) or not (layout := layout_of(row.fields)):
        return from_csl(row)
    get = partial(_at, row.fields)
    if layout.skips(get):
        return None
    dropped = set(map(bare_name, layout.drops.split()))
    fields = (
        {}
        if layout.drops == "*"
        else {name: value for name, value in row.fields.items() if bare_name(name) not in dropped}
    )
    origins, named = {}, {"content" if field == "body" else field: name for field, name in options.columns.items()}
    for field, given in layout.fields.items():
        source = Source(given) if isinstance(given, str) else given
        origin, value = next(_values(source, get), ("", None))
        if value is not None and named.get(field, origin) == origin:
            fields[named.get(field, field)], origins[field] = value, origin
    if "content" not in origins and "content" not in named and _has_empty_text(layout, get):
        fields.setdefault("content", "")
    for name in named.values():
        if fields.get(name) is None and (value := get(name)) is not None:
            fields[name] = value
    return FileRow(row.place, fields, origins, markup="html" if origins.get("content") in HTML_FIELDS else None)


def _has_empty_text(layout: Layout, get: Callable[[str], Any]) -> bool:
    source = layout.fields.get("content", "")
    paths = source if isinstance(source, str) else source.paths
    return any(get(path) == "" for path in paths.replace("+", " ").split()[:1])


def _values(source: Source, get: Callable[[str], Any]) -> Iterator[tuple[str, Any]]:
    for alternative in source.paths.split():
        given = {path: get(path) for path in alternative.split("+")}
        if filled := [path for path, value in given.items() if value not in (None, "", [])]:
            # A column may hold another kind of value than its export's spec says.
            with suppress(TypeError, AttributeError):
                value = source.convert(*given.values()) if source.convert else given[filled[0]]
                if value not in (None, "", []):
                    yield filled[0], value


@lru_cache(maxsize=256)
def _possible_layouts(names: tuple[str, ...]) -> list[Layout]:
    """Most rows have no layout of ours, and a file's rows have the same columns."""
    roots = {bare_name(name.partition(".")[0]) for name in names}
    return [
        layout
        for layout in LAYOUTS
        if all(
            any(bare_name(path.partition(".")[0]) in roots for path in mark.split("|")) for mark in layout.marks.split()
        )
    ]


def _has(fields: Fields, path: str) -> bool:
    return _name_in(tuple(fields), path) is not None or _at(fields, path) is not None


def _at(value: Any, path: str) -> Any:
    if isinstance(value, Mapping) and (name := _name_in(tuple(value), path)) is not None:
        return value[name]
    if isinstance(value, list) and path == "0":
        return value[0] if value else None
    outer, dot, inner = path.partition(".")
    return _at(_at(value, outer), inner) if dot and value is not None else None


@lru_cache(maxsize=4_096)
def _name_in(names: tuple[str, ...], wanted: str) -> str | None:
    return wanted if wanted in names else next((name for name in names if bare_name(name) == bare_name(wanted)), None)
