"""Any sentence encoder as the tower. Sentence Transformers saves each one, and judges its vectors."""

import json
import shutil

import numpy as np
import pytest
import torch
from haystack import Document
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from transformers import AutoTokenizer, BertConfig, BertModel

from haystack_fbc import FaissStore, LightEmbedder, QueryPreparer
from haystack_fbc.errors import ModelError
from haystack_fbc.models.backends import openvino_backend
from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import load_tower
from haystack_fbc.models.inputs import Segments

TEXTS = ["The ferry caught fire off the island on Tuesday morning.", "A council approved the budget."]
PROMPTS = {"query": "query: ", "document": "passage: "}
POOLINGS = ("mean", "cls", "max", "lasttoken", "mean_sqrt_len_tokens")
WITHOUT_PROMPT = {"prompts": PROMPTS, "include_prompt": False}


def dense(width=24, **settings):
    return lambda: modules.Dense(32, width, **settings)


def change_json(file, **settings):
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


def saved(folder, pooling="mean", *, layers=(), text=None, include_prompt=True, **settings):
    torch.manual_seed(0)
    config = BertConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
    config.initializer_range = 0.3
    BertModel(config).save_pretrained(folder / "bare")
    AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").save_pretrained(folder / "bare")
    parts = [
        modules.Transformer(str(folder / "bare"), max_seq_length=64, **text or {}),
        modules.Pooling(32, pooling_mode=pooling, include_prompt=include_prompt),
        *(make() for make in layers),
    ]
    SentenceTransformer(modules=parts, **settings).save(str(folder / "encoder"), create_model_card=False)
    return str(folder / "encoder")


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("encoder"), "cls", prompts=PROMPTS)


def embedded(model, **options):
    documents = [Document(content=text) for text in TEXTS]
    return np.array([each.embedding for each in LightEmbedder(model, **options).run(documents)["documents"]])


def judged(model, how="encode_document", texts=TEXTS):
    return getattr(SentenceTransformer(model, model_kwargs={"dtype": "float32"}), how)(texts, normalize_embeddings=True)


@pytest.mark.parametrize(
    "kind",
    [
        *(pytest.param({"pooling": name}, id=name) for name in POOLINGS),
        *(pytest.param({"pooling": name, **WITHOUT_PROMPT}, id=f"{name} without the prompt") for name in POOLINGS),
        pytest.param({"prompts": PROMPTS}, id="prompts"),
        pytest.param({"layers": [dense()]}, id="dense"),
        pytest.param({"layers": [dense(bias=False, activation_function=None)]}, id="linear"),
        pytest.param({"layers": [dense(32, use_residual=True), dense(use_residual=True)]}, id="residuals"),
        pytest.param({"layers": [modules.Normalize, dense(use_residual=True)]}, id="normalize, dense"),
        pytest.param({"layers": [dense(32), modules.Normalize, dense()]}, id="dense, normalize, dense"),
        pytest.param({"layers": [dense()], "pooling": "mean_sqrt_len_tokens"}, id="root of the length, dense"),
        pytest.param({"layers": [dense(), modules.Normalize], "truncate_dim": 8}, id="truncate_dim"),
        pytest.param({"text": {"query_length": 9, "document_length": 9}}, id="document_length"),
    ],
)
def test_an_encoder_gives_its_own_vectors(tmp_path, kind):
    model = saved(tmp_path, **kind)
    assert embedded(model, backend="torch") == pytest.approx(judged(model), abs=1e-5)


@pytest.mark.slow
def test_an_encoder_with_every_setting_gives_its_own_vectors_on_the_default_backend(tmp_path, monkeypatch):
    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path / "cache"))
    layers = [modules.Normalize, dense(use_residual=True)]
    model = saved(tmp_path, "cls", layers=layers, truncate_dim=16, **WITHOUT_PROMPT)
    assert (embedded(model) * judged(model)).sum(1).min() > 0.98


def test_an_old_name_for_the_transformers_settings_is_read(encoder, tmp_path):
    model = shutil.copytree(encoder, tmp_path / "copy")
    (model / "sentence_bert_config.json").unlink()
    (model / "sentence_roberta_config.json").write_text(json.dumps({"max_seq_length": 9}))
    assert embedded(model, backend="torch") == pytest.approx(judged(str(model)), abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ({"pooling": "weightedmean"}, "the pooling weightedmean"),
        ({"layers": [dense(activation_function=torch.nn.GELU())]}, "the activation .*GELU"),
        ({"layers": [dense(module_input_name="token_embeddings")]}, "module_input_name=token_embeddings"),
        ({"layers": [lambda: modules.LayerNorm(32)]}, "a module of the kind .*LayerNorm"),
        ({"layers": [lambda: modules.Pooling(32, "max")]}, "the order Transformer, Pooling, Pooling"),
        ({"text": {"query_length": 9}}, "query_length"),
        ({"text": {"processing_kwargs": {"text": {"add_special_tokens": False}}}}, "processing_kwargs"),
        ({"text": {"processor_kwargs": {"truncation_side": "left"}}}, "cuts off the start"),
    ],
)
def test_a_setting_that_cannot_be_followed_is_named(tmp_path, kind, cause):
    with pytest.raises(ModelError, match=cause):
        embedded(saved(tmp_path, **kind))


