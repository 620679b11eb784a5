"""Counting the terms of a sample of a search engine's documents."""

import threading
import time

from haystack_fbc.models.idf import SAMPLE_SIZE, Sampled, TermCounts
from haystack_fbc.stores.engines import layout
from haystack_fbc.stores.engines.connection import Connection, Json
from haystack_fbc.text.digest import DIGEST_KEY, LANGUAGE_KEY
from haystack_fbc.text.terms import term_keys

# Fetching the sample takes far longer than a query, and a few new documents hardly change it.
_KEPT_SECONDS, _TOLERATED_GROWTH = 600, 0.01
_AT_RANDOM = {"random_score": {"seed": 0, "field": "id"}, "boost_mode": "replace"}
_SAMPLE = {"_source": [layout.TERMS, f"{DIGEST_KEY}.{LANGUAGE_KEY}"], "size": SAMPLE_SIZE}


class TermSample:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._counts, self._documents, self._fetched = TermCounts([]), 0, 0.0

    def counts(self, documents: int, among: Json) -> TermCounts:
        """:param documents: How many the query ``among`` finds now."""
        with self._lock:
            has_grown = abs(documents - self._documents) > _TOLERATED_GROWTH * documents
            if has_grown or time.monotonic() - self._fetched > _KEPT_SECONDS:
                hits = self._connection.search(_SAMPLE | {"query": {"function_score": _AT_RANDOM | {"query": among}}})
                digests = (hit.get("_source", {}).get(DIGEST_KEY, {}) for hit in hits)
                self._counts = TermCounts(
                    Sampled(each.get(LANGUAGE_KEY), term_keys(each["terms"].split()))
                    for each in digests
                    if each.get("terms")
                )
                self._documents, self._fetched = documents, time.monotonic()
            return self._counts
