"""Learning similar and same-issue from a collection's own labels."""

from pathlib import Path

import pytest

from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc_training.data.mined import load_mined
from tests.helpers import ROOT, write_rows


def test_likeness_passes_along_no_chain_and_later_posts_are_searched_too(train, tiny_recipe, articles, tmp_path):
    rows = (
        {
            "id": str(at),
            "content": each.content,
            "date": f"{1990 + at}-01-01",
            "related": [str(at + 1)],
            "split": "train",
        }
        for at, each in enumerate(articles.values())
    )
    posts = write_rows(tmp_path / "posts.jsonl", *rows)
    assert train("mine", posts, "--recipe", tiny_recipe, "--find", "similar", "--output", "data")[0] == 0
    first = load_mined(Path("data")).queries[0]
    assert (first.related, sorted(first.candidates)) == ([1], list(range(1, len(articles))))


@pytest.mark.slow
@pytest.mark.parametrize("find", ["similar", "same-issue"])
def test_the_shipped_recipe_changes_only_that_finds_weights(train, examples_file, find):
    assert train("mine", examples_file, "--story", "story", "--find", find, "--output", "data")[0] == 0
    assert train("fit", ROOT / "training" / "checkpoints" / "finds.yaml", "--data", "data", "--output", "model")[0] == 0
    shipped, fitted = map(load_checkpoint, ("news", "model"))
    assert [name for name, scorer in shipped.config.scorers.items() if fitted.config.scorers[name] != scorer] == [find]
    assert fitted.changes == shipped.changes
    assert train("evaluate", "model", "--data", "data")[0] == 0
