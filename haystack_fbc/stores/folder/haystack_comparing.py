"""Leaving the rare comparisons to Haystack itself. It is imported only for these, since that takes seconds."""

from typing import Any

from haystack_fbc.errors import BadFilterError
from haystack_fbc.record import Record


def haystack_passes(condition: dict[str, Any], document: Record) -> bool:
    from haystack.errors import FilterError
    from haystack.utils.filters import document_matches_filter

    from haystack_fbc.conversion import to_document

    try:
        return document_matches_filter(condition, to_document(document))
    except FilterError as error:
        raise BadFilterError(str(error)) from error
