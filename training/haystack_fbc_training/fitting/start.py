"""The checkpoint that training starts from: a bare backbone, or an earlier checkpoint."""

from dataclasses import replace

from haystack_fbc.errors import InputError
from haystack_fbc.models.backbone import identify
from haystack_fbc.models.checkpoint import Checkpoint, load_checkpoint
from haystack_fbc.models.config import FORMAT, CheckpointConfig, Settings, TowerConfig
from haystack_fbc.models.idf import IdfTable
from haystack_fbc.models.tower import read_encoder
from haystack_fbc.ranking.finds import TO_CITE, WHOLE_PAPER
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc_training.fitting.stages import scorer_of
from haystack_fbc_training.fitting.tuning import lowest_layers, with_story_head
from haystack_fbc_training.recipe import Recipe


def starting_point(recipe: Recipe) -> Checkpoint:
    """Return the checkpoint to train. If the recipe starts from a backbone, its IDF table is still empty."""
    if recipe.start_from:
        return _continued(load_checkpoint(recipe.start_from), recipe)
    backbone = identify(str(recipe.backbone), recipe.revision)
    config = CheckpointConfig(
        digest=recipe.digest.model_copy(update={"entities": None}),
        tower=_new_tower(recipe) or TowerConfig(backbone=backbone, max_tokens=recipe.tower.max_tokens),
        backbone=backbone,
        relation=recipe.relation,
        symmetric=recipe.symmetric,
        reads_excerpts=recipe.signals,
        light=recipe.light.network if recipe.light else None,
        fbc=recipe.fbc.network if recipe.fbc else None,
    )
    return Checkpoint(config.model_copy(update=_stated_at_query_time(recipe)), IdfTable(0, {}))


def ready_for_stories(start: Checkpoint, recipe: Recipe) -> Checkpoint:
    """Give a story head to each matching network that the recipe trains."""
    config, changes = start.config, dict(start.changes)
    for name in start.networks:
        if name in recipe.trainings and not (network := getattr(config, name)).story_head:
            config = config.model_copy(update={name: network.model_copy(update={"story_head": True})})
            if name in changes:
                changes[name] = with_story_head(changes[name])
    return replace(start, config=config, changes=changes)


def digest_settings(recipe: Recipe, start: Checkpoint) -> DigestSettings:
    return start.config.digest.model_copy(update={"entities": recipe.digest.entities})


def _new_tower(recipe: Recipe) -> TowerConfig | None:
    if not (stated := recipe.tower).encoder:
        return None
    sizes = stated.model_dump(include={"max_tokens"}, exclude_unset=True)
    return read_encoder(stated.encoder, stated.revision).model_copy(update=sizes)


def _stated_at_query_time(recipe: Recipe) -> dict[str, object]:
    return recipe.model_dump(include={"embeds_up_to", "free_uses"}, exclude_none=True)


def _continued(base: Checkpoint, recipe: Recipe) -> Checkpoint:
    config = base.config
    stated = {name: getattr(recipe.digest, name) for name in recipe.digest.model_fields_set - {"entities"}}
    changed: dict[str, object] = {"digest": config.digest.model_copy(update=stated)}
    changed["format"] = FORMAT
    if "max_tokens" in recipe.tower.model_fields_set:
        changed["tower"] = config.tower.model_copy(update={"max_tokens": recipe.tower.max_tokens})
    if "relation" in recipe.model_fields_set and recipe.relation != config.relation:
        raise InputError(f"{recipe.start_from} scores the relation {config.relation}. Start from one that suits yours.")
    changed |= _stated_at_query_time(recipe)
    if "symmetric" in recipe.model_fields_set:
        changed["symmetric"] = recipe.symmetric
    if recipe.whole_papers:
        if config.relation != TO_CITE.relation:
            raise InputError(f"whole_papers needs a checkpoint for papers, and {recipe.start_from} is none.")
        changed["scorers"] = {WHOLE_PAPER.scorer_name: scorer_of(config, TO_CITE)} | config.scorers
    changes = dict(base.changes)
    if tower := _new_tower(recipe):
        # The weights were fitted for the other tower's cosines.
        changed |= {"tower": tower, "earlier_towers": (), "scorers": {}, "stages": {}, "same_story": None}
        changes.pop("tower", None)
        changes.pop("projection", None)
    for name in ("light", "fbc"):
        part, earlier = getattr(recipe, name), getattr(config, name)
        if part and (not earlier or _replaces(earlier, part.network)):
            changed[name] = part.network
            changes.pop(name, None)
        elif part:
            changed[name] = _resized(earlier, part.network, name, recipe)
            if name == "fbc" and part.network.layers:
                changes[name] = lowest_layers(changes[name], part.network.layers)
    return replace(base, config=config.model_copy(update=changed), changes=changes)


def _replaces(earlier: Settings, wanted: Settings) -> bool:
    """A light matcher on the token states shares no weights with one on the backbone's words."""
    return getattr(wanted, "token_states", False) and not getattr(earlier, "token_states", False)


def _resized(earlier: Settings, wanted: Settings, name: str, recipe: Recipe) -> Settings:
    """Return the earlier network's settings with the recipe's sizes.

    Trained weights still fit if ``max_tokens`` or FBC's ``layers`` change. Any other change is an error.
    """
    stated = wanted.model_dump(exclude_unset=True)
    free = {"max_tokens", "layers"} if name == "fbc" else {"max_tokens"}
    if others := [key for key in stated if key not in free and stated[key] != getattr(earlier, key)]:
        raise InputError(f"{name}.network cannot differ from that of {recipe.start_from} in {others[0]}. Leave it out.")
    return earlier.model_copy(update=stated)
