"""More copies of one text than a list has room for, in a folder and on a search engine."""

from dataclasses import replace

import pytest

from haystack_fbc import RelatedRetriever, load_pipeline
from haystack_fbc.stores.opening import open_store
from tests.stores.engines.conftest import name, opensearch, plain_url  # noqa: F401


@pytest.mark.parametrize("kind", ["folder", "engine"])
def test_a_flood_of_copies_leaves_half_the_list_to_other_texts(archive, kind, tmp_path, request):
    store = open_store(request.getfixturevalue("plain_url") if kind == "engine" else tmp_path / "index")
    documents = open_store(archive).filter_documents()
    (original,) = (each for each in documents if each.id == "ferry-fire")
    copies = [replace(original, id=f"copy-{at}") for at in range(60)]
    load_pipeline("news-indexing", index=store, entities="rules").run({"documents": documents + copies})
    found = RelatedRetriever(store, top_k=20).run(original)["documents"]
    assert [each.id.startswith("copy-") for each in found] == [True] * 10 + [False] * 10
    assert {"ferry-rescue", "ferry-inquiry"} <= {each.id for each in found}
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
