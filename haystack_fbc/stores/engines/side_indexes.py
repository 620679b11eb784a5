"""What a search engine keeps in two indexes beside the documents': link overrides, and a tuned tower's weights."""

import base64
import json
from collections.abc import Sequence
from contextlib import suppress

from haystack_fbc.errors import StoreError
from haystack_fbc.models.tower import Tower
from haystack_fbc.stores.engines.connection import Connection, RefusedError
from haystack_fbc.stores.overrides import LinkOverride
from haystack_fbc.support.hashing import fingerprint

_MOST_FOR_AN_ARTICLE = 1_000


def read_overrides(connection: Connection, id_: str | None) -> list[LinkOverride]:
    """An index that is missing or may not be read is an error, since blocked links would show."""
    place = {"index": _links_index(connection)}
    if id_ is None:
        hits = list(connection.scan({"query": {"match_all": {}}}, **place))
    else:
        # A hash is one word to any analyser, so the index needs no mapping of ours.
        hits = connection.search({"query": {"match": {"article": _word(id_)}}, "size": _MOST_FOR_AN_ARTICLE}, **place)
    overrides = (LinkOverride(*json.loads(hit["_source"]["ruling"])) for hit in hits)
    return sorted(overrides, key=lambda each: (each.written, each.link))


def write_overrides(connection: Connection, overrides: Sequence[LinkOverride]) -> None:
    actions = (
        {
            "_index": _links_index(connection),
            "_id": fingerprint(each.id, each.link),
            "_source": {"article": _word(each.id), "ruling": json.dumps(each)},
        }
        for each in overrides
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
