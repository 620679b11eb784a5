"""One version's side of the timings in ``work.py``. It uses the public names alone, so that every version can run it.

It reads one job a line, and prints how many milliseconds each took, or how many Python calls it made.
"""

import cProfile
import json
import pstats
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from haystack import Document, Pipeline

import haystack_fbc


@cache
def _pipeline(fast: bool) -> Pipeline:
    return haystack_fbc.load_pipeline("news", index=sys.argv[1], fast=fast)


@cache
def _ranker(fast: bool) -> Any:
    return (haystack_fbc.LightRanker if fast else haystack_fbc.FBCRanker)("news", entities="rules")


def _work(job: dict[str, Any]) -> Callable[[], object]:
    if "candidates" in job:
        query, *candidates = map(Document.from_dict, [job["query"], *job["candidates"]])
        return partial(_ranker(job["fast"]).run, query, candidates, find="same-event")
    request = {"query_id": job["id"]} if "id" in job else {"query": Document.from_dict(job["query"])}
    return partial(_pipeline(job["fast"]).run, request | {"find": "same-event"})


def main() -> None:
    for job in map(json.loads, sys.stdin):
        work = _work(job)
        if job.get("counts_calls"):
            with cProfile.Profile() as profile:
                work()
            print(pstats.Stats(profile).total_calls, flush=True)
        else:
            start = time.perf_counter()
            work()
            print(1e3 * (time.perf_counter() - start), flush=True)


if __name__ == "__main__":
    main()
