"""Storing editors' pins and blocks on a search engine, in an index beside the documents'."""

import json
from collections.abc import Sequence

from haystack_fbc.errors import StoreError
from haystack_fbc.stores.engines.connection import Connection
from haystack_fbc.stores.rulings import Ruling
from haystack_fbc.support.hashing import fingerprint

_MOST_FOR_AN_ARTICLE = 1_000


def read_rulings(connection: Connection, id_: str | None) -> list[Ruling]:
    """An index that is missing or may not be read is an error, since blocked links would show."""
    place = {"index": _name(connection)}
    if id_ is None:
        hits = list(connection.scan({"query": {"match_all": {}}}, **place))
    else:
        # A hash is one word to any analyser, so the index needs no mapping of ours.
        hits = connection.search({"query": {"match": {"article": _word(id_)}}, "size": _MOST_FOR_AN_ARTICLE}, **place)
    rulings = (Ruling(*json.loads(hit["_source"]["ruling"])) for hit in hits)
    return sorted(rulings, key=lambda each: (each.written, each.link))


def write_rulings(connection: Connection, rulings: Sequence[Ruling]) -> None:
    actions = (
        {
            "_index": _name(connection),
            "_id": fingerprint(each.id, each.link),
            "_source": {"article": _word(each.id), "ruling": json.dumps(each)},
        }
        for each in rulings
    )
    if rejected := connection.bulk(actions):
        raise StoreError(f"{connection} rejected {len(rejected)} pins or blocks: {next(iter(rejected.values()))}")


def _name(connection: Connection) -> str:
    return f"{connection.index}.links"


def _word(id_: str) -> str:
    return f"a{fingerprint(id_)}"
