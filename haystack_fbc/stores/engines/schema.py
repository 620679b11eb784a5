"""A search engine index's mapping, and the side indexes that hold its link overrides and a tuned tower's weights.

The mapping's ``_meta`` records what we built the index with.
"""

import base64
import json
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import cache
from typing import Self

from haystack_fbc.errors import StoreError
from haystack_fbc.models.config import TowerConfig
from haystack_fbc.models.tower import Tower
from haystack_fbc.stores.engines import layout
from haystack_fbc.stores.engines.connection import Connection, Json, RefusedError, unless_missing
from haystack_fbc.stores.engines.queries import EVERY_DOCUMENT
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance, newer_format
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DIGEST_KEY

logger = logging.getLogger(__name__)

_MOST_OVERRIDES_OF_AN_ARTICLE = 1_000


@dataclass(frozen=True)
class Schema:
    """An index's mapping, as it was when it was read."""

    connection: Connection
    read_at: float
    properties: Json
    meta: Json
    """Our part of the mapping's ``_meta``. It is empty unless we built the index."""

    @classmethod
    def read(cls, connection: Connection) -> Self | None:
        mappings = []
        with unless_missing():
            # An alias may stand for several indexes.
            mappings = [index["mappings"] for index in connection.call("indices.get_mapping").values()]
        meta = mappings[0].get("_meta", {}).get(layout.META_KEY, {}) if mappings else {}
        if (version := meta.get("format", 0)) > layout.FORMAT:
            raise newer_format(str(connection), version, layout.FORMAT)
        properties = {name: mapping for index in mappings for name, mapping in index.get("properties", {}).items()}
        return cls(connection, time.monotonic(), properties, meta) if mappings else None

    @property
    def is_ours(self) -> bool:
        return bool(self.meta)

    @property
    def provenance(self) -> Provenance:
        return Provenance(**{field.name: self.meta.get(field.name) for field in fields(Provenance)})

    @property
    def is_outdated(self) -> bool:
        """Whether documents that an earlier format stored may still lack features and links."""
        return self.meta.get("format", layout.FORMAT) < layout.FORMAT or self.meta.get("outdated", False)

    @property
    def has_tokens(self) -> bool:
        """Whether every document has our tokens for ``search``, which came with format 5."""
        return self.meta.get("has_tokens", self.meta.get("format", 0) >= 5 and not self.meta.get("outdated"))

    def record(self, provenance: Provenance, tower: Tower | None = None) -> None:
        """Record what the index is built with, and map its vectors once their width is known."""
        meta = self.meta | {name: value for name, value in asdict(provenance).items() if value is not None}
        meta |= self._format_meta()
        if tower:
            meta["tower_config"] = tower.config.model_dump_json()
            if not tower.changes:
                meta["tower_changes"] = ""
            # Up to format 3, the weights themselves were here.
            elif meta.pop("tower_changes", None) or "tower_config" not in self.meta:
                self._write_tower(tower)
        properties = {}
        if provenance.width and "embedding" not in self.properties:
            properties["embedding"] = layout.vector_mapping(meta["vectors"], provenance.width)
        if meta != self.meta:
            self._put(meta, properties)

    def record_upgrade(self) -> None:
        self._put(self.meta | {"format": layout.FORMAT, "outdated": False, "has_tokens": True})

    def read_tower(self) -> Tower | None:
        if "tower_config" not in self.meta:
            return None
        config = TowerConfig.model_validate_json(self.meta["tower_config"])
        if "tower_changes" in self.meta:
            return Tower(config, base64.b64decode(self.meta["tower_changes"]))
        index = f"{self.connection.index}.tower"
        if not (hits := self.connection.search({"query": {"ids": {"values": [self.meta["tower"]]}}}, index=index)):
            raise StoreError(f"{self.connection} has lost its tower, which was in {index}.")
        return Tower(config, base64.b64decode(hits[0]["_source"]["changes"]))

    def read_overrides(self, id_: str | None) -> list[LinkOverride]:
        """Return the overrides, oldest first. A missing or forbidden side index is an error, lest blocks be lost."""
        # Reading them takes a further privilege, which an index that has none need not grant.
        if "last_ruling" not in self.meta:
            return []
        index = f"{self.connection.index}.links"
        if id_ is None:
            hits = list(self.connection.scan({"query": EVERY_DOCUMENT}, index=index))
        else:
            body = {"query": {"match": {"article": _as_word(id_)}}, "size": _MOST_OVERRIDES_OF_AN_ARTICLE}
            hits = self.connection.search(body, index=index)
        overrides = (LinkOverride(*json.loads(hit["_source"]["ruling"])) for hit in hits)
        return sorted(overrides, key=lambda override: (override.written, override.link))

    def write_overrides(self, overrides: Sequence[LinkOverride]) -> None:
        actions = (
            {
                "_index": f"{self.connection.index}.links",
                "_id": fingerprint(override.id, override.link),
                "_source": {"article": _as_word(override.id), "ruling": json.dumps(override)},
            }
            for override in overrides
        )
        if rejected := self.connection.bulk(actions):
            reason = next(iter(rejected.values()))
            raise StoreError(f"{self.connection} rejected {len(rejected)} pins or blocks: {reason}")
        self._put(self.meta | self._format_meta() | {"last_ruling": time.time()})

    def _write_tower(self, tower: Tower) -> None:
        """Store a tuned tower's weights in a side index. In the mapping, each query would fetch them."""
        index, mappings = f"{self.connection.index}.tower", {"properties": {"changes": {"type": "binary"}}}
        # It may exist. Any other cause shows when the weights are written.
        with suppress(RefusedError):
            self.connection.call("indices.create", index=index, body={"mappings": mappings})
        source = {"changes": base64.b64encode(tower.changes).decode()}
        if rejected := self.connection.bulk([{"_index": index, "_id": tower.identity, "_source": source}]):
            raise StoreError(f"{self.connection} could not store its tower in {index}: {rejected[tower.identity]}")

    def _format_meta(self) -> Json:
        """Return the current format, which any write records, and what the older documents still lack."""
        lacking = {"outdated": True, "has_tokens": self.has_tokens} if self.is_outdated else {}
        return {"format": layout.FORMAT} | lacking

    def _put(self, meta: Json, properties: Json | None = None) -> None:
        # An earlier format lacks some of the digest's fields.
        fields = {DIGEST_KEY: layout.DIGEST_MAPPING} | (properties or {})
        self.connection.call("indices.put_mapping", body={"_meta": {layout.META_KEY: meta}, "properties": fields})


