"""The indexes in tests/fixtures. Each holds the same rows, and remembers the deletion of ferry-fares."""

import json
import os
import uuid

import pytest
import urllib3

from tests.helpers import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
ROWS = {row["id"]: row for row in map(json.loads, (FIXTURES / "index-1.jsonl").read_text("utf-8").splitlines())}


def on_engine(fixture):
    if not (server := os.environ.get("HAYSTACK_FBC_TEST_OPENSEARCH")):
        pytest.skip("HAYSTACK_FBC_TEST_OPENSEARCH names no server")
    dump, name = json.loads((FIXTURES / fixture).read_text("utf-8")), f"fbc-test-{uuid.uuid4().hex}"
    url = f"{server}/{name}"
    assert urllib3.request("PUT", url, json={"mappings": dump["mappings"]}).status == 200
    places = {url: dump["documents"], f"{url}.deleted": dump["deleted"], f"{url}.links": dump.get("links", {})}
    for place, sources in places.items():
        for id_, source in sources.items():
            assert urllib3.request("PUT", f"{place}/_doc/{id_}?refresh=true", json=source).status == 201
    yield url
    urllib3.request("DELETE", f"{url},{name}.deleted,{name}.links,{name}.tower?ignore_unavailable=true")
