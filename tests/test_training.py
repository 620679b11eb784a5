import json
import math

import numpy as np
import pytest
import torch
import yaml
from safetensors.torch import load

from haystack_fbc import FBCError
from haystack_fbc.models.backbone import identify, load_encoder
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.config import FBCConfig
from haystack_fbc.models.fbc_network import FBCNetwork
from haystack_fbc.models.signals import SIGNALS
from haystack_fbc.models.weights import apply_changes
from haystack_fbc_training import cli, loop
from haystack_fbc_training.evaluation import ndcg_at_10
from haystack_fbc_training.examples import Example
from haystack_fbc_training.losses import pair_loss, ranking_loss
from haystack_fbc_training.mined import load_mined
from haystack_fbc_training.recipe import Training, load_recipe
from haystack_fbc_training.tuning import export_changes, make_trainable, trainable_state
from haystack_fbc_training.weighing import fit_weights

DEV_STORIES = {"cup", "hack", "recall"}


@pytest.fixture(scope="module")
def backbone(tmp_path_factory, articles):
    """A tiny, untrained BERT with a vocabulary of the examples' own."""
    from tokenizers import BertWordPieceTokenizer, processors
    from transformers import BertConfig, BertModel

    folder = tmp_path_factory.mktemp("backbone")
    tokenizer = BertWordPieceTokenizer()
    tokenizer.train_from_iterator([each.content for each in articles.values()], vocab_size=500, show_progress=False)
    tokenizer.post_processor = processors.BertProcessing(*((t, tokenizer.token_to_id(t)) for t in ("[SEP]", "[CLS]")))
    tokenizer.save(str(folder / "tokenizer.json"))
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    BertModel(BertConfig(vocab_size=tokenizer.get_vocab_size(), **sizes)).save_pretrained(folder)
    return folder


def test_mine_fit_evaluate_and_use(command, backbone, articles, examples_file, tmp_path, monkeypatch):
    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    stories = {id_: each.meta["story"] for id_, each in articles.items()}
    with (tmp_path / "labels.jsonl").open("w") as file:
        for id_, story in stories.items():
            related = [other for other in stories if stories[other] == story and other != id_]
            split = "dev" if story in DEV_STORIES else "train"
            print(json.dumps({"id": id_, "related": related, "split": split}), file=file)
    recipe = load_recipe("news").model_dump() | {"backbone": str(backbone), "revision": None, "held_out": 0.5}
    (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(recipe))

    def train(*arguments):
        return command(*arguments, main=cli.main)

    assert train("mine", examples_file, "--labels", "labels.jsonl", "--recipe", "tiny.yaml", "--output", "data")[0] == 0
    mined = load_mined(tmp_path / "data")
    seen = {mined.records[at].id for query in mined.queries if query.split == "train" for at in query.candidates}
    assert {stories[id_] for id_ in seen} == set(stories.values()) - DEV_STORIES

    fit = ("fit", "tiny.yaml", "--data", "data", "--background", examples_file, "--output", "model")
    assert train(*fit)[0] == 0
    assert list(load_checkpoint("model").config.stages) == ["signals", "light", "fbc"]
    assert "already exists" in train(*fit)[2]

    figures = json.loads(train("evaluate", "model", "--data", "data")[1])
    assert list(figures["without dates"]) == ["first stage", "signals", "light", "fbc"]
    assert figures["with dates"]["fbc"]["ndcg@10"] > 80

    assert command("index", examples_file, "--index", "archive", "--model", "model", "--entities", "rules")[0] == 0
    answer = json.loads(command("related", "--index", "archive", "--id", "cup-final", "--json")[1])
    assert answer["related"][0]["id"] == "cup-parade"


