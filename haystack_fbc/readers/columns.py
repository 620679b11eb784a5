"""Turning a row into a document, by finding its id, text, title and date among its columns."""

import html
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

from pydantic import ValidationError

from haystack_fbc.errors import InputError
from haystack_fbc.readers.drafts.draft import Passage
from haystack_fbc.readers.history import KEPT_COLUMN, BackupExtras
from haystack_fbc.readers.layouts import Layout, has_path
from haystack_fbc.readers.news_layouts import NEWS_LAYOUTS
from haystack_fbc.readers.papers.layouts import PAPER_LAYOUTS, from_csl
from haystack_fbc.readers.row import (
    AS_STORED_COLUMN,
    DATE_FIELDS,
    DEFAULT_OPTIONS,
    EMBARGO_FIELDS,
    EXPIRY_FIELDS,
    TYPE_FIELDS,
    UNSET,
    FileRow,
    ReadOptions,
    bare_name,
    column_key,
    password_fields,
)
from haystack_fbc.support import limits
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.cleaning import markup_field, markup_of_abstract
from haystack_fbc.text.dates import AmbiguousDateError, iso_date, possible_moments
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.fields import as_id, as_text, at_path

# For each field, the column names that are taken for it, best first.
_USUAL_NAMES = {
    "id": "id _id article_id doc_id document_id post_id guid uuid",
    "body": "content body text full_text article_body article_text body_text body_html content_html post_content "
    "abstract abstract_note",
    "title": "title headline post_title",
    "date": "date published published_at date_published published_date publication_date publish_date pub_date "
    "post_date year publication_year",
    "keywords": "keywords",
    "references": "references",
    "revision": "revision revised revised_at revision_time updated updated_at modified_gmt modified modified_at "
    "last_modified date_modified last_updated",
    "deleted": "deleted is_deleted",
}
# A column called "published" or "updated" may hold yes or no instead of a date.
_YES_OR_NO = re.compile(r"true|false|yes|no|[tfyn]", re.IGNORECASE)
_NOT_A_VALUE = {
    "id": re.compile(r"NULL|\\N"),
    "date": re.compile(f"(?i){_YES_OR_NO.pattern}|[01]"),
    "revision": _YES_OR_NO,
}
# The last is how Hugo's feeds date a page that has no date.
_NO_DATE = re.compile(r"n/?a|na[nt]|none|null|unknown|n\.d\.|-+|0|0000-00-00.*|Mon, 01 Jan 0001.*", re.IGNORECASE)
_HIDING_TIMES = (*DATE_FIELDS, *EMBARGO_FIELDS, *EXPIRY_FIELDS)
HISTORY_COLUMN, LINKS_COLUMN = "fbc_history", "fbc_links"
_BACKUP_COLUMNS = (HISTORY_COLUMN, LINKS_COLUMN, KEPT_COLUMN)
_CHARACTER_REFERENCE = re.compile(r"&(?:#\d{2,5}|#x[\da-fA-F]{2,4}|amp|quot|[lr][sd]quo|nbsp|[nm]dash|hellip);")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, kw_only=True)
class FileDocument:
    """A document as it was read from a file, before it is analysed or stored."""

    id: str
    content: str
    meta: dict[str, Any]
    location: str
    passages: tuple[Passage, ...] = ()
    """Filled only when the whole file is one document."""
    source: str | None = None
    """The text as it was pasted."""
    has_own_id: bool = True
    """If false, the id is a hash of the title, text and date."""
    is_as_stored: bool = False
    """Whether ``export`` marked the row, so that none of its columns is interpreted."""
    history: object = None
    """The revision history that a backup stored with the row."""
    taken: Mapping[str, str] | None = None
    """The column that each of its id, title, body and date came from. A file that is one document has none."""
    former_id: str | None = None
    """The id under which an earlier release stored this row, if that was another."""
    links: Mapping[str, Any] | None = None
    """The links that a backup stored with the row, each with ``pin`` or ``block``."""
    kept: BackupExtras | None = None
    has_unread_text: bool = False
    """Whether its text, or a part of it, could not be read. That is not the same as an empty text."""

    @property
    def is_empty(self) -> bool:
        return not self.content.strip() and "title" not in self.meta


