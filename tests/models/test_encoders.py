"""Any sentence encoder as the tower. Sentence Transformers saves each one, and judges its vectors."""

import json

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


def saved(folder, pooling="mean", *, dense=False, include_prompt=True, **settings):
    torch.manual_seed(0)
    config = BertConfig(hidden_size=32, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32)
    config.initializer_range = 0.3
    BertModel(config).save_pretrained(folder / "bare")
    AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").save_pretrained(folder / "bare")
    parts = [
        modules.Transformer(str(folder / "bare"), max_seq_length=64),
        modules.Pooling(32, pooling_mode=pooling, include_prompt=include_prompt),
        *[modules.Dense(32, 24)] * dense,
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
        *({"pooling": name} for name in ("mean", "cls", "max", "lasttoken", "mean_sqrt_len_tokens")),
        {"dense": True},
        {"prompts": PROMPTS},
        {"prompts": PROMPTS, "include_prompt": False},
    ],
    ids=str,
)
def test_an_encoder_gives_its_own_vectors(tmp_path, kind):
    model = saved(tmp_path, **kind)
    assert embedded(model, backend="torch") == pytest.approx(judged(model), abs=1e-5)


def test_a_pooling_that_cannot_be_run_is_named(tmp_path):
    with pytest.raises(ModelError, match="has the pooling weightedmean"):
        embedded(saved(tmp_path, "weightedmean"))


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
