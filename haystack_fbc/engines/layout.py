"""How our documents lie in a search engine: the mapping, and each document's source."""

import base64
import json
import re
import time
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from haystack import Document

from haystack_fbc.engines.connection import Json
from haystack_fbc.models.vector_marks import Vector
from haystack_fbc.stores.records import to_json
from haystack_fbc.text.digest import DIGEST_KEY, digest_meta

VectorKind = Literal["dense_vector", "knn_vector", "script"]
"""Elasticsearch's, that of OpenSearch's k-NN plugin, or an exact scan for an OpenSearch without it."""

FORMAT = 1
META_KEY = "haystack_fbc"
_NOT_OF_THE_DIGEST = ("written", "codes", "zoned")
TERMS, WRITTEN, CODES, ZONED = (f"{DIGEST_KEY}.{name}" for name in ("terms", *_NOT_OF_THE_DIGEST))
DATE_FORMAT = "strict_date_optional_time"

_RESERVED = ("id", "content", "embedding", "sparse_embedding", "blob", "score", "meta", DIGEST_KEY)
_WITH_ZONE = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-][\d:]+)")
_FIELD_NAME = re.compile(r"[^_.\s][^.]*")
# Each column takes a value of any type, and can be compared as whichever the value turns out to be.
_ANY_VALUE = {
    "type": "keyword",
    "ignore_above": 8_000,
    "fields": {
        "as_number": {"type": "double", "ignore_malformed": True},
        "as_date": {"type": "date", "format": DATE_FORMAT, "ignore_malformed": True},
    },
}
SETTINGS = {"index.mapping.total_fields.limit": 3_000}
MAPPING = {
    "date_detection": False,
    "dynamic_templates": [{"columns": {"match": "*", "mapping": _ANY_VALUE}}],
    "properties": {
        "id": {"type": "keyword"},
        "content": {"type": "text"},
        "title": {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 8_000}}},
        "meta": {"type": "object", "enabled": False},
        DIGEST_KEY: {
            "dynamic": False,
            "properties": {
                "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
                "written": {"type": "double"},
                "zoned": {"type": "keyword"},
                "codes": {"type": "binary", "doc_values": True},
            },
        },
    },
}
_SCAN = """
BytesRef codes = doc['fbc.codes'].value;
byte[] bytes = codes.bytes;
int start = codes.offset, dot = 0, norm = 1;
char[] query = ((String) params.query).toCharArray();
for (int at = 0; at < query.length; at++) {
  int code = bytes[start + at];
  dot += code * (query[at] - 384);
  norm += code * code;
}
return 10000 + dot / Math.sqrt(norm);
"""


def is_column(name: str) -> bool:
    """Whether a name in ``meta`` can be a field of its own. The others are stored, and cannot be filtered on."""
    return name not in _RESERVED and bool(_FIELD_NAME.fullmatch(name))


def vector_mapping(kind: VectorKind, width: int) -> Json:
    if kind == "dense_vector":
        return {"type": kind, "dims": width, "index": True, "similarity": "cosine"}
    if kind == "knn_vector":
        method = {"name": "hnsw", "engine": "lucene", "space_type": "cosinesimil"}
        return {"type": kind, "dimension": width, "method": method}
    return {"type": "float", "index": False, "doc_values": False}


def vector_search(kind: VectorKind, vector: Sequence[float], top_k: int, allowed: Json) -> Json:
    if kind == "dense_vector":
        sizes = {"k": top_k, "num_candidates": min(3 * top_k, 10_000)}
        return {"knn": {"field": "embedding", "query_vector": list(vector), "filter": allowed, **sizes}}
    if kind == "knn_vector":
        return {"query": {"knn": {"embedding": {"vector": list(vector), "k": top_k, "filter": allowed}}}}
    # Painless would unbox a list's numbers for each document, and reads a string's characters at once.
    script = {"source": _SCAN, "params": {"query": "".join(chr(384 + code) for code in _codes(vector).tolist())}}
    having = {"bool": {"filter": [allowed, {"exists": {"field": CODES}}]}}
    return {"query": {"script_score": {"query": having, "script": script}}}


def as_source(document: Document, kind: VectorKind) -> Json:
    """Columns stand at the top, as Haystack's stores put them."""
    digest = digest_meta(document.meta)
    meta = json.loads(to_json({name: value for name, value in document.meta.items() if value is not digest}))
    columns = {name: value for name, value in meta.items() if is_column(name) and _is_flat(value)}
    zoned = [name for name, value in columns.items() if _WITH_ZONE.fullmatch(str(value))]
    notes = {"written": time.time(), "zoned": zoned}
    source = {"id": document.id, "content": document.content, DIGEST_KEY: digest | notes, **columns}
    if others := {name: value for name, value in meta.items() if name not in columns}:
        source["meta"] = others
    if document.embedding is not None:
        source["embedding"] = list(document.embedding)
        if kind == "script":
            source[DIGEST_KEY]["codes"] = base64.b64encode(_codes(document.embedding).tobytes()).decode()
    return source


def from_source(id_: str, source: Json) -> Document:
    digest = {name: value for name, value in source.get(DIGEST_KEY, {}).items() if name not in _NOT_OF_THE_DIGEST}
    meta = {name: value for name, value in source.items() if name not in _RESERVED} | source.get("meta", {})
    embedding = Vector(source["embedding"]) if source.get("embedding") else None
    return Document(
        id=id_, content=source.get("content"), meta=meta | ({DIGEST_KEY: digest} if digest else {}), embedding=embedding
    )


def _codes(vector: Sequence[float]) -> np.ndarray:
    array = np.asarray(vector)
    return np.rint(array * 127 / (np.abs(array).max() or 1)).astype(np.int8)


def _is_flat(value: Any) -> bool:
    return not any(isinstance(each, dict | list) for each in (value if isinstance(value, list) else [value]))
