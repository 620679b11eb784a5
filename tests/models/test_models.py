import json
import math
import shutil
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from haystack_fbc.errors import ModelError
from haystack_fbc.models.backbone import load_encoder, load_tokenizer
from haystack_fbc.models.backends import openvino_backend
from haystack_fbc.models.backends.embedding import Embedder
from haystack_fbc.models.backends.openvino_backend import use_convolutions
from haystack_fbc.models.backends.runner import Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.models.idf import BANDS
from haystack_fbc.models.inputs import Part, Segments, pad, share_budget
from haystack_fbc.models.light_network import align
from haystack_fbc.presets import SHIPPED_CHECKPOINTS
from haystack_fbc.ranking.analysis import Analyser
from haystack_fbc.ranking.batch import Batch
from haystack_fbc.ranking.matcher import Matcher, PairInputs
from haystack_fbc.record import Record
from haystack_fbc.text.digest import DigestSettings
from haystack_fbc.text.fields import MetaFields

needs_openvino = pytest.mark.skipif(not find_spec("openvino"), reason="OpenVINO is not installed")


@pytest.fixture(scope="module")
def checkpoint():
    return load_checkpoint("news")


def batch_of(checkpoint, *texts):
    records = [Record(id=title, content=content, meta={"title": title}) for title, content in texts]
    analyser = Analyser(checkpoint.config.backbone, MetaFields())
    return analyser.completed(Batch.of(records, MetaFields()), DigestSettings(entities="rules"))


@pytest.fixture(scope="module")
def batch(checkpoint, articles):
    return batch_of(checkpoint, *((each.meta["title"], each.content) for each in articles.values()), ("Ferry", ""))


def test_alignment_worked_by_hand():
    left, right = torch.tensor([[[1.0, 0.0]]]), torch.tensor([[[math.log(3), 0.0], [0.0, 4.0], [9.0, 9.0]]])
    masks = torch.tensor([[True]]), torch.tensor([[True, True, False]])
    to_right, to_left = align(left, right, *masks, torch.tensor(1.0))
    # The softmax of (log 3, 0) is (3/4, 1/4), and the padded third token has no say.
    assert to_right[0, 0].tolist() == pytest.approx([0.75 * math.log(3), 1.0])
    assert to_left[0].tolist() == [[1, 0]] * 3


@given(st.lists(st.tuples(st.integers(0, 5_000), st.integers(1, 6)), min_size=1, max_size=6), st.integers(36, 512))
def test_the_budget_is_used_up_and_every_segment_keeps_a_share(segments, budget):
    lengths, shares = zip(*segments, strict=True)
    kept = share_budget(lengths, shares, budget)
    assert sum(kept) == min(budget, sum(lengths))
    assert all(min(length, 1) <= keep <= length for keep, length in zip(kept, lengths, strict=True))


def test_the_pair_input_has_the_papers_layout(checkpoint):
    inputs, pair = (
        PairInputs(checkpoint),
        batch_of(checkpoint, ("ship fire", "It left Oslo."), ("fire", "Rain [SEP] fell.")),
    )
    row = inputs.fbc_row(inputs.side(pair, 0), inputs.side(pair, 1))
    tokenizer = load_tokenizer(checkpoint.config.backbone)
    tokens = [tokenizer.id_to_token(id_) for id_ in row["ids"]]
    assert " ".join(tokens) == (
        "[CLS] ship fire [SEP] oslo [SEP] it left oslo . [SEP] fire [SEP] sep [SEP] rain [ sep ] fell . [SEP]"
    )
    assert [token for token, part in zip(tokens, row["parts"], strict=True) if part == Part.TITLE_2] == ["fire"]
    assert [token for token, kind in zip(tokens, row["overlap"], strict=True) if kind > BANDS] == ["fire", "fire"]
    assert row["sides"].tolist() == [0] * 11 + [1] * 11


@pytest.mark.parametrize("backend", ["torch", pytest.param("openvino", marks=needs_openvino)])
@pytest.mark.parametrize("stage", ["light", "fbc"])
def test_logits_do_not_depend_on_batch_mates(checkpoint, batch, backend, stage):
    matcher = Matcher(checkpoint, Runtime(backend=backend))
    last = range(len(batch) - 5, len(batch))
    first, second = (matcher.inputs.rows(stage, batch.take([query, *last]), range(5), None) for query in (0, 1))
    alone = np.concatenate([matcher.logits(stage, [row]) for row in first + second])
    for lists in ([first, second], [first[:2], [], first[2:] + second]):
        tables = [matcher.logits(stage, rows) for rows in lists]
        assert list(map(len, tables)) == list(map(len, lists))
        assert np.concatenate(tables) == pytest.approx(alone, abs=1e-3)