# Known exports


def layout_of(fields: Mapping[str, Any]) -> Layout | None:
    """Return the layout of the known export that a row comes from."""
    return next(
        (layout for layout in _possible_layouts(tuple(fields)) if layout.matches(partial(has_path, fields))), None
    )


@lru_cache(maxsize=256)
def _possible_layouts(names: tuple[str, ...]) -> list[Layout]:
    """Return the layouts that rows with these columns could have. Most have none."""
    roots = {bare_name(name.partition(".")[0]) for name in names}
    layouts = (*NEWS_LAYOUTS, *PAPER_LAYOUTS)
    return [layout for layout in layouts if layout.matches(lambda path: bare_name(path.partition(".")[0]) in roots)]


def in_our_layout(row: FileRow, options: ReadOptions) -> FileRow | None:
    """Return a row with our field names, or ``None`` if its layout says that it is no document."""
    layout = None if row.is_as_stored else layout_of(row.fields)
    return layout.translate(row, options) if layout else from_csl(row)


# Finding columns


def text_columns(options: ReadOptions) -> list[str]:
    """Return the column names that mark a line as a header, or an object as a row, as ``column_key`` spells them."""
    named = [options.columns[field].split(".")[0] for field in ("body", "title") if field in options.columns]
    usual = f"{_USUAL_NAMES['body']} {_USUAL_NAMES['title']}"
    return list(dict.fromkeys([*map(column_key, named), *usual.split(), *usual.replace("_", "").split()]))


def find_column(fields: Mapping[str, Any], field: str, options: ReadOptions) -> tuple[str, Any] | None:
    """Return the name and value of the best column for ``field`` that is filled."""
    named = options.columns.get(field)
    columns = [(name, fields[name]) for name in _columns_for(tuple(fields), field, named)]
    if named and not columns:
        columns = [(named, at_path(fields, named))]
    not_a_value = _NOT_A_VALUE.get(field)
    filled = ((column, text) for column in columns if (text := as_text(column[1]).strip()))
    return next((column for column, text in filled if not (not_a_value and not_a_value.fullmatch(text))), None)


def blank_fields(fields: Mapping[str, Any], options: ReadOptions) -> set[str]:
    """Return which of ``title``, ``body`` and ``date`` the row has a column for, with nothing in it."""
    flat, blank = _flattened(fields), set()
    for field in ("title", "body", "date"):
        values = (as_text(flat[name]).strip() for name in _columns_for(tuple(flat), field, options.columns.get(field)))
        if any(not value or (field == "date" and _NO_DATE.fullmatch(value)) for value in values):
            blank.add(field)
    return blank


@lru_cache(maxsize=256)
def _columns_for(names: tuple[str, ...], field: str, named: str | None) -> list[str]:
    """Return the columns that may hold a field, best first. ``named`` is the user's name for it, if any."""
    wanted = [named] if named else _USUAL_NAMES[field].split()
    return [
        name
        for spelling in wanted
        for name in sorted(names, key=spelling.__ne__)
        if bare_name(name) == bare_name(spelling)
    ]