def _as_word(id_: str) -> str:
    """Hash an id to what any analyser reads as one word, so that the side index needs no mapping of ours."""
    return f"a{fingerprint(id_)}"


def writable_schema(connection: Connection) -> Schema:
    """Return the schema, creating the index if it is missing. An index that has no fields yet gets our mapping."""
    schema = Schema.read(connection)
    if schema and schema.is_ours:
        return schema
    if schema is None:
        _create(connection)
    elif not schema.properties:
        _adopt(connection)
    schema = Schema.read(connection)
    if not (schema and schema.is_ours):
        raise StoreError(f"{connection} was not built by haystack-fbc, and is only read. To write, name a new index.")
    return schema


def _create(connection: Connection) -> None:
    settings = layout.SETTINGS | {name: value for name, value in connection.settings.items() if name != "index.knn"}
    # Asking for the list of plugins would need a permission on the whole cluster.
    for has_knn in (True, False) if connection.engine == "opensearch" else (False,):
        body = {"settings": settings | ({"index.knn": True} if has_knn else {})}
        try:
            connection.call("indices.create", body=body | {"mappings": _mapping(connection, has_knn)})
        except RefusedError as error:
            if error.kind == "resource_already_exists_exception":
                return
            # Any other failure must not leave an index that scans for ever.
            if not (has_knn and "knn" in error.reason):
                raise
        else:
            if connection.engine == "opensearch" and not has_knn:
                host, index = connection.host, connection.index
                _say_once(f"{host} has no k-NN plugin, so each query will scan every vector of {index}.")
            return


def _adopt(connection: Connection) -> None:
    by_index = connection.call("indices.get_settings", flat_settings=True).values()
    has_knn = all(index["settings"].get("index.knn") == "true" for index in by_index)
    connection.call("indices.put_mapping", body=_mapping(connection, has_knn))
    if connection.engine == "opensearch" and not has_knn:
        _warn_of_missing_setting(connection)


def _mapping(connection: Connection, has_knn: bool) -> Json:
    kind = "dense_vector" if connection.engine == "elasticsearch" else "knn_vector" if has_knn else "script"
    return layout.MAPPING | {"_meta": {layout.META_KEY: {"format": layout.FORMAT, "vectors": kind}}}


def _warn_of_missing_setting(connection: Connection) -> None:
    _say_once(
        f"Warning: {connection} was made without the setting index.knn, so each query scans every vector. To avoid "
        'that, export it into a new index that has "index.knn": true, on a server with the k-NN plugin.'
    )


def warn_of_avoidable_scan(connection: Connection) -> None:
    """Warn that queries scan every vector, if the server has the k-NN plugin that would avoid it.

    The plugin shows by ``index.knn`` being among an index's default settings.
    """
    try:
        by_index = connection.call("indices.get_settings", name="index.knn", flat_settings=True, include_defaults=True)
    except StoreError:
        # A login that may search need not be allowed to read settings.
        return
    if any("index.knn" in part for index in by_index.values() for part in index.values()):
        _warn_of_missing_setting(connection)


@cache
def _say_once(message: str) -> None:
    logger.warning("%s", message)
