import gzip
import json
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from haystack import Document
from haystack.components.samplers import TopPSampler

from haystack_fbc import FBCRanker, KeySentenceExtractor
from haystack_fbc.errors import InputError
from haystack_fbc.models.backends.openvino_backend import OpenVinoBackend
from haystack_fbc.models.backends.runner import TorchBackend
from haystack_fbc.presets import SHIPPED_CHECKPOINTS
from haystack_fbc.support import limits
from haystack_fbc.text import terms
from haystack_fbc.text.document import _table_of
from tests.helpers import related, stored, write_rows
from tests.readers.building import read

pytestmark = pytest.mark.slow

CAPPED = (
    "import resource as r; r.setrlimit(r.RLIMIT_DATA, (500 << 20,) * 2); from haystack_fbc.cli.app import main; main()"
)
# In lines that are each within their own limit.
GIGABYTE_OF_SPACES = (gzip.compress(b" " * (1 << 20)) * 16 + gzip.compress(b"\n")) * 64


def zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("word/document.xml", b" " * 60_000_000)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.txt", lambda: b"x" * (limits.DOCUMENT_CHARACTERS + 1), "10,000,000 characters"),
        ("a.csv", lambda: b"content\n" + b"x" * (limits.DOCUMENT_CHARACTERS + 9), "10,000,000 characters"),
        ("a.jsonl", lambda: b'{"content": "%s"}' % (b"x" * (limits.DOCUMENT_CHARACTERS + 1)), "10,000,000 characters"),
        ("a.jsonl", lambda: b" " * (limits.ROW_CHARACTERS + 1), "64,000,000 characters"),
        ("a.jsonl", lambda: b'{"content": "x", "a": %s}' % (b"[" * 40 + b"]" * 40), "32 levels"),
        ("a.json", lambda: b"[" * 1_000_000, "32 levels"),
        ("a.md", lambda: b"---\na: %s\n---\nx" % (b"[" * 5_000), "32 levels"),
        *((f"a.{kind}.gz", lambda: GIGABYTE_OF_SPACES, "200 times") for kind in ("jsonl", "json", "csv", "bib", "pdf")),
        ("a.docx", None, "200 times"),
        ("a.xlsx", None, "200 times"),
    ],
)
def test_past_a_limit_the_refusal_is_clear_under_a_cap_on_memory(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data()) if data else zip_bomb(tmp_path / name)
    arguments = [sys.executable, "-c", CAPPED, "index", tmp_path / name, "--index", tmp_path / "index"]
    result = subprocess.run(arguments, capture_output=True, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert (result.returncode, result.stderr.count("\n"), cause in result.stderr) == (1, 1, True), result.stderr
    assert not (tmp_path / "index").exists()


def test_a_thousand_candidates_reach_the_networks_a_batch_at_a_time(articles, monkeypatch, tmp_path):
    sizes = []
    for backend in (OpenVinoBackend, TorchBackend):

        def counting(self, batch, call=backend.__call__):
            sizes.append(max(map(len, batch.values())))
            return call(self, batch)

        monkeypatch.setattr(backend, "__call__", counting)
    candidates = [Document(id=str(at), content=f"The ferry burned on day {at}.") for at in range(1_000)]
    file = shutil.copytree(SHIPPED_CHECKPOINTS / "news", tmp_path / "news") / "checkpoint.json"
    reads_all = {"light": dict.fromkeys(("depth", "most", "least"), 1_000)}
    config = json.loads(file.read_text())
    config["scorers"]["same-story"]["reading"] = reads_all
    file.write_text(json.dumps(config))
    ranker = FBCRanker(file.parent, entities="rules", batch_size=4, top_k=1_000, find="same-story")
    assert len(ranker.run(query=articles["ferry-fire"], documents=candidates)["documents"]) == 1_000
    assert (max(sizes), sum(sizes) >= 1_000) == (4, True)


def test_an_extractors_memory_levels_off():
    extractor, held = KeySentenceExtractor(entities="rules"), []

    def most_blocks(numbers):
        """The table of chunks fills and starts afresh, so its peak is what must level off."""
        most = 0
        for at in numbers:
            extractor.run([Document(id="a", content=" ".join(f"Fresh{at}x{each}" for each in range(8)) + ".")])
            if at % 100 == 0:
                most = max(most, sys.getallocatedblocks())
        return most

    terms._stem.cache_clear()
    _table_of.cache_clear()
    start = sys.getallocatedblocks()
    for numbers in (range(10_000), range(10_000, 20_000)):
        held.append(most_blocks(numbers) - start)
    assert held[1] < 1.25 * held[0]


def test_results_go_on_to_a_sampler_and_into_json(articles):
    ranked = FBCRanker(entities="rules").run(query=articles["cup-final"], documents=list(articles.values()))
    assert TopPSampler(top_p=0.5).run(**ranked)["documents"][0].id == "cup-parade"
    assert json.loads(json.dumps([each.to_dict() for each in ranked["documents"]], allow_nan=False))[0]["score"] > 0.5


def test_columns_with_our_own_names_change_nothing_and_survive_an_export(command, articles, tmp_path):
    clean = [articles[id_].to_dict() for id_ in ("cup-final", "cup-parade", "tram-vote")]
    clean = [{name: row[name] for name in ("id", "content", "title")} for row in clean]
    odd = {"score": 9, "embedding": [1, 2], "meta": {"id": "x"}, "fbc": "y", "fbc_evidence": 1, "fbc_signals": 2}
    answers = []
    for name, rows in (("clean", clean), ("odd", [row | odd for row in clean])):
        command("index", write_rows(tmp_path / "a.jsonl", *rows), "--index", tmp_path / name, "--entities", "rules")
        answers.append(related(command, tmp_path / name, "--id", "cup-final"))
    assert answers[0] == answers[1]
    assert stored(command, tmp_path / "odd")["cup-final"]["embedding"] == [1, 2]
    command("export", "--index", tmp_path / "odd", "--output", tmp_path / "out.jsonl")
    assert "3 unchanged" in command("index", tmp_path / "out.jsonl", "--index", tmp_path / "odd")[1]


def test_a_shared_style_block_makes_no_match(command, articles, tmp_path):
    style = f"<style>{''.join(f'.Promo-{at} {{ color: Crimson; margin: {at}px }} ' for at in range(300))}</style>"
    for id_ in ("cup-final", "flood-dam"):
        write_rows(tmp_path / f"{id_}.jsonl", {"content": f"{style}<p>{articles[id_].content}</p>"})
    output = command("match", *tmp_path.glob("*.jsonl"), "--json")[1]
    assert (json.loads(output)["score"] < 0.05, "Crimson" in output, "Promo" in output) == (True, False, False)


def test_with_the_models_cached_nothing_touches_the_network(command, archive, examples_file, tmp_path):
    related(command, archive, "--text", "A first query fills the caches.")
    script = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(9)
sys.addaudithook(refuse)
from haystack_fbc.cli.app import main
main()
"""
    environment = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    for arguments in (["index", examples_file, "--entities", "rules"], ["related", "--text", "Ferry fire"], ["export"]):
        result = subprocess.run(
            [sys.executable, "-c", script, *arguments, "--index", tmp_path / "new"],
            capture_output=True,
            env=environment,
        )
        assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["a.jsonl.gz", "a.csv.gz", "a.ris.gz", "a.bib.gz"])
def test_a_gzip_that_expands_too_far_is_refused_before_a_line_is_read(tmp_path, name):
    # Were it read, its first line would be refused for not being UTF-8.
    (tmp_path / name).write_bytes(gzip.compress(b"\xff\n") + gzip.compress(b"\n" * 1_000_000) * 100)
    with pytest.raises(InputError, match="200 times"):
        read(tmp_path / name)
