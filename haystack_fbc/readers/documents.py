"""Reading users' files as documents. This module does not import Haystack."""

import json
import logging
from collections.abc import Iterator
from dataclasses import replace

from haystack_fbc.errors import InputError
from haystack_fbc.readers.columns import FileDocument, as_document, find_column, release_id, text_columns
from haystack_fbc.readers.drafts.draft import Draft
from haystack_fbc.readers.layouts import in_our_layout
from haystack_fbc.readers.opening import suffix_of
from haystack_fbc.readers.papers.bibtex import BIBTEX_SUFFIXES, read_bibtex
from haystack_fbc.readers.papers.csl import from_csl
from haystack_fbc.readers.papers.filling import Attachments
from haystack_fbc.readers.row import TYPE_FIELDS, USUAL, FileRow, ReadOptions, bare_name, column_key
from haystack_fbc.readers.site_sources import is_ignored_by_hugo, with_site_fields
from haystack_fbc.readers.sources import READERS, Source, holds_rows, read_rows
from haystack_fbc.text.links import FILE_FIELD, is_page

logger = logging.getLogger(__name__)

_MOST_FIELDS_OF_AN_ERROR = 4


def read_documents(source: Source, options: ReadOptions = USUAL) -> Iterator[FileDocument]:
    path, unnamed = source.path, replace(options, columns={})
    if source.is_in_folder and is_ignored_by_hugo(path):
        return
    if source.site:
        if article := source.site.read(path, options.encoding):
            yield from_draft(article, str(path), source.name, unnamed)
    elif (reader := READERS.get(suffix_of(path))) and not holds_rows(path, options.encoding, options.delimiter):
        draft = reader(path, options.encoding)
        draft.fields = with_site_fields(draft.fields, path)
        draft.hrefs = source.resolved(draft.hrefs)
        document = from_draft(draft, str(path), source.name, unnamed)
        is_renamed = document.id != source.name and is_page(source.name)
        yield replace(document, meta=document.meta | {FILE_FIELD: source.name}) if is_renamed else document
    elif suffix_of(path) in BIBTEX_SUFFIXES:
        cited = replace(
            options, columns={field: name for field, name in options.columns.items() if field == "references"}
        )
        attachments = Attachments(path.parent)
        yield from (as_document(attachments.added_to(row), cited) for row in read_bibtex(path, options.encoding))
        attachments.warn_of_unread()
    else:
        yield from _from_rows(source, options)


def from_row(row: FileRow, ours: FileRow, options: ReadOptions) -> FileDocument:
    """Turn a row into a document. ``ours`` is the same row with our field names."""
    document = _with_post_type(as_document(ours, options), options)
    if document.is_as_stored or (ours is row and document.has_own_id):
        return document
    former = release_id(from_csl(row), options)
    return document if former == document.id else replace(document, former_id=former)


def from_draft(draft: Draft, location: str, id_: str, options: ReadOptions = USUAL) -> FileDocument:
    document = as_document(FileRow(location, draft.row, markup="none" if draft.is_prose else None), options, id_)
    for start in draft.left_out:
        logger.info("%s: the bibliography at %s is left out.", location, start)
    return replace(document, passages=tuple(draft.passages), taken=None)


def _with_post_type(document: FileDocument, options: ReadOptions) -> FileDocument:
    """Mark a post of a type that the user calls public. Its status, password or date may still hide it."""
    if options.post_types and any(
        bare_name(name) in TYPE_FIELDS and value in options.post_types for name, value in document.meta.items()
    ):
        return replace(document, meta={"public_type": True} | document.meta)
    return document


def _from_rows(source: Source, options: ReadOptions) -> Iterator[FileDocument]:
    """Read a file's rows as documents. One row may lack a column, but if all do, the column must be misnamed."""
    columns, unmet = text_columns(options), set(options.columns)
    first, has_text, attachments = None, False, Attachments(source.path.parent)
    for row in read_rows(source.path, columns, options.encoding, options.delimiter):
        if (ours := in_our_layout(row, options)) is None:
            continue
        first = first or (row if row.fields else None)
        has_text = (
            has_text
            or any(column_key(name) in columns for name in ours.fields)
            or any(find_column(ours.fields, field, options) for field in ("body", "title", "deleted"))
        )
        unmet = {field for field in unmet if not find_column(ours.fields, field, options)}
        yield from_row(row, row if ours is row else attachments.added_to(ours), options)
    attachments.warn_of_unread()
    if first and (unmet or not has_text):
        fields = ", ".join(list(first.fields)[:12])
        if unmet:
            raise InputError(
                f"{source.path}: no row fills {options.columns[min(unmet)]!r}, which --{min(unmet)}-field names. "
                f"The fields are {fields}."
            )
        if complaint := _complaint_in(first):
            raise InputError(f"{source.path} holds no documents, but a service's error: {complaint}")
        raise InputError(
            f"{first.location}: no content or title among the fields {fields}. Name one with --body-field."
        )


def _complaint_in(row: FileRow) -> str:
    """Return the message of a row that is a service's error, which ``curl`` saves as it would an answer."""
    said = [row.fields[name] for name in ("error", "errors", "message", "detail") if row.fields.get(name)]
    if len(row.fields) > _MOST_FIELDS_OF_AN_ERROR or "id" in row.fields:
        return ""
    return " ".join(message if isinstance(message, str) else json.dumps(message) for message in said)[:300]
