"""Joining a store's chunks into the documents that they were cut from."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from haystack import Document

from haystack_fbc.text.fields import as_text

CHUNKS_KEY = "fbc_chunks"

_OF_ONE_CHUNK = ("split_id", "split_idx_start", "_split_overlap", "page_number")
# Without offsets, a shorter repeat may well be chance.
_LEAST_OVERLAP = 12


def parent_id(document: Document, group_by: str) -> str:
    """Return the id of a chunk's parent. A document without the field is its own parent."""
    return as_text(document.meta.get(group_by)) or document.id


def parents(chunks: Iterable[Document], group_by: str, *, with_vectors: bool = False) -> list[Document]:
    """Return one document for each parent, with the ids of its chunks in ``meta``, and perhaps their mean vector."""
    groups: dict[str, dict[str, Document]] = {}
    for chunk in chunks:
        groups.setdefault(parent_id(chunk, group_by), {}).setdefault(chunk.id, chunk)
    return [
        group.get(id_) or _joined(id_, sorted(group.values(), key=_order), with_vectors)
        for id_, group in groups.items()
    ]


def _order(chunk: Document) -> tuple[int, int]:
    return _number(chunk, "split_id") or 0, _number(chunk, "split_idx_start") or 0


def _joined(id_: str, chunks: Sequence[Document], with_vector: bool) -> Document:
    pieces = [chunks[0].content or ""]
    for before, chunk in pairwise(chunks):
        shared = _overlap(before, chunk)
        pieces.append(f"\n\n{chunk.content or ''}" if shared is None else (chunk.content or "")[shared:])
    meta: dict[str, Any] = {name: value for name, value in chunks[0].meta.items() if name not in _OF_ONE_CHUNK}
    meta[CHUNKS_KEY] = [chunk.id for chunk in chunks]
    vectors = [chunk.embedding for chunk in chunks if with_vector and chunk.embedding]
    mean = np.mean(vectors, axis=0).tolist() if vectors else None
    return Document(id=id_, content="".join(pieces), meta=meta, embedding=mean)


def _overlap(before: Document, chunk: Document) -> int | None:
    """Return how many characters of ``chunk`` repeat the end of ``before``; ``None`` if there is a gap."""
    first, second = before.content or "", chunk.content or ""
    start, later = _number(before, "split_idx_start"), _number(chunk, "split_idx_start")
    if start is not None and later is not None and later >= start:
        if (shared := start + len(first) - later) < 0:
            return None
        if first[later - start :].startswith(second[:shared]):
            return shared
    at = first.find(second[:_LEAST_OVERLAP]) if len(second) >= _LEAST_OVERLAP else -1
    while at >= 0 and not second.startswith(first[at:]):
        at = first.find(second[:_LEAST_OVERLAP], at + 1)
    return None if at < 0 else len(first) - at


def _number(chunk: Document, name: str) -> int | None:
    """Return a field as a whole number. Some stores give every number back as a float, or as text."""
    whole = as_text(chunk.meta.get(name)).removesuffix(".0")
    return int(whole) if whole.isdecimal() else None
