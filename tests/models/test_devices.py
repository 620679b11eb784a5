"""Choosing a device, and running on a GPU where there is one."""

import ctypes

import numpy as np
import pytest
import torch
from haystack import Document
from haystack.utils import ComponentDevice

from haystack_fbc import FBCRanker, LightEmbedder, LightRanker
from haystack_fbc.errors import ModelError
from haystack_fbc.models.backends.runner import default_device
from haystack_fbc_training.fitting import loop

pytestmark = pytest.mark.loads_networks

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="Needs a CUDA GPU")
NO_KERNELS = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture
def gpu_without_kernels(monkeypatch):
    """A driver and a GPU that torch lists, but on which every kernel fails."""
    load, ones = ctypes.CDLL, torch.ones

    def failing_on_cuda(*shape, **options):
        if options.get("device") == "cuda":
            raise RuntimeError(f"{NO_KERNELS}\nFor debugging consider passing CUDA_LAUNCH_BLOCKING=1")
        return ones(*shape, **options)

    with monkeypatch.context() as patch:
        patch.setattr(ctypes, "CDLL", lambda name, **options: None if "cuda." in str(name) else load(name, **options))
        patch.setattr(torch.cuda, "is_available", lambda: True)
        patch.setattr(torch, "ones", failing_on_cuda)
        default_device.cache_clear()
        yield
    default_device.cache_clear()


def test_a_gpu_without_kernels_leaves_the_work_to_the_cpu(gpu_without_kernels, command, examples_file, tmp_path):
    index = ("--index", tmp_path / "index")
    code, _, told = command("index", examples_file, *index, "--entities", "rules")
    assert code == 0
    assert told.count("the networks run on the CPU") == 1
    assert NO_KERNELS in told
    code, printed, told = command("related", *index, "--id", "ferry-fire")
    assert code == 0
    assert "ferry" in printed.lower()
    assert "CPU" not in told


def test_training_leaves_a_gpu_without_kernels_alone(gpu_without_kernels, monkeypatch):
    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    monkeypatch.setattr(loop, "Accelerator", dict)
    assert loop.make_accelerator()["cpu"]


@pytest.mark.parametrize("device", ["cuda:99", ComponentDevice.from_str("cuda:99"), "gpu", "xla"])
def test_a_device_that_is_not_there_gets_our_own_error(device):
    message = r"torch cannot use the device .* Give device='cpu'"
    with pytest.raises(ModelError, match=message):
        LightEmbedder(device=device).run([Document(content="A ferry burned.")])
    with pytest.raises(ModelError, match=message):
        FBCRanker(device=device).warm_up()


def test_a_gpu_that_is_asked_for_is_not_replaced_by_the_cpu(gpu_without_kernels):
    with pytest.raises(ModelError, match=NO_KERNELS):
        LightEmbedder(device="cuda").run([Document(content="A ferry burned.")])


@needs_gpu
def test_a_gpu_gives_the_vectors_of_the_cpu(articles):
    on_cpu, on_gpu = (
        np.array([document.embedding for document in embedder.run(list(articles.values()))["documents"]])
        for embedder in (LightEmbedder(backend="torch", device="cpu"), LightEmbedder())
    )
    assert default_device() == "cuda"
    assert on_gpu == pytest.approx(on_cpu, abs=1e-4)


@needs_gpu
@pytest.mark.parametrize(("ranker", "find"), [(FBCRanker, "same-event"), (LightRanker, "same-story")])
def test_a_gpu_gives_the_scores_of_the_cpu(articles, network_rows, ranker, find):
    query, *candidates = articles.values()
    on_cpu, on_gpu = (
        {
            document.id: document.score
            for document in ranker(backend="torch", device=device, find=find).run(query, candidates)["documents"]
        }
        for device in ("cpu", "cuda")
    )
    assert any("mask" not in row for row in network_rows)
    assert on_gpu == pytest.approx(on_cpu, abs=1e-3)
