import re
from pathlib import Path

import pytest

from haystack_fbc import FBCError
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import PRESETS, SHIPPED_CHECKPOINTS
from haystack_fbc_training.evaluation.ablation import load_variants
from haystack_fbc_training.recipe import load_recipe, parse_change

TRAINING = Path(__file__).parents[2] / "training"


@pytest.mark.parametrize("name", ["cnse", "cnss", "aan", "oc", "s2orc", "pan"])
def test_fbcs_recipes_hold_its_settings_and_none_of_our_additions(name):
    recipe = load_recipe(f"fbc-{name}")
    training = recipe.fbc.training
    assert recipe.backbone.endswith("chinese" if name.startswith("cns") else "uncased")
    assert (training.epochs, training.batch_size, training.backbone_rate, training.head_rate) == (10, 8, 1e-5, 1e-5)
    assert (recipe.digest.strategy, training.backbone, training.r_drop > 0) == ("entities", "full", True)
    assert not any([recipe.signals, recipe.fbc.network.overlap, training.ranking_loss, training.signal_offset])


def test_the_light_matchers_recipe_holds_its_settings():
    network, training = (light := load_recipe("lcqmc").light).network, light.training
    assert (network.max_tokens, network.width, network.dropout, network.layers) == (32, 384, 0.2, None)
    assert (training.epochs, training.batch_size, training.backbone_rate, training.head_rate) == (20, 128, 2e-5, 1e-3)
    assert not any([network.narrow, network.rarity, network.keywords])


def test_every_shipped_file_loads_and_no_two_variants_are_alike():
    assert all(load_recipe(path.stem) for path in (TRAINING / "recipes").glob("*.yaml"))
    for path in (TRAINING / "ablations").glob("*.yaml"):
        variants = load_variants(path.stem, [])
        assert len({each.model_dump_json() for each in variants.values()}) == len(variants) > 2


LAST_RUNS = {"news": "news-fbc", "citations": "citations-light"}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_shipped_checkpoint_has_its_recipes_settings_and_notes(preset):
    recipe, config = load_recipe(str(TRAINING / "checkpoints" / f"{preset}.yaml")), load_checkpoint(preset).config
    assert recipe.notes
    assert recipe.notes in (SHIPPED_CHECKPOINTS / preset / "README.md").read_text("utf-8")
    assert (recipe.start_from, recipe.teacher) == (None, None)
    assert (config.backbone.name, config.backbone.revision) == (recipe.backbone, recipe.revision)
    last = load_recipe(str(TRAINING / "checkpoints" / f"{LAST_RUNS.get(preset, preset)}.yaml"))
    for name in ("light", "fbc"):
        first, later, shipped = (getattr(source, name) for source in (recipe, last, config))
        stated = (first or later) and (first or later).network
        if later:
            stated = stated.model_copy(update=later.network.model_dump(exclude_unset=True))
        # The data decides whether a network has a head for stories.
        assert stated == (shipped and shipped.model_copy(update={"story_head": False}))


def test_a_recipe_extends_another_and_takes_changes(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: news\nbackbone: other/model")
    (tmp_path / "mine.yaml").write_text("extends: base.yaml\nlight: null")
    recipe = load_recipe(str(tmp_path / "mine.yaml"), [parse_change("fbc.training.head_rate=1e-2")])
    assert (recipe.light, recipe.fbc.training.head_rate, recipe.fbc.training.rank) == (None, 0.01, 16)
    assert (recipe.revision, recipe.notes) == (None, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backbone: x\nfbc: {training: {epocs: 2}}", "fbc.training.epocs: unknown key"),
        ("backbone: x\nfbc: {network: {bi_encoder: false, cls: false}}", "without bi_encoder"),
        ("backbone: x", "nothing would score"),
        ("signals: true", "either backbone or start_from"),
        ("extends: recipe.yaml", "extends itself"),
        ("- a", "must hold keys"),
    ],
)
def test_a_bad_recipe_says_why(tmp_path, text, message):
    (tmp_path / "recipe.yaml").write_text(text)
    with pytest.raises(FBCError, match=re.escape(message)):
        load_recipe(str(tmp_path / "recipe.yaml"))
