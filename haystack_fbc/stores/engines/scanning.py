"""Telling the owner of an OpenSearch index that each query scans all its vectors."""

import logging
from functools import cache

from haystack_fbc.errors import StoreError
from haystack_fbc.stores.engines.connection import Connection

logger = logging.getLogger(__name__)


def warn_of_missing_setting(connection: Connection) -> None:
    _say_once(
        f"Warning: {connection} was made without the setting index.knn, so each query scans every vector. To avoid "
        'that, export it into a new index that has "index.knn": true, on a server with the k-NN plugin.'
    )


def tell_of_missing_plugin(connection: Connection) -> None:
    _say_once(f"{connection.host} has no k-NN plugin, so each query will scan every vector of {connection.index}.")


def warn_if_avoidable(connection: Connection) -> None:
    """Warn that queries scan every vector, if the server has the k-NN plugin that would avoid it.

    The plugin shows by ``index.knn`` being among an index's default settings.
    """
    try:
        found = connection.call("indices.get_settings", name="index.knn", flat_settings=True, include_defaults=True)
    except StoreError:
        # A login that may search need not be allowed to read settings.
        return
    if any("index.knn" in part for each in found.values() for part in each.values()):
        warn_of_missing_setting(connection)


@cache
def _say_once(message: str) -> None:
    logger.warning("%s", message)
