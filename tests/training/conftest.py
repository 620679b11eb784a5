import pytest
import torch
import yaml

from haystack_fbc_training import cli
from haystack_fbc_training.recipe import load_recipe

SIZES = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


@pytest.fixture(scope="session")
def make_backbone(tmp_path_factory, articles):
    """Make a tiny, untrained encoder of some architecture, by default with the examples' words as its vocabulary."""
    from tokenizers import BertWordPieceTokenizer, processors
    from transformers import AutoConfig, AutoModel

    usual = {word for each in articles.values() for word in each.content.lower().split() if word.isalpha()}

    def make(architecture, words=usual):
        vocabulary = {word: at for at, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(words)])}
        tokenizer = BertWordPieceTokenizer(vocabulary)
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
        folder = tmp_path_factory.mktemp(architecture)
        tokenizer.save(str(folder / "tokenizer.json"))
        torch.manual_seed(0)
        config = AutoConfig.for_model(architecture, vocab_size=len(vocabulary), initializer_range=0.2, **SIZES)
        AutoModel.from_config(config).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def backbone(make_backbone):
    return make_backbone("bert")


@pytest.fixture(scope="session")
def tiny_recipe(tmp_path_factory, backbone):
    """The news recipe on the tiny backbone."""
    path = tmp_path_factory.mktemp("recipe") / "tiny.yaml"
    path.write_text(yaml.safe_dump({"extends": "news", "backbone": backbone, "held_out": 0.5}))
    return str(path)


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Tiny networks have no place in the user's cache."""
    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def mine(tiny_recipe):
    """Mine files with the tiny tower, on torch."""
    from haystack_fbc.models.backends.runner import Runtime
    from haystack_fbc_training.data import labels, mining, preparing
    from haystack_fbc_training.fitting.start import starting_point

    recipe = load_recipe(tiny_recipe)
    start = starting_point(recipe)

    def run(file, label_file=None, **named):
        documents = preparing.read_collection([file])
        if not (found := labels.find_labels(documents, label_file, named, None)):
            documents, found = labels.halve(documents)
        return mining.mine(documents, found, recipe.digest, start, Runtime(backend="torch"), file.stem)

    return run


@pytest.fixture(scope="session")
def mined_folder(tmp_path_factory, mine, examples_file):
    folder = tmp_path_factory.mktemp("mined")
    mine(examples_file).save(folder)
    return folder


@pytest.fixture
def train(command, tmp_path, monkeypatch):
    """Run haystack-fbc-train in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: command(*arguments, main=cli.main)