def _flattened(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Move the fields of a nested ``meta``, as Haystack exports it, up into the row. The row's own fields win."""
    if not isinstance(nested := fields.get("meta"), dict):
        return dict(fields)
    names = (*fields, *nested)
    taken = {*fields, DIGEST_KEY, *_columns_for(names, "id", None), *_columns_for(names, "body", None)}
    for field in ("title", "date"):
        taken.update(_columns_for(names, field, None) if find_column(fields, field, DEFAULT_OPTIONS) else ())
    rest = {name: value for name, value in nested.items() if name in taken}
    lifted = {name: value for name, value in (nested | dict(fields)).items() if name in fields or name not in taken}
    return {name: value for name, value in (lifted | {"meta": rest}).items() if name != "meta" or rest}


# From a row to a document


def from_row(row: FileRow, ours: FileRow, options: ReadOptions) -> FileDocument:
    """Turn a row into a document. ``ours`` is the same row with our field names."""
    document = _with_post_type(as_document(ours, options), options)
    # Only a known export's row, a row with no id, and the id 7.0 have ever had another id.
    if document.is_as_stored or (ours is row and document.has_own_id and not _has_float_id(row, options)):
        return document
    former = _former_id(from_csl(row), options)
    return document if former == document.id else replace(document, former_id=former)


def _has_float_id(row: FileRow, options: ReadOptions) -> bool:
    column = find_column(row.fields, "id", options)
    return column is not None and isinstance(column[1], float)


def _with_post_type(document: FileDocument, options: ReadOptions) -> FileDocument:
    """Mark a post of a type that the user calls public. Its status, password or date may still hide it."""
    if options.post_types and any(
        bare_name(name) in TYPE_FIELDS and value in options.post_types for name, value in document.meta.items()
    ):
        return replace(document, meta={"public_type": True} | document.meta)
    return document


def _former_id(row: FileRow, options: ReadOptions) -> str | None:
    """Return the id that release 0.1.0 gave a row. It knew no export's own columns, and left a title as it was."""
    fields = _flattened(row.fields)
    id_, title, body, day = (
        (find_column(fields, field, options) or (None, None))[1] for field in ("id", "title", "body", "date")
    )
    if id_ is not None:
        return _storable(id_).strip()
    with suppress(InputError):
        date = _date_in(day, row.location, options)
        return fingerprint(None if title is None else _storable(title).strip(), _storable(body), date)
    return None


def as_document(row: FileRow, options: ReadOptions = DEFAULT_OPTIONS, id_: str = "") -> FileDocument:
    """Turn a row that has our field names, or usual ones, into a document.

    :param id_: The id to use if the row has none. Without either, the id is a hash of the title, text and date.
    """
    if not row.fields.keys().isdisjoint(_BACKUP_COLUMNS):
        return _from_backup(row, options, id_)
    if row.is_as_stored:
        return _as_stored(row)
    meta = _flattened(row.fields)
    values, taken = _pop_our_fields(meta, row, options)
    meta = _other_columns(meta, options)
    content = _storable(values.get("body"))
    limits.check_length(len(content) + len(as_text(values.get("title"))), row.location)
    if "title" in values:
        meta["title"] = _decoded(_storable(values["title"]).strip())
    markup = markup_of_abstract(content) if _is_abstract(taken.get("body", "")) else row.markup
    meta |= markup_field(markup, content, meta.get("title", "") if markup == "none" else "")
    meta |= {field: values[field] for field in ("keywords", "references") if field in values}
    if date := _date_in(values.get("date"), row.location, options):
        meta["date"] = date
    own_id = _storable(as_id(values.get("id"))) or id_
    has_text_column = "body" in values or "body" in blank_fields(row.fields, options)
    return FileDocument(
        id=own_id or fingerprint(meta.get("title"), content, meta.get("date")),
        content=content,
        meta=meta,
        location=row.location,
        has_own_id=bool(own_id),
        taken=taken,
        has_unread_text=row.has_unread_text or not has_text_column,
    )


def _pop_our_fields(meta: dict[str, Any], row: FileRow, options: ReadOptions) -> tuple[dict[str, Any], dict[str, str]]:
    """Take the columns of our fields out of ``meta``. Return each field's value, and its column's name in the file."""
    values, taken = {}, {}
    for field in ("id", "body", "title", "date", "keywords", "references"):
        if not (column := find_column(meta, field, options)):
            continue
        name, value = column
        if isinstance(value, dict | list) and field not in ("keywords", "references"):
            raise InputError(
                f"{row.location}: {name} must be text, not a list or an object. "
                f"--{field}-field names another column, or a part of one, as in {name}.rendered."
            )
        values[field], taken[field] = value, row.origins.get("content" if field == "body" else field, name)
        # One column may be both the date and the revision, which is read later.
        if field != "date" or column != find_column(meta, "revision", options):
            meta.pop(name, None)
    return values, taken


def _other_columns(meta: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Return the columns that gave none of our fields, as they are stored."""
    meta = dict(meta)
    for name in ("id", "content", "title", "date", DIGEST_KEY):
        written = as_text(displaced := meta.pop(name, None)).strip()
        if written and not (name == "date" and _NO_DATE.fullmatch(written)):
            meta[f"{name}_column"] = displaced
    # The access rules need to know only that there is a password.
    meta |= {name: True for name in password_fields(tuple(meta)) if meta[name] not in UNSET}
    # Nor do they know --date-order, so an ambiguous time that can hide the document is settled here.
    for name, value in meta.items():
        if options.date_order and bare_name(name) in _HIDING_TIMES and len(possible_moments(value)) > 1:
            meta[name] = iso_date(value, options.date_order)
    return meta


def _date_in(value: object, location: str, options: ReadOptions) -> str | None:
    """Return a column's date, or ``None`` for a placeholder such as "n/a"."""
    return None if value is None or _NO_DATE.fullmatch(str(value).strip()) else read_date(value, location, options)


def read_date(value: object, location: str, options: ReadOptions) -> str:
    """Return a date in ISO 8601, or raise an error that names its location."""
    try:
        return iso_date(value, options.date_order)
    except AmbiguousDateError as error:
        raise InputError(f"{location}: {error} Or say which, with --date-order dmy or --date-order mdy.") from error
    except InputError as error:
        raise type(error)(f"{location}: {error}") from error


def _is_abstract(column: str) -> bool:
    """Whether a column holds an abstract. RIS, PubMed and Web of Science call it ``AB``."""
    return "abstract" in column.lower() or column in ("AB", "N2", "OAB")


def _decoded(title: str) -> str:
    """Decode the character references in which a CMS writes a title's quotes and dashes."""
    return html.unescape(title) if _CHARACTER_REFERENCE.search(title) else title


def _storable(value: object) -> str:
    """Return text that UTF-8 can encode. An export that cuts a text short can leave half an emoji, which it cannot."""
    return _LONE_SURROGATE.sub("\ufffd", as_text(value))


# Our own exports and backups


def as_row(id_: str, content: str | None, meta: Mapping[str, Any], *, is_marked: bool = False) -> dict[str, Any]:
    """Return a stored document as a row. A marked row is read back as it stands, with no column interpreted."""
    columns = {name: value for name, value in meta.items() if name != DIGEST_KEY}
    ours = ("id", "content", AS_STORED_COLUMN, *_BACKUP_COLUMNS)
    clashing = {name: columns.pop(name) for name in ours if name in columns}
    return {"id": id_, "content": content, **columns} | ({AS_STORED_COLUMN: clashing} if is_marked or clashing else {})


def _as_stored(row: FileRow) -> FileDocument:
    meta = dict(row.fields)
    id_, content, clashing = meta.pop("id", None), meta.pop("content", None), meta.pop(AS_STORED_COLUMN)
    if not (isinstance(id_, str) and isinstance(content, str | None) and isinstance(clashing, dict)):
        raise InputError(f"{row.location}: the column {AS_STORED_COLUMN} belongs only in a row that export wrote.")
    limits.check_length(len(content or ""), row.location)
    return FileDocument(
        id=id_, content=_storable(content), meta=meta | clashing, location=row.location, is_as_stored=True
    )


def _from_backup(row: FileRow, options: ReadOptions, id_: str) -> FileDocument:
    """Turn a backup's row into a document, with its history, pins and stories."""
    fields = dict(row.fields)
    history, links, kept = (fields.pop(name, None) for name in _BACKUP_COLUMNS)
    are_overrides = isinstance(links, dict) and all(action in ("pin", "block") for action in links.values())
    if LINKS_COLUMN in row.fields and not are_overrides:
        raise InputError(f"{row.location}: {LINKS_COLUMN} is not as export --backup wrote it.")
    try:
        kept = BackupExtras.model_validate(kept) if KEPT_COLUMN in row.fields else None
    except ValidationError as error:
        raise InputError(f"{row.location}: {KEPT_COLUMN} is not as export --backup wrote it.") from error
    return replace(as_document(replace(row, fields=fields), options, id_), history=history, links=links, kept=kept)
