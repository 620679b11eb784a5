import json
import random
from contextlib import closing
from dataclasses import replace

import pytest
import urllib3

from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.stores.opening import open_index
from tests.helpers import found, related, write_rows
from tests.stores.engines.stand_in import stand_in
from tests.stores.traces import SECRET_WORD, WALLED_WORD, archives

pytestmark = pytest.mark.slow


def test_no_hidden_id_text_or_count_shows(command, url, tmp_path):
    public, mixed = archives(random.Random(1))
    assert command("index", write_rows(tmp_path / "mixed.jsonl", *mixed), "--index", url)[0] == 0
    command("index", write_rows(tmp_path / "public.jsonl", *public), "--index", folder := tmp_path / "public")
    fields = ["--fields", "content,references"]
    for asked in (
        ["related", "--id", "ferry-fire", "--top-k", 100, *fields],
        ["related", "--all", "--fast", *fields],
        ["timeline", "--id", "ferry-fire", *fields],
        ["search", "ferry", *fields],
        ["search", SECRET_WORD[:-1]],
        ["stories", "--state", tmp_path / "stories.json"],
        ["duplicates"],
    ):
        code, *texts = command(*asked, "--json", "--index", url)
        assert (code, [word for word in ("hidden-", SECRET_WORD, WALLED_WORD) if word in str(texts)]) == (0, [])
    totals = [json.loads(command("search", "ferry", "--json", "--index", each)[1])["total"] for each in (url, folder)]
    assert totals[0] == totals[1]
    assert "has no document" in command("related", "--id", "hidden-0", "--index", url)[2]
    assert "hidden-0" in found(related(command, url, "--id", "ferry-fire", "--top-k", 100, "--unpublished")[0])


@pytest.mark.parametrize("kind", ["opensearch", "elasticsearch"])
def test_a_key_that_may_not_read_the_blocks_gets_an_error(command, opensearch, name, examples_file, kind):
    may_read = True

    def guard(method, path, headers, body):
        if may_read or ".links" not in path:
            return None
        # IndexAbstractionResolver.java drops an index that may not be read, if missing ones are to be ignored.
        if "ignore_unavailable=true" in path:
            return 200, {"hits": {"hits": []}}
        return 403, {"error": {"type": "security_exception", "reason": "unauthorized"}}

    with stand_in(kind, opensearch, guard) as server:
        command("index", examples_file, "--index", url := f"{server}/{name}")
        command("links", "--index", url, "--id", "ferry-fire", "--block", "ferry-rescue")
        may_read = False
        code, output, messages = command("related", "--index", url, "--id", "ferry-fire")
    urllib3.request("DELETE", f"{opensearch}/{name}*")
    assert (code, output, "no permission" in messages) == (1, "", True)


def test_a_tuned_tower_stays_out_of_the_mapping_and_is_fetched_once(opensearch, name):
    paths, tower = [], replace(load_checkpoint("news").tower, changes=load_checkpoint("news").changes["fbc"])
    with stand_in("opensearch", opensearch, lambda method, path, *_: paths.append(path)) as server:
        with closing(open_index(f"{server}/{name}")) as index:
            index.store_tower(tower, "citations")
        with closing(open_index(f"{server}/{name}")) as index:
            assert index.stored_tower() == index.stored_tower() == tower
    mapping = urllib3.request("GET", f"{opensearch}/{name}/_mapping").data
    urllib3.request("DELETE", f"{opensearch}/{name}*")
    assert (len(mapping) < 10_000, sum(".tower/_search" in each for each in paths)) == (True, 1)
