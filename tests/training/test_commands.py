import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
import yaml
from safetensors.torch import load, save
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from haystack_fbc import FBCRanker, LightRanker
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc_training.data.mined import load_mined
from haystack_fbc_training.evaluation.verdict import Verdict
from tests.helpers import write_rows

pytestmark = pytest.mark.slow

TORCH = ("--backend", "torch")


@pytest.fixture
def pairs(tmp_path, articles):
    """A folder of pairs, a quarter of them related."""
    folder, shown = tmp_path / "pairs", list(articles.values())
    folder.mkdir()
    for start, name in enumerate(("train", "dev", "test")):
        rows = [
            {"text_a": f"<b>{shown[at].content}", "text_b": shown[at + step].content, "label": step == 0}
            for at in range(8 * start, 8 * start + 4)
            for step in range(4)
        ]
        (folder / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.fixture
def paper_recipe(tmp_path, backbone):
    fbc = {"network": {"max_tokens": 32}, "training": {"epochs": 2, "batch_size": 5, "head_rate": 0.01}}
    recipe = {"extends": "fbc", "backbone": backbone, "digest": {"entities": "rules"}, "fbc": fbc}
    (tmp_path / "paper.yaml").write_text(yaml.safe_dump(recipe))
    return tmp_path / "paper.yaml"


def test_mine_fit_evaluate_and_use(train, command, tiny_recipe, examples_file, articles):
    assert train("mine", examples_file, "--recipe", tiny_recipe, "--output", "data")[0] == 0
    assert train("fit", tiny_recipe, "--data", "data", "--output", "model")[0] == 0
    assert list(load_checkpoint("model").config.scorers["same-event"].in_list) == ["signals", "light", "fbc"]
    assert not Path("model.work").exists()
    assert "| data " in Path("model/README.md").read_text()
    (board,) = Path("model/curves").glob("fbc-*/events*")
    assert {"train/loss", "dev/accuracy"} <= set(EventAccumulator(str(board)).Reload().Tags()["scalars"])

    code, output, _ = train("evaluate", "model", "--data", "data", "--output", "report")
    dated, undated = json.loads(Path("report/report.json").read_text())["results"]
    assert (code, dated["case"], undated["case"]) == (0, "with dates", "without dates")
    assert list(dated["ranking"]) == ["TF-IDF", "first stage", "signals", "light", "fbc"]
    assert 80 < (ndcg := dated["ranking"]["fbc"]["ndcg@10"])["value"] <= ndcg["high"]
    assert f"{ndcg['value']:.1f}" in output
    assert Path("report/report.html").read_text().count("data:image/png") == 4

    assert command("index", examples_file, "--index", "archive", "--model", "model", "--entities", "rules")[0] == 0
    answer = json.loads(command("related", "--index", "archive", "--id", "cup-final", "--json")[1])
    assert answer["related"][0]["id"] == "cup-parade"
    for ranker in (LightRanker("model"), FBCRanker("model")):
        assert ranker.run(articles["cup-final"], list(articles.values()))["documents"][0].id == "cup-parade"


def test_going_on_from_a_checkpoint_changes_only_what_the_recipe_names(train, tiny_recipe, mined_folder):
    def fit(recipe, name, *settings):
        changes = [part for setting in settings for part in ("--set", setting)]
        assert train("fit", recipe, "--data", mined_folder, "--output", name, *changes, *TORCH)[0] == 0
        return load_checkpoint(name)

    base = fit(tiny_recipe, "base")
    weighed = fit("weights", "weighed", "start_from=base")
    assert (weighed.changes, weighed.tower.identity) == (base.changes, base.tower.identity)
    assert weighed.config.scorers != base.config.scorers
    tuned = fit("tune-all", "tuned", "start_from=base", "held_out=0.5")
    assert all(tuned.changes[name] != base.changes[name] for name in base.changes)
    assert tuned.tower.identity != base.tower.identity
    assert train("evaluate", "tuned", "--data", mined_folder, *TORCH)[0] == 0


def test_a_checkpoint_is_replaced_only_when_asked_and_a_seed_repeats_it(train, paper_recipe, pairs, monkeypatch):
    # A few steps on a random backbone teach nothing.
    monkeypatch.setattr(Verdict, "is_useless", False)
    fit = ("fit", paper_recipe, "--data", pairs, *TORCH, "--output")
    assert all(f"Wrote {name}." in train(*fit, name)[2] for name in ("first", "second"))
    weights = Path("first/fbc.safetensors").read_bytes()
    assert Path("second/fbc.safetensors").read_bytes() == weights
    assert "--overwrite" in train(*fit, "first", "--set", "seed=1")[2]
    assert Path("first/fbc.safetensors").read_bytes() == weights
    assert "Wrote first." in train(*fit, "first", "--set", "seed=1", "--overwrite")[2]
    assert Path("first/fbc.safetensors").read_bytes() != weights
    assert "holds something else" in train(*fit, pairs, "--overwrite")[2]


def test_two_processes_train_as_one_does(train, paper_recipe, pairs, monkeypatch):
    still = ["fbc.training.encoder_dropout=false", "fbc.network.dropout=0", "fbc.training.backbone=frozen"]
    fit = ["fit", paper_recipe, "--data", pairs, *TORCH, *(f"--set={each}" for each in still), "--output"]
    assert "Wrote one." in train(*fit, "one")[2]
    # Each process would need a GPU of its own.
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    two = subprocess.run(
        [*launch, "--nproc-per-node=2", "-m", "haystack_fbc_training", *fit, "two"], capture_output=True
    )
    assert two.stderr.decode().count("Wrote two") == 1, two.stderr.decode()
    alone, shared = (load(load_checkpoint(name).changes["fbc"])["head.weight"] for name in ("one", "two"))
    assert torch.allclose(alone, shared, atol=1e-3)


def test_a_model_that_gives_every_pair_one_score_gets_chance_and_a_warning(train, paper_recipe, pairs, mined_folder):
    train("fit", paper_recipe, "--data", pairs, "--output", "model", *TORCH)
    model = load_checkpoint("model")
    zeroed = {name: value * (not name.startswith("head.")) for name, value in load(model.changes["fbc"]).items()}
    replace(model, changes={"fbc": save(zeroed)}).save(Path("flat"))
    data = ("--data", mined_folder, "--data", pairs)
    _, output, messages = train("evaluate", "flat", *data, "--json", "--output", "report", *TORCH)
    collection, paired = json.loads(output)["results"]
    assert "same score" in messages
    assert paired["best_threshold"]["f1"] == 40
    assert paired["pairs"]["fbc"]["acc_pos"]["value"] + paired["pairs"]["fbc"]["acc_neg"]["value"] == 100
    assert collection["ranking"]["fbc"]["map"]["value"] < collection["ranking"]["first stage"]["map"]["value"] - 20


def test_a_model_that_has_learnt_nothing_is_called_no_use_and_replaces_none(train, paper_recipe, pairs):
    rows = [{"text_a": "Rain fell.", "text_b": "Shares rose.", "label": at % 3 == 0} for at in range(12)]
    write_rows(pairs / "dev.jsonl", *rows)
    fit = ("fit", paper_recipe, "--data", pairs, "--output", "model", "--set=fbc.training.max_steps=2", *TORCH)
    code, _, messages = train(*fit)
    assert code == 1
    assert "model is no use" in messages
    assert "--model" not in messages
    weights = Path("model/fbc.safetensors").read_bytes()
    code, _, messages = train(*fit, "--set=seed=1", "--overwrite")
    assert code == 1
    assert "is still there" in messages
    assert Path("model/fbc.safetensors").read_bytes() == weights


def test_few_queries_are_cross_validated_and_evaluate_compares_two_models(train, tiny_recipe, mined_folder):
    messages = train("fit", tiny_recipe, "--data", mined_folder, "--output", "base", "--set=fbc=null", *TORCH)[2]
    assert re.search(r"On \d+ dev queries, nDCG@10 is .* with base and .* with TF-IDF", messages)
    messages = train("fit", "weights", "--set=start_from=base", "--data", mined_folder, "--output", "next", *TORCH)[2]
    count = sum(query.split != "test" for query in load_mined(mined_folder).queries)
    assert re.search(rf"On {count} cross-validated queries, nDCG@10 is .* with next and .* with base", messages)
    arguments = ("evaluate", "base", "--against", "base", "--data", mined_folder, *TORCH)
    against = json.loads(train(*arguments, "--json")[1])["against"]
    assert against["difference"] == {"value": 0, "low": 0, "high": 0}
    assert "keep base" in against["verdict"]
    assert against["verdict"] in train(*arguments, "--output", "report")[1]
    assert "keep base" in Path("report/report.html").read_text()


def test_a_time_limit_cuts_every_step_short(train, paper_recipe, pairs, monkeypatch):
    # A second passes at each look at the clock, so the time is up however quick the machine is.
    monkeypatch.setattr("haystack_fbc_training.console.time", SimpleNamespace(monotonic=count().__next__))
    dev = (pairs / "dev.jsonl").read_text()
    (pairs / "dev.jsonl").write_text(dev * 3)
    fit = ("fit", paper_recipe, "--data", pairs, "--output", "model", "--set=fbc.training.epochs=10000")
    assert "On 8 dev pairs" in train(*fit, "--minutes", 0.001)[2]
    assert re.search(r"\| fbc +\| 1 ", Path("model/README.md").read_text())
    assert not Path("model.work").exists()


def test_the_report_shows_mistakes_as_text(train, paper_recipe, pairs):
    train("fit", paper_recipe, "--data", pairs, "--output", "model", *TORCH)
    rows = [{"text_a": "&lt;script&gt;x()", "text_b": "Rain fell.", "label": label} for label in (0, 1)]
    Path("test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert train("evaluate", "model", "--data", "test.jsonl", "--output", "report", *TORCH)[0] == 0
    page = Path("report/report.html").read_text()
    assert "&lt;script&gt;x()" in page
    assert "<script" not in page


def test_bad_data_is_refused_before_training(train, paper_recipe, pairs):
    fit = ("fit", paper_recipe, "--data", pairs, "--output", "model")
    (pairs / "train.jsonl").write_text((pairs / "train.jsonl").read_text().replace("false", "true"))
    assert "only related pairs" in train(*fit)[2]
    (pairs / "test.jsonl").write_text('\n{"text_a": "a", "text_b": "b", "label": "maybe"}')
    assert "test.jsonl, line 2" in train(*fit)[2]
    assert not list(Path().glob("model*/*"))


def test_ablate_compares_each_variant_with_the_first_and_goes_on_where_it_stopped(train, paper_recipe, mined_folder):
    variants = {"paper": {}, "twin": {"notes": "The same."}, "no-kse": {"digest": {"strategy": "truncate"}}}
    Path("list.yaml").write_text(yaml.safe_dump({"recipe": paper_recipe.name, "variants": variants}, sort_keys=False))
    arguments = ("ablate", "list.yaml", "--data", mined_folder, "--output", "out", "--set", "fbc.training.max_steps=3")
    code, output, messages = train(*arguments)
    rows = {cells[0]: cells for line in output.splitlines() if (cells := [c.strip() for c in line.split("|")[1:-1]])}
    assert (code, messages.count("Variant")) == (0, 3)
    assert rows["twin"][1:] == [*rows["paper"][1:4], "+0.0 (+0.0 to +0.0)", "yes"]
    assert rows["no-kse"][1] == "3"
    assert train(*arguments)[1:] == (output, "")


def test_a_set_for_the_networks_teaches_no_weight(train, tiny_recipe, mined_folder):
    def scorer(name, recipe, *arguments):
        assert train("fit", recipe, "--data", mined_folder, "--output", name, *arguments, *TORCH)[0] == 0
        return load_checkpoint(name).config.scorers["same-event"]

    assert list(scorer("base", tiny_recipe, "--set=fbc=null").in_list) == ["signals", "light"]
    file = shutil.copytree(mined_folder, Path("more")) / "mined.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"name": "more"}))
    with_more = scorer("with-more", "weights", "--set=start_from=base", "--data=more", "--set=roles={more: networks}")
    assert with_more == scorer("without", "weights", "--set=start_from=base")