def test_exported_changes_rebuild_the_trained_network(backbone):
    def build():
        return FBCNetwork(load_encoder(identify(str(backbone)), 32), FBCConfig(overlap=True)).eval()

    trained, rebuilt = build(), build()
    make_trainable(trained, Training(backbone="low_rank", rank=2))
    for parameter in trained.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter, std=0.3)
    changes = load(export_changes(trainable_state(trained)))
    apply_changes(rebuilt, changes)
    batch = torch.randint(1, 8, (4, 3, 12))
    batch[2] %= 2
    assert torch.allclose(trained.eval()(*batch), rebuilt(*batch), atol=0.01)
    assert all(name.endswith((":down", ":up")) for name in changes if name.startswith("encoder."))


def test_a_resumed_run_equals_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SECONDS_BETWEEN_SAVES", -1)
    examples = [
        Example(query=None, candidates=[None] * 3, labels=np.arange(3) == 0, offsets=np.arange(3.0) * at)
        for at in range(6)
    ]

    def run(name, calls):
        budget = iter(range(calls))

        def objective(network, batch, random):
            next(budget)
            return (network(torch.tensor(np.array([each.offsets for each in batch])).float()) - 1).square().mean()

        torch.manual_seed(0)
        network = torch.nn.Sequential(torch.nn.Dropout(0.3))
        network.add_module("encoder", torch.nn.Linear(2, 1))
        training = Training(epochs=3, batch_size=2, backbone_rate=0.1)
        return loop.train(network, objective, examples, [], training=training, seed=1, state_file=tmp_path / name)

    unbroken = run("unbroken", 9)
    with pytest.raises(StopIteration):
        run("broken", 4)
    resumed = run("broken", 5)
    assert resumed.keys() == unbroken.keys() == {"encoder.weight", "encoder.bias"}
    assert all(torch.equal(resumed[name], unbroken[name]) for name in unbroken)


def test_losses_schedule_and_ndcg_worked_by_hand():
    logits = torch.tensor([[math.log(3), 0.0, 50.0]])
    labels, mask = torch.tensor([[True, False, False]]), torch.tensor([[True, True, False]])
    assert ranking_loss(logits, labels, mask).item() == pytest.approx(-math.log(3 / 4))
    assert pair_loss(logits, labels, mask).item() == pytest.approx(-(math.log(3 / 4) + math.log(1 / 2)) / 2)
    schedule = Training(warmup=0.2, decay=0.04)
    assert [loop.rate_factor(at, schedule) for at in (0.1, 0.2, 0.6, 1)] == pytest.approx([0.5, 1, 0.2, 0.04])
    assert ndcg_at_10(np.array([False, False, True]), 2) == pytest.approx(0.5 / (1 + 1 / math.log2(3)))


def test_fitted_weights_recover_the_rule_that_made_the_labels():
    random = np.random.default_rng(0)
    lists = []
    for words, title in random.normal(size=(600, 2, 10)):
        values = {name: np.full(10, np.nan) for name in SIGNALS} | {"words": words, "title": title}
        lists.append((values, random.random(10) < 1 / (1 + np.exp(3 - 2 * words))))
    (name, linear), *others = fit_weights(lists, SIGNALS, dict.fromkeys(SIGNALS, 0.0)).items()
    assert (name, others) == ("text", [])
    assert linear.weights == pytest.approx({"words": 2, "title": 0}, abs=0.25)
    assert linear.bias == pytest.approx(-3, abs=0.3)


def test_a_misspelt_recipe_key_is_named(tmp_path):
    (tmp_path / "recipe.yaml").write_text("backbone: x\nfbc: {training: {epocs: 2}}")
    with pytest.raises(FBCError, match=r"fbc\.training\.epocs: unknown key"):
        load_recipe(str(tmp_path / "recipe.yaml"))


def test_the_shipped_checkpoint_has_its_recipes_settings():
    recipe, config = load_recipe("news"), load_checkpoint("news").config
    assert (config.backbone.name, config.backbone.revision) == (recipe.backbone, recipe.revision)
    assert (config.light, config.fbc) == (recipe.light.network, recipe.fbc.network)
