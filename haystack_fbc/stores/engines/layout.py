"""How a search engine stores documents: our mapping and ``_source``, and reading an index that we did not build."""

import base64
import json
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

import numpy as np

from haystack_fbc.errors import InputError
from haystack_fbc.models.vector_marks import Vector, tower_of
from haystack_fbc.ranking.features import copy_key_of, features_in
from haystack_fbc.readers.row import bare_name
from haystack_fbc.record import Record, to_json
from haystack_fbc.stores.access import GUARD_FIELDS, GUARD_PATHS, fields_for, values_in
from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.filters import moment_of
from haystack_fbc.stores.interface import TOKEN_FIELDS, search_entries
from haystack_fbc.text.cleaning import prose
from haystack_fbc.text.dates import iso_date
from haystack_fbc.text.digest import DIGEST_KEY, LANGUAGE_KEY, digest_meta
from haystack_fbc.text.fields import as_text, at_path

VectorKind = Literal["dense_vector", "knn_vector", "script"]
"""How vectors are searched: by Elasticsearch, by OpenSearch's k-NN plugin, or by an exact scan without it."""

FORMAT = 6
META_KEY = "haystack_fbc"
TERMS, WRITTEN, CODES, ZONED = (f"{DIGEST_KEY}.{name}" for name in ("terms", "written", "codes", "zoned"))
LINK_KEYS, WORDS, COPY_KEY = (f"{DIGEST_KEY}.{name}" for name in ("link_keys", "words", "copy_key"))
GUARD_PREFIX = "_guard_"
DATE_FORMAT = "strict_date_optional_time"

_NOT_OF_THE_DIGEST = ("written", "codes", "zoned", "link_keys", "words", "copy_key", "exact_vector", "own_language")
_RESERVED = ("id", "content", "embedding", "sparse_embedding", "blob", "score", "meta", DIGEST_KEY)
_YEAR = re.compile(r"\d{4}")
_IN_DATE_FORMAT = re.compile(r"\d{4}(-\d\d(-\d\d(T\d\d:\d\d(:\d\d(\.\d{1,9})?)?(Z|[+-]\d\d:\d\d)?)?)?)?")
# Elasticsearch rescales a vector whose squared length is further from 1 than 1e-3, or 1e-4 in older versions.
_UNIT_TOLERANCE = 5e-5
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
DIGEST_MAPPING = {
    "dynamic": False,
    "properties": {
        "terms": {"type": "text", "analyzer": "whitespace", "index_options": "freqs"},
        "written": {"type": "double"},
        "zoned": {"type": "keyword"},
        "link_keys": {"type": "keyword"},
        "copy_key": {"type": "keyword"},
        "words": {"properties": {name: {"type": "text", "analyzer": "whitespace"} for name in TOKEN_FIELDS}},
        "codes": {"type": "binary", "doc_values": True},
    },
}
MAPPING = {
    "date_detection": False,
    "dynamic_templates": [{"columns": {"match": "*", "mapping": _ANY_VALUE}}],
    "properties": {
        "id": {"type": "keyword"},
        "content": {"type": "text"},
        "title": {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 8_000}}},
        "meta": {"type": "object", "enabled": False},
        DIGEST_KEY: DIGEST_MAPPING,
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


def iso_column(name: str) -> str:
    """Name the field that repeats a column's time in ISO 8601, where the engine cannot read it as it was given."""
    return f"_iso_{name}"


def vector_mapping(kind: VectorKind, width: int) -> Json:
    if kind == "dense_vector":
        # The default depends on the version, and from 9.1 keeps one bit of each number in a wide vector.
        graph = {"type": "hnsw", "m": 16, "ef_construction": 100}
        # An index in the mode vectordb_document would store bfloat16.
        numbers = {"dims": width, "element_type": "float"}
        return {"type": kind, **numbers, "index": True, "similarity": "cosine", "index_options": graph}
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


def whole_documents(kind: VectorKind | None) -> Json:
    """Return what a search must add to get the vectors too.

    Elasticsearch 9.2 leaves them out of the source. Versions before 8.19 refuse ``exclude_vectors``; all take this.
    OpenSearch's ``knn_default_excludes`` leaves them out unless the source is asked for.
    """
    return {"fields": ["embedding"]} if kind == "dense_vector" else {"_source": True}


def as_source(document: Record, kind: VectorKind) -> Json:
    """Return a document's ``_source``. Its metadata goes at the top level, where Haystack's stores put it."""
    digest = digest_meta(document.meta)
    meta = json.loads(to_json({name: value for name, value in document.meta.items() if value is not digest}))
    columns = {name: value for name, value in meta.items() if is_column(name) and _is_flat(value)}
    columns |= _guard_columns({name: value for name, value in meta.items() if name not in columns})
    moments = _moments(columns)
    entries = search_entries(document)
    for_queries = {
        "written": time.time(),
        "zoned": [name for name, moment in moments.items() if moment.tzinfo],
        "link_keys": entries.link_keys,
        "words": dict(zip(TOKEN_FIELDS, entries.tokens, strict=True)),
        "copy_key": str(copy_key_of(features_in(digest, document.content)) or f"id {document.id}"),
    }
    source = {"id": document.id, "content": document.content, DIGEST_KEY: digest | for_queries, **columns}
    if LANGUAGE_KEY in digest and not meta.get(LANGUAGE_KEY):
        # Filters find the detected language in the column, and the document comes back with what it had there.
        source[DIGEST_KEY]["own_language"] = json.dumps({name: meta[name] for name in meta.keys() & {LANGUAGE_KEY}})
        source[LANGUAGE_KEY] = digest[LANGUAGE_KEY]
    for name, moment in moments.items():
        if not _IN_DATE_FORMAT.fullmatch(str(columns[name])):
            source[iso_column(name)] = moment.isoformat()
    if others := {name: value for name, value in meta.items() if name not in columns}:
        source["meta"] = others
    if document.embedding is not None:
        vector = list(document.embedding)
        if kind == "script":
            source[DIGEST_KEY]["codes"] = base64.b64encode(_codes(vector).tobytes()).decode()
        elif not _comes_back(vector, digest):
            source[DIGEST_KEY]["exact_vector"] = vector
        # Zeros have no cosine, and either engine would reject the document.
        if kind == "script" or any(vector):
            source["embedding"] = vector
    return source


