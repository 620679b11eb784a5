"""One version's side of benchmarks.release. It uses the public names alone, but for emptying the caches.

It reads one job a line, and prints how many seconds each took.
"""

import json
import sys
import time
from functools import cache

from haystack import Document, Pipeline

from haystack_fbc import FBCRanker, load_pipeline
from haystack_fbc.ranking.items import PROFILES


@cache
def _pipeline(fast: bool) -> Pipeline:
    return load_pipeline("news", index=sys.argv[1], fast=fast)


@cache
def _ranker() -> FBCRanker:
    return FBCRanker(entities="rules")


def _forget_documents() -> None:
    for profiles in PROFILES.values():
        profiles.clear()


def main() -> None:
    for job in map(json.loads, sys.stdin):
        query, *candidates = map(Document.from_dict, job["documents"])
        _forget_documents()
        start = time.perf_counter()
        if job["kind"] == "new":
            _pipeline(False).run({"query": query})
        elif job["kind"] == "fast":
            _pipeline(True).run({"query_id": query.id})
        else:
            _ranker().run(query, candidates)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main()