@pytest.mark.loads_networks
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"auto_map": {"AutoModel": "acme/code--modeling.AlibiModel"}}, "needs remote code"),
        ({"auto_map": {"AutoModel": "modeling.BertModel"}, "num_hidden_layers": 2}, "such as encoder.layer.1."),
        ({"intermediate_size": 64}, "such as encoder.layer.0.intermediate"),
        ({"model_type": "acme"}, "has the model_type acme"),
        ({"is_encoder_decoder": True}, "has a decoder too"),
        ({"model_type": "vit"}, "cannot run it"),
    ],
)
def test_a_model_that_transformers_cannot_load_whole_is_refused(
    encoder, command, examples_file, tmp_path, monkeypatch, change, cause
):
    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path / "cache"))
    model = shutil.copytree(encoder, tmp_path / "copy")
    change_json(model / "config.json", **change)
    code, _, told = command("index", examples_file, "--index", tmp_path / "index", "--encoder", model)
    assert code == 1
    assert cause in " ".join(told.split())
    assert "Traceback" not in told


@pytest.mark.loads_networks
def test_a_refused_encoder_does_not_stay_in_the_index(encoder, command, examples_file, tmp_path, monkeypatch):
    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path / "cache"))
    model = shutil.copytree(encoder, tmp_path / "copy")
    change_json(model / "config.json", model_type="acme")
    index = ("index", examples_file, "--index", tmp_path / "index", "--encoder")
    assert command(*index, model)[0] == 1
    code, _, told = command(*index, saved(tmp_path, "max"))
    assert code == 0, told


@pytest.mark.slow
@pytest.mark.parametrize("model", ["ibm-granite/granite-embedding-small-english-r2", "intfloat/e5-small-v2"])
def test_an_encoder_from_the_hub_gives_its_own_vectors(model):
    assert embedded(model, backend="torch") == pytest.approx(judged(model), abs=1e-4)
    assert (embedded(model) * judged(model)).sum(1).min() > 0.98


def test_a_query_gets_the_prompt_for_queries_even_if_it_is_stored(encoder, tmp_path):
    store = FaissStore(tmp_path / "index")
    embedder = LightEmbedder(encoder, document_store=store, backend="torch")
    store.write_documents(embedder.run([Document(id="ferry", content=TEXTS[0])])["documents"])
    preparer, (wanted,) = QueryPreparer(store, backend="torch"), judged(encoder, "encode_query", TEXTS[:1])
    for asked in ({"query": TEXTS[0]}, {"query_id": "ferry"}):
        query = preparer.run(**asked)["query"]
        assert query.embedding == pytest.approx(wanted, abs=1e-5)
    assert embedder.run([query])["documents"][0].embedding == pytest.approx(judged(encoder)[0], abs=1e-5)


@pytest.mark.loads_networks
@pytest.mark.parametrize(("spoilt", "runs_in"), [({True}, "OpenVinoBackend"), ({True, False}, "TorchBackend")])
def test_a_conversion_that_differs_from_torch_is_not_used(encoder, tmp_path, monkeypatch, spoilt, runs_in):
    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path))
    convert, tried = openvino_backend._convert, []

    def converted(source):
        def build():
            network = source.build()
            network.pooling = "max" if source.quantize in spoilt else network.pooling
            return network

        tried.append(source.quantize)
        return convert(type(source)(**vars(source) | {"build": build, "quantize": False}))

    monkeypatch.setattr(openvino_backend, "_convert", converted)
    for _ in range(2):
        embedder = Embedder(load_tower(encoder), Runtime(device="cpu"))
        assert embedder.embed([Segments("", "", text) for text in TEXTS]) == pytest.approx(judged(encoder), abs=1e-4)
        assert type(embedder._runner.load()).__name__ == runs_in
    assert tried == [True, False]


def test_an_index_keeps_its_encoder_until_it_is_told_otherwise(encoder, command, examples_file, tmp_path):
    def width(name="index"):
        return {len(each.embedding) for each in FaissStore(tmp_path / name).filter_documents()}

    index = ("--index", tmp_path / "index")
    assert command("index", examples_file, *index, "--encoder", encoder, "--entities", "rules")[0] == 0
    (new := tmp_path / "new.jsonl").write_text(json.dumps({"id": "new", "content": TEXTS[0]}))
    assert command("index", new, *index)[0] == command("index", *index, "--rebuild")[0] == 0
    assert width() == {32}

    code, printed, told = command("related", *index, "--id", "ferry-fire", "--json")
    best = json.loads(printed)["related"][0]
    assert (code, "Warning" in told, "meaning" in best["evidence"]["signals"]) == (0, False, True)

    assert command("export", *index, "--backup", "--output", tmp_path / "backup.jsonl")[0] == 0
    assert command("index", tmp_path / "backup.jsonl", "--index", tmp_path / "restored")[0] == 0
    assert width("restored") == {32}

    code, _, told = command("index", new, *index, "--encoder", "news")
    assert code == 1
    assert "--rebuild" in told
    assert command("index", *index, "--rebuild", "--encoder", "news")[0] == 0
    assert width() == {384}