def from_hit(hit: Json) -> Record:
    """Return the document that ``as_source`` stored."""
    source = hit["_source"]
    digest = {name: value for name, value in source.get(DIGEST_KEY, {}).items() if name not in _NOT_OF_THE_DIGEST}
    meta = {name: value for name, value in source.items() if is_column(name)} | source.get("meta", {})
    if (own := source.get(DIGEST_KEY, {}).get("own_language")) is not None:
        del meta[LANGUAGE_KEY]
        meta |= json.loads(own)
    meta |= {DIGEST_KEY: digest} if digest else {}
    return Record(id=hit["_id"], content=source.get("content"), meta=meta, embedding=_vector(hit, digest))


def as_note(note: Json) -> Json:
    """Return a note in its stored form. It holds users' own field names and values, which the engine must not map."""
    return {"note": json.dumps(note)}


def note_in(source: Json) -> Json:
    """Read a stored note. Format 1 remembered only the revisions of deletions."""
    return json.loads(source["note"]) if "note" in source else {"revised": source["revised"], "deleted": True}


def _vector(hit: Json, digest: Json) -> Vector | None:
    if exact := hit["_source"].get(DIGEST_KEY, {}).get("exact_vector"):
        return Vector(exact)
    if not (vector := hit["_source"].get("embedding") or hit.get("fields", {}).get("embedding")):
        return None
    # An engine that rebuilds the vector prints each number with just enough digits for single precision.
    return Vector(np.asarray(vector, np.float32).tolist() if tower_of(digest, vector) else vector)


def _comes_back(vector: list[float], digest: Json) -> bool:
    """Whether an engine that keeps the vector only in its graph returns it bit for bit, as it does a tower's."""
    return bool(tower_of(digest, vector)) and abs(np.dot(vector, vector) - 1) < _UNIT_TOLERANCE


def _guard_columns(unindexed: Json) -> Json:
    """Copy what the rule of access reads in fields that are no columns, such as ``_status`` or ``build.render``."""
    columns: dict[str, list[str]] = {}
    for name, inner in fields_for(GUARD_PATHS, unindexed):
        column = GUARD_PREFIX + f"{bare_name(name)}.{inner}".rstrip(".").replace(".", "_")
        columns.setdefault(column, []).extend(map(str, values_in(unindexed[name], inner)))
    return {column: values[0] if len(values) == 1 else values for column, values in columns.items() if values}


def _moments(columns: Json) -> dict[str, datetime]:
    """Return the times that a folder would read in the columns."""
    dated = (name for name, value in columns.items() if name != "title" and _YEAR.search(str(value)[:100]))
    return {name: moment for name in dated if (moment := moment_of(columns[name]))}


def _codes(vector: Sequence[float]) -> np.ndarray:
    """Quantise a vector to one byte for each number, for the scan."""
    array = np.asarray(vector)
    return np.rint(array * 127 / (np.abs(array).max() or 1)).astype(np.int8)


def _is_flat(value: Any) -> bool:
    return not any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value]))


# A foreign index: one that we did not build. We never write to it, and search it with more_like_this.

_HOLDERS = ("meta", "metadata")
"""Where other programs keep a document's metadata, if not at the top."""
USUAL_FIELDS = {"title": "title", "body": "content", "date": "date"}

_QUERY_CHARACTERS = 20_000
_LIKE = {"max_query_terms": 48, "min_term_freq": 1, "min_doc_freq": 1, "minimum_should_match": "1"}


def mappings_by_path(properties: Json, prefix: str = "") -> dict[str, Json]:
    """Return the mapping of every field, also inside objects, by its dotted path."""
    mappings = {}
    for name, mapping in properties.items():
        mappings[prefix + name] = mapping
        if mapping.get("type") != "nested":
            mappings |= mappings_by_path(mapping.get("properties", {}), f"{prefix}{name}.")
    return mappings


def rule_path(path: str) -> str:
    """Return the name by which the rule knows one of an engine's fields."""
    if path.startswith(GUARD_PREFIX):
        return path.removeprefix(GUARD_PREFIX).replace("_", ".")
    holder, _, inner = path.partition(".")
    return bare_name(inner if inner and holder in _HOLDERS else path)


def named_fields(names: Mapping[str, str] | None) -> dict[str, str]:
    if unknown := [name for name in names or {} if name not in USUAL_FIELDS]:
        raise InputError(f"index_fields has the unknown key {unknown[0]!r}. Its keys are {', '.join(USUAL_FIELDS)}.")
    return USUAL_FIELDS | dict(names or {})


def more_like_this(text: str, searched: list[str]) -> Json:
    like = {"fields": searched, "like": prose(text[: 5 * _QUERY_CHARACTERS])[:_QUERY_CHARACTERS], **_LIKE}
    return {"more_like_this": like}


def from_foreign_source(id_: str, source: Json, fields: Mapping[str, str], properties: Json) -> Record:
    """Return a foreign index's document, with its title, body and date under our names."""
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
    fields = [field for name in _HOLDERS if isinstance(source.get(name), dict) for field in source[name].items()]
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
