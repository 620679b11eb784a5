"""Keeping a tuned tower's weights in an index beside the documents'. In the mapping, each query would fetch them."""

import base64
from contextlib import suppress

from haystack_fbc.errors import StoreError
from haystack_fbc.models.tower import Tower
from haystack_fbc.stores.engines.connection import Connection, RefusedError


def write_changes(connection: Connection, tower: Tower) -> None:
    with suppress(RefusedError):
        # It may exist. Any other cause shows when the weights are written.
        mappings = {"properties": {"changes": {"type": "binary"}}}
        connection.call("indices.create", index=_name(connection), body={"mappings": mappings})
    source = {"changes": base64.b64encode(tower.changes).decode()}
    if rejected := connection.bulk([{"_index": _name(connection), "_id": tower.identity, "_source": source}]):
        raise StoreError(f"{connection} could not store its tower in {_name(connection)}: {rejected[tower.identity]}")


def read_changes(connection: Connection, identity: str) -> bytes:
    if not (hits := connection.search({"query": {"ids": {"values": [identity]}}}, index=_name(connection))):
        raise StoreError(f"{connection} has lost its tower, which was in {_name(connection)}.")
    return base64.b64decode(hits[0]["_source"]["changes"])


def _name(connection: Connection) -> str:
    return f"{connection.index}.tower"
