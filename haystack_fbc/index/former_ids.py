"""Finding a document by the hash under which an earlier release stored it."""

import re
from collections.abc import Sequence

from haystack_fbc.index.filters import Filters, all_of
from haystack_fbc.index.interface import Index

FORMER_ID = "former_id"

_HASH = re.compile("[0-9a-f]{16}")


def ids_now(index: Index, ids: Sequence[str], filters: Filters = None) -> dict[str, str]:
    """Return the present id for each of these that a document had before."""
    if not (hashes := list(filter(_HASH.fullmatch, ids))):
        return {}
    renamed = index.ids(all_of(filters, {"field": f"meta.{FORMER_ID}", "operator": "in", "value": hashes}))
    return {each.meta[FORMER_ID]: each.id for each in index.fetch(renamed)}
