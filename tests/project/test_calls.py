"""A query's time should go to the networks. Python's calls can be counted, where time cannot be trusted."""

import cProfile
import pstats

from haystack_fbc import load_pipeline
from haystack_fbc.ranking.items import PROFILES

CALLS = 26_700


def test_one_query_makes_at_most_half_as_many_calls_again_as_it_did(archive):
    pipeline = load_pipeline("news", index=archive, fast=True)
    pipeline.run({"query_id": "ferry-fire"})
    for profiles in PROFILES.values():
        profiles.clear()
    with cProfile.Profile() as profile:
        pipeline.run({"query_id": "ferry-fire"})
    assert CALLS / 2 < pstats.Stats(profile).total_calls < 1.5 * CALLS
