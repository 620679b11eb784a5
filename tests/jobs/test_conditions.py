from datetime import UTC, datetime, timedelta

import pytest
from haystack import Document

from haystack_fbc import FaissStore, FBCError
from haystack_fbc.jobs.conditions import parse_conditions
from haystack_fbc.stores.filters import at_time
from haystack_fbc.stores.opening import as_index
from tests.helpers import found, related

SOON = (datetime.now(UTC) + timedelta(hours=2)).isoformat()
METAS = {
    "a": {"desk": "city", "words": 900, "live": True, "date": "2025-03-04T23:30:00"},
    "b": {"desk": "sport", "words": "90", "live": "FALSE", "tags": ["x", "y"], "date": "2025-03-05"},
    "c": {"desk": "x' OR '1'='1", "words": "n/a", "date": SOON},
    "d": {},
}


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["desk=city"], "a"),
        (["desk=city", "desk = sport"], "ab"),
        (["desk=city", "words=90"], ""),
        (["desk!=city", "desk!=sport"], "cd"),
        (["desk=x' OR '1'='1"], "c"),
        (["desk="], "d"),
        (["words=90", "words=900"], "ab"),
        (["words>100"], "a"),
        (["live=true"], "a"),
        (["live!=false"], "acd"),
        (["tags=y"], "b"),
        (["tags!=y"], "acd"),
        (['{"field": "meta.date", "operator": "<", "value": "2025-04"}'], "ab"),
        (["id=b"], "b"),
        (["date=2025-03-04"], "a"),
        (["date<=2025-03-04"], "a"),
        (["date>2025-03-04"], "bc"),
        (["date<=now"], "ab"),
        (["date>=now-30d"], "c"),
        (["date<now-30d"], "ab"),
        (["date>=now-36500d"], "abc"),
        (['{"operator": "NOT", "conditions": [{"field": "meta.date", "operator": ">", "value": "now"}]}'], "abd"),
    ],
)
def test_conditions_pass_what_they_say(conditions, expected):
    store = FaissStore()
    store.write_documents([Document(id=id_, content="x", meta=meta) for id_, meta in METAS.items()])
    assert "".join(as_index(store).ids(at_time(parse_conditions(conditions, "--where")))) == expected


@pytest.mark.parametrize(
    "condition", ["desk", "=city", "date<soon", "date>now-3h", "date>now-1.5d", "date>now-9999999d", "{oops"]
)
def test_a_bad_condition_names_its_option(condition):
    with pytest.raises(FBCError, match="--where"):
        parse_conditions([condition], "--where")


def test_where_narrows_the_results_and_a_standing_filter_hides_the_query_too(command, archive):
    (answer,) = related(command, archive, "--id", "cup-final", "--where", "story=tram", "--fast")
    assert set(found(answer)) == {"tram-vote", "tram-shops", "tram-explained"}
    asking = ("related", "--index", archive, "--id", "cup-final")
    hidden, unknown = command(*asking, "--standing-filter", "story=tram"), command(*asking[:-1], "nope")
    assert hidden[2] == unknown[2].replace("nope", "cup-final")
    assert "no document passes" in command(*asking, "--where", "Story=tram", "--fast")[2]
    assert "no document has the field 'Story'" in command(*asking, "--standing-filter", "Story!=cup", "--fast")[2]
    assert "filter cannot be used" in command(*asking, "--standing-filter", '{"field": "x"}')[2]
