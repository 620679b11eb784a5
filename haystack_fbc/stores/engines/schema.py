"""A search engine index's mapping, and the side indexes that hold its link overrides and a tuned tower's weights.

The mapping's ``_meta`` records what we built the index with.
"""

import base64
import json
import logging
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
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.stores.provenance import Provenance
from haystack_fbc.support.caching import fingerprint
from haystack_fbc.text.digest import DIGEST_KEY

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schema:
    """An index's mapping, as it was when it was read."""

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
            raise StoreError(
                f"{connection} has format {version}, and this version reads up to {layout.FORMAT}. "
                "Upgrade haystack-fbc."
            )
        properties = {name: mapping for index in mappings for name, mapping in index.get("properties", {}).items()}
        return cls(properties, meta) if mappings else None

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

    def tower(self, connection: Connection) -> Tower | None:
        if "tower_config" not in self.meta:
            return None
        config = TowerConfig.model_validate_json(self.meta["tower_config"])
        if "tower_changes" in self.meta:
            return Tower(config, base64.b64decode(self.meta["tower_changes"]))
        return Tower(config, read_tower(connection, self.meta["tower"]))

    def record(self, connection: Connection, provenance: Provenance, tower: Tower | None = None) -> None:
        meta = self.meta | {name: value for name, value in asdict(provenance).items() if value is not None}
        meta |= self._format_meta()
        if tower:
            meta["tower_config"] = tower.config.model_dump_json()
            if not tower.changes:
                meta["tower_changes"] = ""
            # Up to format 3, the weights themselves were here.
            elif meta.pop("tower_changes", None) or "tower_config" not in self.meta:
                write_tower(connection, tower)
        properties = {}
        if provenance.width and "embedding" not in self.properties:
            properties["embedding"] = layout.vector_mapping(meta["vectors"], provenance.width)
        if meta != self.meta:
            self._put(connection, meta, properties)

    def record_override(self, connection: Connection, written: float) -> None:
        """Record that the index has overrides. Only then are they read, which takes a further privilege."""
        meta = self.meta | self._format_meta() | {"last_ruling": written}
        self._put(connection, meta)

    def record_upgrade(self, connection: Connection) -> None:
        meta = self.meta | {"format": layout.FORMAT, "outdated": False, "has_tokens": True}
        self._put(connection, meta)

    def _format_meta(self) -> Json:
        """Return the current format, which any write records, and what the older documents still lack."""
        lacking = {"outdated": True, "has_tokens": self.has_tokens} if self.is_outdated else {}
        return {"format": layout.FORMAT} | lacking

    def _put(self, connection: Connection, meta: Json, properties: Json | None = None) -> None:
        # An earlier format lacks some of the digest's fields.
        fields = {DIGEST_KEY: layout.DIGEST_MAPPING} | (properties or {})
        connection.call("indices.put_mapping", body={"_meta": {layout.META_KEY: meta}, "properties": fields})


def writable_schema(connection: Connection) -> Schema:
    """Return the schema, creating the index if it is missing. An index that has no fields yet gets our mapping."""
    schema = Schema.read(connection)
    if schema and schema.meta:
        return schema
    if schema is None:
        _create(connection)
    elif not schema.properties:
        _adopt(connection)
    schema = Schema.read(connection)
    if not (schema and schema.meta):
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


_MOST_FOR_AN_ARTICLE = 1_000


def read_overrides(connection: Connection, id_: str | None) -> list[LinkOverride]:
    """Return the overrides, oldest first. A missing or forbidden index is an error, since blocked links would show."""
    index = _links_index(connection)
    if id_ is None:
        hits = list(connection.scan({"query": {"match_all": {}}}, index=index))
    else:
        # A hash is one word to any analyser, so the index needs no mapping of ours.
        body = {"query": {"match": {"article": _word(id_)}}, "size": _MOST_FOR_AN_ARTICLE}
        hits = connection.search(body, index=index)
    overrides = (LinkOverride(*json.loads(hit["_source"]["ruling"])) for hit in hits)
    return sorted(overrides, key=lambda override: (override.written, override.link))


def write_overrides(connection: Connection, overrides: Sequence[LinkOverride]) -> None:
    actions = (
        {
            "_index": _links_index(connection),
            "_id": fingerprint(override.id, override.link),
            "_source": {"article": _word(override.id), "ruling": json.dumps(override)},
        }
        for override in overrides
    )
    if rejected := connection.bulk(actions):
        raise StoreError(f"{connection} rejected {len(rejected)} pins or blocks: {next(iter(rejected.values()))}")


def _links_index(connection: Connection) -> str:
    return f"{connection.index}.links"


def _word(id_: str) -> str:
    return f"a{fingerprint(id_)}"


def write_tower(connection: Connection, tower: Tower) -> None:
    """Store a tuned tower's weights. In the mapping, each query would fetch them."""
    with suppress(RefusedError):
        # It may exist. Any other cause shows when the weights are written.
        mappings = {"properties": {"changes": {"type": "binary"}}}
        connection.call("indices.create", index=_tower_index(connection), body={"mappings": mappings})
    source = {"changes": base64.b64encode(tower.changes).decode()}
    if rejected := connection.bulk([{"_index": _tower_index(connection), "_id": tower.identity, "_source": source}]):
        raise StoreError(
            f"{connection} could not store its tower in {_tower_index(connection)}: {rejected[tower.identity]}"
        )


def read_tower(connection: Connection, identity: str) -> bytes:
    if not (hits := connection.search({"query": {"ids": {"values": [identity]}}}, index=_tower_index(connection))):
        raise StoreError(f"{connection} has lost its tower, which was in {_tower_index(connection)}.")
    return base64.b64decode(hits[0]["_source"]["changes"])


def _tower_index(connection: Connection) -> str:
    return f"{connection.index}.tower"
