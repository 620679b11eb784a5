from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from safetensors.torch import load

from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.runner import NetworkSource, Runtime
from haystack_fbc.models.inputs import pad
from haystack_fbc.ranking import matcher as matching
from haystack_fbc.ranking.matcher import Matcher, PairInputs
from haystack_fbc.text.digest import DigestSettings, digest_of
from haystack_fbc_training.data.mined import Mined, batch_of, load_mined
from haystack_fbc_training.data.preparing import with_features
from haystack_fbc_training.fitting import loop
from haystack_fbc_training.fitting.examples import Example
from haystack_fbc_training.fitting.objectives import MatchingObjective, TowerObjective
from haystack_fbc_training.fitting.start import starting_point
from haystack_fbc_training.fitting.tuning import export_changes, make_trainable, trainable_state
from haystack_fbc_training.recipe import Recipe, Training

pytestmark = pytest.mark.slow

VARIANTS = {
    "paper": ("fbc", {}),
    "overlap": ("fbc", {"overlap": True}),
    "cnn": ("fbc", {"pooling": "cnn"}),
    "bilstm": ("fbc", {"pooling": "bilstm"}),
    "no-cross-encoder": ("fbc", {"cross_encoder": False}),
    "no-bi-encoder": ("fbc", {"bi_encoder": False}),
    "light-paper": ("light", {"width": 16}),
    "light-static": ("light", {"width": 16, "layers": 0, "narrow": True, "rarity": True, "keywords": True}),
}


def start(backbone, stage, settings):
    network = {"max_tokens": 48} | settings
    return starting_point(Recipe.model_validate({"backbone": backbone, stage: {"network": network}}))


def with_random_changes(checkpoint, stage, training):
    """Return a network with random weights wherever training would reach, and its checkpoint."""
    network = checkpoint.build(stage)
    make_trainable(network, training)
    for parameter in network.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter, std=0.2)
    changes = export_changes(trainable_state(network), checkpoint.changes.get(stage))
    return network.eval(), replace(checkpoint, changes={stage: changes})


@pytest.fixture(scope="module")
def records(mined_folder):
    torch.manual_seed(0)
    return load_mined(mined_folder).records


def collection_of(checkpoint, records):
    return batch_of(with_features(Mined(name="tiny", records=records, queries=[]), checkpoint).records)


def arbitrary_examples(checkpoint, records):
    """Each of four queries has a partner that only rote learning can tell from its negative."""
    collection, labels = collection_of(checkpoint, records), np.array([True, False])
    return [
        Example(
            query=collection.take([row]),
            collection=collection,
            candidates=np.array([row + 10, row + 20]),
            labels=labels,
            offsets=np.zeros(2),
        )
        for row in range(4)
    ]


def uneven_rows(checkpoint, stage, records):
    first, second, third = records[:3]
    title = replace(first.document, content="")
    digest = digest_of(title, DigestSettings.from_fingerprint(first.digest.settings))
    collection = collection_of(checkpoint, [replace(first, document=title, digest=digest, features=b""), second, third])
    inputs = PairInputs(checkpoint)
    return [inputs.rows(stage, collection.take(pair), [0], None)[0] for pair in ([0, 0], [1, 2], [0, 1])]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_score_does_not_change_with_padding_or_batch_mates(backbone, records, variant):
    stage, settings = VARIANTS[variant]
    _, checkpoint = with_random_changes(start(backbone, stage, settings), stage, Training())
    matcher, rows = Matcher(checkpoint, Runtime(backend="torch")), uneven_rows(checkpoint, stage, records)
    alone = [matcher.logits(stage, [row])[0] for row in rows]
    assert np.ptp(alone) > 1e-3
    assert matcher.logits(stage, rows) == pytest.approx(np.array(alone), abs=1e-4)


@pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is not installed")
@pytest.mark.parametrize("variant", ["bilstm", "no-cross-encoder", "light-paper"])
def test_the_variants_convert_exactly_to_openvino(backbone, records, variant, monkeypatch):
    # Rounding an untrained network to int8 would only hide a fault of the conversion.
    monkeypatch.setattr(matching, "NetworkSource", lambda **given: NetworkSource(**given | {"quantize": False}))
    stage, settings = VARIANTS[variant]
    _, checkpoint = with_random_changes(start(backbone, stage, settings), stage, Training(backbone="frozen"))
    rows = uneven_rows(checkpoint, stage, records)
    exact, fast = (Matcher(checkpoint, Runtime(backend=name)).logits(stage, rows) for name in ("torch", "openvino"))
    assert fast == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize(
    ("architecture", "variant", "tuning"),
    [
        ("bert", "paper", {"r_drop": 1}),
        ("distilbert", "overlap", {"r_drop": 1, "frozen_layers": 1}),
        ("bert", "bilstm", {}),
        ("bert", "no-cross-encoder", {}),
        ("bert", "light-paper", {}),
        ("bert", "light-paper", {"backbone": "frozen"}),
        ("bert", "light-static", {"backbone": "frozen"}),
        ("roberta", "overlap", {"backbone": "low_rank", "ranking_loss": 1}),
        ("distilbert", "cnn", {}),
        ("bert", "tower", {}),
    ],
)
def test_each_network_overfits_a_tiny_set(make_backbone, records, tmp_path, architecture, variant, tuning):
    stage, settings = VARIANTS.get(variant, ("fbc", {}))
    checkpoint = start(make_backbone(architecture), stage, settings)
    training = Training(
        epochs=40, batch_size=4, backbone_rate=5e-3, head_rate=5e-3, decay=1, choose_by="loss", **tuning
    )
    shared = {"checkpoint": checkpoint, "training": training}
    if variant == "tower":
        network = checkpoint.tower.build()
        objective = TowerObjective(**shared)
    else:
        network, objective = checkpoint.build(stage), MatchingObjective(stage=stage, symmetric=False, **shared)
    examples = arbitrary_examples(checkpoint, records)
    assert objective(network, examples).loss > 0.4
    trained = loop.Trainer(network, objective, training, 0, tmp_path).train(examples, examples)
    assert trained.dev["accuracy"] == 1
    assert trained.dev["loss"] < 0.1


