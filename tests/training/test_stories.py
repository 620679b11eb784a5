from pathlib import Path

import pytest

from haystack_fbc import FBCRanker
from haystack_fbc.models.checkpoint import load_checkpoint

pytestmark = pytest.mark.slow

TORCH = ("--backend", "torch")


@pytest.fixture
def fit(train, tiny_recipe, mined_folder, examples_file):
    """Fit on the examples, labelled as ``events`` or as ``stories``."""
    Path("events").symlink_to(mined_folder)
    mining = ("--recipe", tiny_recipe, "--find", "same-story", "--output", "stories")
    assert train("mine", examples_file, *mining)[0] == 0

    def run(recipe, name, data, *settings):
        options = [*(f"--data={each}" for each in data), *(f"--set={each}" for each in settings)]
        code, _, messages = train("fit", recipe, "--output", name, *options, *TORCH)
        assert code == 0, messages
        return load_checkpoint(name).config

    return run


def test_one_run_teaches_both_networks_events_and_stories(fit, train, tiny_recipe, articles):
    config = fit(tiny_recipe, "both", ["events", "stories"])
    assert config.light.story_head
    assert config.fbc.story_head
    assert {"light_story", "fbc_story"} <= set(config.scorers["same-story"].neutral)
    ranked = FBCRanker("both", find="same-story").run(articles["cup-final"], list(articles.values()))["documents"]
    assert ranked[0].id == "cup-parade"
    assert train("evaluate", "both", "--data", "stories", *TORCH)[0] == 0


def test_one_kind_of_label_leaves_the_other_kinds_weights_alone(fit, tiny_recipe):
    base = fit(tiny_recipe, "base", ["events"])
    assert list(base.scorers) == ["same-event"]
    taught = fit("weights", "taught", ["stories"], "start_from=base")
    assert taught.scorers["same-event"] == base.scorers["same-event"]
    assert list(taught.scorers["same-story"].in_list) == ["signals", "light", "fbc"]
    again = fit("weights", "again", ["events"], "start_from=taught")
    assert again.scorers["same-story"] == taught.scorers["same-story"]
    assert again.scorers["same-event"] != taught.scorers["same-event"]


def test_stories_alone_cannot_start_a_checkpoint(fit, train, tiny_recipe):
    code, _, messages = train("fit", tiny_recipe, "--data", "stories", "--output", "model", *TORCH)
    assert (code, "needs labelled events too" in messages) == (1, True)


def test_a_set_that_is_held_out_whole_teaches_no_network(fit, train, tiny_recipe):
    fitting = ("fit", tiny_recipe, "--data", "events", "--output", "model", *TORCH, "--set")
    assert "the sets in --data are articles" in train(*fitting, "roles={other: weights}")[2]
    assert "leaves of the train split has no pairs" in train(*fitting, "roles={articles: weights}")[2]