@needs_openvino
@pytest.mark.parametrize(("stage", "tolerance"), [("light", 0.01), ("fbc", 0.25)])
def test_openvino_agrees_with_torch(checkpoint, batch, stage, tolerance):
    rows = PairInputs(checkpoint).rows(stage, batch, range(len(batch) - 1), None)
    exact, fast = (
        Matcher(checkpoint, Runtime(backend=backend)).logits(stage, rows) for backend in ("torch", "openvino")
    )
    assert np.abs(exact - fast).mean() < tolerance * exact.std()
    assert np.corrcoef(exact, fast)[0, 1] > 0.98


@needs_openvino
def test_convolutions_give_what_the_linear_layers_did(checkpoint):
    openvino = openvino_backend._import_without_telemetry("openvino")
    source = Matcher(checkpoint, Runtime())._runners["fbc"]._source
    plain, rewritten = (openvino_backend._converted(source) for _ in range(2))
    use_convolutions(rewritten, openvino.opset13)
    assert sum(each.get_type_name() == "Convolution" for each in rewritten.get_ops()) == 6 * (
        checkpoint.config.fbc.layers or 6
    )
    before, after = (
        np.array([compiled(sample)[0].ravel() for sample in source.samples()])
        for compiled in (openvino.compile_model(each, "CPU", openvino_backend._SETTINGS) for each in (plain, rewritten))
    )
    assert (np.abs(before - after).mean(0) < 0.1 * before.std(0)).all()


@needs_openvino
def test_the_int8_tower_agrees_with_torch(checkpoint, batch):
    segments = list(map(batch.segments, range(len(batch))))
    exact, fast = (Embedder(checkpoint.tower, Runtime(backend=name)).embed(segments) for name in ("torch", "openvino"))
    assert (exact * fast).sum(1).min() > 0.97
    assert not np.allclose(exact, fast, atol=1e-4)


@needs_openvino
def test_a_long_text_gets_the_same_vector_alone_and_in_bulk(checkpoint, articles):
    texts = [article.content for article in articles.values()]
    segments = [Segments("", "", " ".join(texts[at : at + 4])) for at in range(10)] + [Segments("Ferry", "", "")]
    embedder = Embedder(checkpoint.tower, Runtime(backend="openvino"))
    assert [len(row["ids"]) for row in embedder._rows(segments)] == [128] * 10 + [3]
    in_bulk = embedder.embed(segments)
    assert np.array_equal(in_bulk, np.concatenate([embedder.embed([text]) for text in segments]))
    any_shape = openvino_backend.OpenVinoBackend(replace(embedder._runner._source, full_length=None))
    assert (in_bulk[:10] * any_shape(pad(embedder._rows(segments[:10])))).sum(1).min() > 0.999


@pytest.mark.parametrize("preset", ["news", "citations"])
def test_both_networks_have_a_say_in_every_find_within_their_budget(preset):
    for scorer in load_checkpoint(preset).config.scorers.values():
        assert list(scorer.in_list) == list(scorer.alone) == ["signals", "light", "fbc"]
        for stage in ("light", "fbc"):
            assert sum(weight for name, weight in scorer.in_list[stage].weights.items() if name.startswith(stage)) > 0
        assert scorer.reading.fbc.most <= 7
        assert scorer.reading.fbc.average <= 3
        assert scorer.reading.light.most <= 8 or preset == "citations"


def test_a_backbone_with_other_weights_or_a_shorter_reach_is_refused(checkpoint):
    backbone = checkpoint.config.backbone
    with pytest.raises(ModelError, match="was trained on 000000"):
        load_encoder(backbone.model_copy(update={"sha256": "0" * 64}), 128)
    with pytest.raises(ModelError, match="at most 512 tokens"):
        load_encoder(backbone, 513)


@pytest.mark.parametrize(
    ("change", "cause"), [({"format": 99}, "has format 99"), ({"symetric": 1}, "symetric: unknown")]
)
def test_a_checkpoint_that_cannot_be_read_says_why(tmp_path, change, cause):
    config = shutil.copytree(SHIPPED_CHECKPOINTS / "news", tmp_path / "copy") / "checkpoint.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=cause):
        load_checkpoint(str(config.parent))