class NoFloat64(torch.overrides.TorchFunctionMode):
    """Refuses to put float64 on a device, as Apple's GPUs do."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **options or {})
        if function is torch.Tensor.to or "device" in (options or {}):
            assert result.dtype != torch.float64
        return result


@pytest.mark.parametrize("variant", ["paper", "light-paper"])
def test_training_puts_no_float64_on_the_device(backbone, records, tmp_path, variant):
    stage, settings = VARIANTS[variant]
    checkpoint = start(backbone, stage, settings)
    training = Training(backbone="frozen", r_drop=1, ranking_loss=1, signal_offset=1)
    objective = MatchingObjective(stage=stage, symmetric=True, checkpoint=checkpoint, training=training)
    trainer = loop.Trainer(checkpoint.build(stage), objective, training, 0, tmp_path)
    examples = arbitrary_examples(checkpoint, records)
    with NoFloat64():
        assert trainer.train(examples, examples, seconds=60).steps == 1


@pytest.mark.parametrize("modes", [("low_rank",), ("low_rank", "low_rank"), ("low_rank", "full"), ("full", "low_rank")])
def test_exported_changes_rebuild_the_trained_network(backbone, records, modes):
    checkpoint = start(backbone, "fbc", {"overlap": True})
    for mode in modes:
        network, checkpoint = with_random_changes(checkpoint, "fbc", Training(backbone=mode, rank=2))
    rows = uneven_rows(checkpoint, "fbc", records)
    batch = {name: torch.from_numpy(array) for name, array in pad(rows).items()}
    assert torch.allclose(network(**batch), checkpoint.build("fbc")(**batch), atol=0.01)
    stored = [name for name in load(checkpoint.changes["fbc"]) if name.startswith("encoder.")]
    assert all(name.endswith((":down", ":up")) for name in stored) == ("full" not in modes)


@pytest.mark.parametrize("mode", ["low_rank", "full"])
def test_frozen_layers_run_once_for_two_passes_and_do_not_change(backbone, records, mode):
    checkpoint, training = start(backbone, "fbc", {"overlap": True}), Training(backbone=mode, frozen_layers=1, r_drop=1)
    network, changed = with_random_changes(checkpoint, "fbc", training)
    stored = [name for name in load(changed.changes["fbc"]) if name.startswith("encoder.")]
    assert stored
    assert all(".layer.1." in name for name in stored)
    runs = []
    for number, layer in enumerate(network.encoder.encoder.layer):
        layer.output.register_forward_hook(lambda _, __, output, number=number: runs.append((number, output)))
    objective = MatchingObjective(stage="fbc", checkpoint=checkpoint, training=training, symmetric=True)
    objective(network.train(), arbitrary_examples(checkpoint, records))
    assert [number for number, _ in runs] == [0, 1, 1]
    assert not torch.equal(runs[1][1], runs[2][1])


def test_freezing_every_layer_is_refused(backbone):
    with pytest.raises(InputError, match="leaves none of the network's 2"):
        make_trainable(start(backbone, "fbc", {}).build("fbc"), Training(frozen_layers=2))


@pytest.fixture
def run_loop(backbone, records, tmp_path):
    checkpoint = start(backbone, "fbc", {})
    examples = arbitrary_examples(checkpoint, records)

    def run(name, *, calls=1_000, seconds=None, dev=examples, **settings):
        training = Training(
            **{"epochs": 3, "batch_size": 2, "r_drop": 1, "head_rate": 0.01, "untitled": 0.3} | settings
        )
        real = MatchingObjective(stage="fbc", checkpoint=checkpoint, training=training, symmetric=True)
        budget = iter(range(calls))

        def objective(network, batch):
            if network.training and next(budget, None) is None:
                raise KeyboardInterrupt
            return real(network, batch)

        torch.manual_seed(0)
        return loop.Trainer(checkpoint.build("fbc"), objective, training, 1, tmp_path / name).train(
            examples, dev, seconds
        )

    run.examples = examples
    return run


def test_a_resumed_run_equals_an_unbroken_one(run_loop, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", -1)
    unbroken = run_loop("unbroken", calls=6, dev=[])
    with pytest.raises(KeyboardInterrupt):
        run_loop("broken", calls=3, dev=[])
    resumed = run_loop("broken", calls=3, dev=[])
    assert (resumed.steps, resumed.parameters.keys()) == (6, unbroken.parameters.keys())
    assert all(torch.equal(value, unbroken.parameters[name]) for name, value in resumed.parameters.items())


def test_the_best_epoch_on_dev_is_kept(run_loop):
    opposite = [replace(each, labels=~each.labels) for each in run_loop.examples]
    settings = {"epochs": 8, "choose_by": "loss", "warmup": 0, "decay": 1, "head_rate": 0.003}
    trained = run_loop("long", dev=opposite, **settings)
    assert trained.best_epoch < 8
    stopped = run_loop("short", dev=[], **settings | {"epochs": trained.best_epoch})
    assert torch.equal(trained.parameters["head.weight"], stopped.parameters["head.weight"])
    assert run_loop("last", dev=opposite, **settings | {"choose_by": None}).best_epoch == 8


def test_a_share_of_each_change_is_kept(run_loop, backbone):
    torch.manual_seed(0)
    checkpoint = start(backbone, "fbc", {})
    before = checkpoint.build("fbc").state_dict()
    whole, quarter = (
        replace(checkpoint, changes={"fbc": export_changes(trained.parameters)}).build("fbc").state_dict()
        for share in (1, 0.25)
        for trained in [run_loop(f"kept-{share}", backbone="low_rank", backbone_rate=0.01, kept_share=share)]
    )
    for name in ("head.weight", "encoder.encoder.layer.0.output.dense.weight"):
        change = whole[name] - before[name]
        assert change.abs().max() > 1e-3
        assert torch.allclose(quarter[name] - before[name], change / 4, atol=2e-5)


def test_a_time_budget_ends_the_run(run_loop, monkeypatch):
    clock = iter(range(10_000))
    monkeypatch.setattr(loop, "monotonic", lambda: next(clock))
    assert 1 < run_loop("timed", epochs=100, seconds=20).steps <= 20
