"""Reading users' files as documents. This module does not import Haystack."""

from collections.abc import Iterator
from dataclasses import replace

from haystack_fbc.errors import InputError
from haystack_fbc.files.attachments import with_attachment
from haystack_fbc.files.bibtex import BIBTEX_SUFFIXES, read_bibtex
from haystack_fbc.files.columns import FileDocument, as_document, find_column, text_columns
from haystack_fbc.files.csl import from_csl
from haystack_fbc.files.drafts import Draft
from haystack_fbc.files.opening import suffix_of
from haystack_fbc.files.options import USUAL, ReadOptions
from haystack_fbc.files.rows import FileRow, read_rows
from haystack_fbc.files.sources import READERS, Source
from haystack_fbc.files.tables import column_key


def read_documents(source: Source, options: ReadOptions = USUAL) -> Iterator[FileDocument]:
    path, unnamed = source.path, replace(options, columns={})
    if reader := READERS.get(suffix_of(path)):
        yield from_draft(reader(path, options.encoding), str(path), source.name, unnamed)
    elif suffix_of(path) in BIBTEX_SUFFIXES:
        yield from (
            as_document(with_attachment(row, path.parent), unnamed) for row in read_bibtex(path, options.encoding)
        )
    else:
        yield from _from_rows(source, options)


def from_draft(draft: Draft, place: str, id_: str, options: ReadOptions = USUAL) -> FileDocument:
    return replace(as_document(FileRow(place, draft.row), options, id_), passages=tuple(draft.passages))


def _from_rows(source: Source, options: ReadOptions) -> Iterator[FileDocument]:
    """Read a file's rows as documents. One row may lack a column, but if all do, the column must be misnamed."""
    columns, unmet = text_columns(options), set(options.columns)
    first, has_text = None, False
    for row in read_rows(source.path, columns, options.encoding):
        first = first or (row if row.fields else None)
        is_deletion = find_column(row.fields, "deleted", options) is not None
        has_text = has_text or is_deletion or any(column_key(name) in columns for name in row.fields)
        unmet = {field for field in unmet if not find_column(row.fields, field, options)}
        item = from_csl(row)
        yield as_document(row if item is row else with_attachment(item, source.path.parent), options)
    if first and (unmet or not has_text):
        fields = ", ".join(list(first.fields)[:12])
        if unmet:
            raise InputError(
                f"{source.path}: no row fills {options.columns[min(unmet)]!r}, which --{min(unmet)}-field names. "
                f"The fields are {fields}."
            )
        raise InputError(f"{first.place}: no content or title among the fields {fields}. Name one with --body-field.")
