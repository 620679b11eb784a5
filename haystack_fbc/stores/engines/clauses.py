"""The parts that a search engine's filters are built from."""

from datetime import datetime

from haystack_fbc.stores.engines.connection import Json
from haystack_fbc.stores.engines.layout import DATE_FORMAT

NO_DOCUMENT: Json = {"match_none": {}}


def all_of(parts: list[Json]) -> Json:
    return {"bool": {"filter": parts}}


def any_of(parts: list[Json]) -> Json:
    return {"bool": {"should": parts, "minimum_should_match": 1}} if parts else NO_DOCUMENT


def none_of(parts: list[Json]) -> Json:
    return {"bool": {"must_not": parts}}


def in_time(name: str, bound: str, moment: datetime) -> Json:
    """Compare a field with a moment in time.

    The engine would fill in an upper bound's missing parts with their largest values.
    """
    return {"range": {name: {bound: moment.isoformat(timespec="milliseconds"), "format": DATE_FORMAT}}}
