"""Cut files and dropped downloads: our own cache is rebuilt, and the rest give a remedy that works."""

import hashlib
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest

from haystack_fbc.errors import ModelError
from haystack_fbc.models.backbone import identify, load_encoder, load_tokenizer
from haystack_fbc.models.backends.runner import NetworkSource, Runtime
from haystack_fbc.models.checkpoint import load_checkpoint
from haystack_fbc.presets import SHIPPED_CHECKPOINTS

pytestmark = [pytest.mark.slow, pytest.mark.loads_networks]

BATCH = {"ids": np.array([[1, 2, 3]])}
COMMIT = "1" * 40


def cut(file):
    os.truncate(file, file.stat().st_size // 2)


def empty(file):
    os.truncate(file, 0)


def blank_middle(file):
    with file.open("r+b") as opened:
        opened.seek(file.stat().st_size // 2)
        opened.write(bytes(64))


@pytest.fixture
def network(tmp_path, monkeypatch):
    """Give a function that loads a tiny network in OpenVINO and runs it, and a list of its conversions."""
    pytest.importorskip("openvino")
    import torch

    class Table(torch.nn.Embedding):
        def forward(self, ids):
            return super().forward(ids).sum(1)

    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path))
    table, built = Table(64, 64), []
    source = NetworkSource(
        identity="tiny", build=lambda: built.append(1) or table, samples=lambda: [BATCH], quantize=False
    )
    return lambda: Runtime(backend="openvino").load(source)(BATCH).tolist(), built


@pytest.mark.parametrize("damage", [cut, empty, blank_middle, Path.unlink])
@pytest.mark.parametrize(("files", "conversions"), [("*.compiled", 1), ("network.*", 1), ("*", 2)])
def test_our_own_cache_is_rebuilt(network, tmp_path, damage, files, conversions):
    run, built = network
    expected = run()
    damaged = list(tmp_path.glob(f"*/{files}"))
    assert damaged
    for file in damaged:
        damage(file)
    assert run() == expected
    (compiled,) = tmp_path.glob("*/*.compiled")
    written = compiled.stat().st_mtime_ns
    assert run() == expected
    assert compiled.stat().st_mtime_ns == written
    assert len(built) == conversions


def test_a_cache_that_cannot_be_written_names_its_variable(network, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HAYSTACK_FBC_CACHE", str(tmp_path / "file" / "cache"))
    with pytest.raises(ModelError, match="Name another folder in HAYSTACK_FBC_CACHE"):
        network[0]()


@pytest.fixture(scope="module")
def tiny_backbone(tmp_path_factory):
    from tokenizers import Tokenizer, models
    from transformers import BertConfig, BertModel

    folder = tmp_path_factory.mktemp("backbone")
    Tokenizer(models.WordLevel({"[UNK]": 0}, "[UNK]")).save(str(folder / "tokenizer.json"))
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    BertModel(BertConfig(vocab_size=4, **sizes)).save_pretrained(folder)
    return folder


@pytest.fixture
def hub(tiny_backbone, tmp_path, monkeypatch):
    """A hub on loopback that serves the tiny backbone under any name, into a cache of the test's own."""
    from huggingface_hub import constants, file_download

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = (tiny_backbone / self.path.rpartition("/")[2]).read_bytes()
            self.send_response(200)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            if "/resolve/" not in self.path:
                self.send_error(404)
                return
            content = self.do_HEAD()
            self.wfile.write(content[: len(content) // 2] if server.drops else content)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.drops = False
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(file_download.time, "sleep", lambda seconds: None)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def load_backbone(backbone):
    load_tokenizer.cache_clear()
    load_tokenizer(backbone)
    load_encoder(backbone, 16)


@pytest.mark.parametrize("damage", [cut, empty])
@pytest.mark.parametrize("name", ["tokenizer.json", "config.json", "model.safetensors"])
def test_a_cut_file_in_the_hubs_cache_names_what_to_delete(hub, tmp_path, name, damage):
    load_backbone(backbone := identify("acme/tiny"))
    damage(next(tmp_path.glob(f"hub/*/snapshots/*/{name}")))
    with pytest.raises(ModelError, match=f"{name} is damaged") as raised:
        load_backbone(backbone)
    folder = Path(re.search(r"Delete (.*), and the next run", str(raised.value))[1])
    assert folder.parent == tmp_path / "hub"
    shutil.rmtree(folder)
    load_backbone(backbone)


def test_training_does_not_pin_a_cut_backbone(tiny_backbone, tmp_path):
    cut(shutil.copytree(tiny_backbone, tmp_path / "copy") / "model.safetensors")
    with pytest.raises(ModelError, match=r"is damaged.*Restore"):
        identify(str(tmp_path / "copy"))


def test_a_dropped_download_says_to_run_again(hub):
    hub.drops = True
    with pytest.raises(ModelError, match=r"Could not get model\.safetensors.*run again"):
        identify("acme/tiny")
    hub.drops = False
    load_backbone(identify("acme/tiny"))


def test_a_dropped_download_of_a_checkpoint_says_to_run_again(monkeypatch):
    def drop(*arguments, **options):
        raise RuntimeError("connection reset")

    monkeypatch.setattr("huggingface_hub.snapshot_download", drop)
    with pytest.raises(ModelError, match=r"connection reset.*run again"):
        load_checkpoint("acme/news")


@pytest.mark.parametrize("damage", [cut, empty])
@pytest.mark.parametrize("name", ["checkpoint.json", "idf.json", "light.safetensors", "fbc.safetensors"])
def test_a_cut_file_in_a_checkpoint_ends_in_one_message(command, archive, tmp_path, name, damage):
    folder = shutil.copytree(SHIPPED_CHECKPOINTS / "news", tmp_path / "copy")
    damage(folder / name)
    code, _, messages = command("related", "--index", archive, "--id", "ferry-fire", "--model", folder)
    assert code == 1
    assert re.fullmatch(rf"Error: .*{name} is damaged: .* Restore {re.escape(str(folder))} .*\n", messages)
