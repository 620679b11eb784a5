"""Learning from an archive's own links, and measuring by them."""

import json
from pathlib import Path

import pytest

from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc_training.data.mined import load_mined
from tests.helpers import write_rows

MINING = ("--find", "same-subject", "--output", "data")


@pytest.fixture
def chain(tmp_path, articles):
    """Write posts that each link to the one before, and tell of what it told."""
    facts = [fact for each in articles.values() for fact in each.content.replace("\n\n", " ").split(". ")]

    def write(count):
        rows = (
            {
                "id": f"post-{at}",
                "url": f"https://example.org/{at}/",
                "date": f"{1900 + at}-01-01",
                "content": f'{facts[at + 1]}. <a href="../{at - 1}">Earlier</a>: {facts[at]}.',
            }
            for at in range(count)
        )
        return write_rows(tmp_path / "posts.jsonl", *rows)

    return write


def test_a_link_joins_two_articles_and_no_more_and_too_few_are_refused(train, tiny_recipe, chain):
    assert train("mine", chain(30), "--recipe", tiny_recipe, *MINING)[0] == 0
    mined = load_mined(Path("data"))
    assert {each.position: each.related for each in mined.queries} == {at: [at - 1] for at in range(1, 30)}
    assert all(place < each.position for each in mined.queries for place in each.candidates)
    code, _, messages = train("fit", "weights", "--data", "data", "--output", "model")
    assert (code, "articles with links, and needs 50" in messages) == (1, True)


@pytest.mark.slow
def test_links_change_only_the_weights_for_the_same_subject(train, chain):
    assert train("mine", chain(90), *MINING)[0] == 0
    assert train("fit", "weights", "--data", "data", "--output", "model")[0] == 0
    shipped, fitted = (load_checkpoint(name).config.scorers for name in ("news", "model"))
    assert [name for name in shipped if fitted[name] != shipped[name]] == ["same-subject"]


@pytest.mark.slow
def test_evaluate_measures_an_index_by_its_own_links(train, command, chain, archive):
    assert command("index", chain(20), "--index", "index")[0] == 0
    figures = json.loads(train("evaluate", "news", "--index", "index", "--json")[1])
    assert (figures["queries"], list(figures["systems"])) == (19, ["news", "TF-IDF", "TF-IDF with dates"])
    assert all(each["ndcg@10"]["value"] > 0.9 for each in figures["systems"].values())
    assert (
        "with news-multilingual" in train("evaluate", "news", "--index", "index", "--against", "news-multilingual")[1]
    )
    code, _, messages = train("evaluate", "news", "--index", archive)
    assert (code, "links to an earlier one" in messages) == (1, True)
