"""Giving digested documents their vectors."""

from collections.abc import Sequence
from dataclasses import replace

from haystack import Document

from haystack_fbc.backends.embedding import Embedder
from haystack_fbc.components._common import digest_of
from haystack_fbc.models.inputs import Segments
from haystack_fbc.models.vector_marks import Vector, mark, tower_of
from haystack_fbc.text.digest import DIGEST_KEY
from haystack_fbc.text.fields import MetaFields


def embedded(documents: Sequence[Document], embedder: Embedder, fields: MetaFields) -> list[Document]:
    """Return the documents with vectors from this tower. Those that have one cost no model work."""
    tower = embedder.tower.identity
    results = list(documents)
    waiting = {
        place: document
        for place, document in enumerate(documents)
        if tower_of(document.meta[DIGEST_KEY], document.embedding) != tower
    }
    segments = [Segments.of(fields.plain(each.content, each.meta), digest_of(each)) for each in waiting.values()]
    for (place, document), vector in zip(waiting.items(), embedder.embed(segments), strict=True):
        digest = document.meta[DIGEST_KEY] | mark(tower, vector)
        results[place] = replace(document, embedding=Vector(vector.tolist()), meta=document.meta | {DIGEST_KEY: digest})
    return results
