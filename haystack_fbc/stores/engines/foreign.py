"""Reading an index that we did not build. We never write to it, and find candidates with ``more_like_this``."""

from collections.abc import Mapping
from contextlib import suppress

from haystack_fbc.errors import InputError
from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record
from haystack_fbc.stores.access import GUARD_FIELDS, values_in
from haystack_fbc.stores.engines.access_query import HOLDERS, mappings_by_path, rule_path
from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.fields import as_text, at_path

USUAL_FIELDS = {"title": "title", "body": "content", "date": "date"}

_QUERY_CHARACTERS = 20_000
_LIKE = {"max_query_terms": 48, "min_term_freq": 1, "min_doc_freq": 1, "minimum_should_match": "1"}


def named_fields(given: Mapping[str, str] | None) -> dict[str, str]:
    if unknown := [name for name in given or {} if name not in USUAL_FIELDS]:
        raise InputError(f"index_fields has the unknown key {unknown[0]!r}. Its keys are {', '.join(USUAL_FIELDS)}.")
    return USUAL_FIELDS | dict(given or {})


def like_text(text: str, searched: list[str]) -> Json:
    like = {"fields": searched, "like": prose(text[: 5 * _QUERY_CHARACTERS])[:_QUERY_CHARACTERS], **_LIKE}
    return {"more_like_this": like}


def from_source(id_: str, source: Json, fields: Mapping[str, str], properties: Json) -> Record:
    title, body, date = (at_path(source, fields[name]) for name in USUAL_FIELDS)
    meta = {name: value for name, value in source.items() if name not in (fields["body"], "embedding", "title", "date")}
    for name, value in _guards_elsewhere(source, properties):
        if meta.get(name) is None:
            meta[name] = value
        elif bare_name(name) == "visibility" and meta[name] != value:
            meta[name] = [*values_in(meta[name]), *values_in(value)]
    if title := _joined(title):
        meta["title"] = title
    if date is not None:
        with suppress(InputError):
            meta["date"] = iso_date(date)
    return Record(id=id_, content=_joined(body), meta=meta)


def _guards_elsewhere(source: Json, properties: Json) -> list[tuple[str, object]]:
    """Return the fields of the access rule that are not at the top of the source, and that the query reads too.

    Without them, a text that the query admits as restricted would be shown as public.
    """
    fields = [field for name in HOLDERS if isinstance(source.get(name), dict) for field in source[name].items()]
    for path, mapping in mappings_by_path(properties).items():
        if mapping.get("type") == "alias":
            fields.append((rule_path(path), at_path(source, mapping["path"])))
        elif mapping.get("type") == "constant_keyword" and at_path(source, path) is None:
            fields.append((rule_path(path), mapping.get("value")))
    return [
        (name, value)
        for name, value in fields
        if value is not None and name != "date" and bare_name(name) in GUARD_FIELDS
    ]


def _joined(value: object) -> str:
    """Return a field's value as one text, since any field of a search engine may hold several values."""
    return "\n\n".join(map(as_text, value if isinstance(value, list) else [value]))
