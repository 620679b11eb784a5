import json
import logging
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")

EXAMPLES = Path(__file__).parents[1] / "examples" / "articles.jsonl"


@pytest.fixture(scope="session")
def loaded_networks():
    return {}


@pytest.fixture(autouse=True)
def networks_load_once(request, loaded_networks, monkeypatch):
    """Hundreds of tests make a new ranker. Those about loading itself have the mark ``loads_networks``."""
    from haystack_fbc.models.backends.runner import Runtime

    if request.node.get_closest_marker("loads_networks"):
        return
    load = Runtime.load

    def load_once(runtime, source):
        if (key := (runtime.backend, runtime.device, source.identity)) not in loaded_networks:
            loaded_networks[key] = load(runtime, source)
        return loaded_networks[key]

    monkeypatch.setattr(Runtime, "load", load_once)


@pytest.fixture(scope="session")
def examples_file():
    return EXAMPLES


@pytest.fixture(scope="session")
def articles():
    """The invented articles, by id."""
    from haystack import Document

    rows = [json.loads(line) for line in EXAMPLES.read_text("utf-8").splitlines()]
    return {row["id"]: Document.from_dict(row) for row in rows}


@pytest.fixture(scope="session")
def archive(tmp_path_factory, articles):
    """An index of the articles. Tests that write to it take a copy."""
    from haystack_fbc import load_pipeline

    folder = tmp_path_factory.mktemp("shared") / "archive"
    pipeline = load_pipeline("news-indexing", index=folder, entities="rules")
    pipeline.run({"documents": list(articles.values())})
    pipeline.close()
    return folder


@pytest.fixture
def command(monkeypatch, capsys):
    """Run a command in this process, and return its exit code, output and messages."""

    def run(*arguments, main=None):
        from haystack_fbc.cli import app

        monkeypatch.setattr("sys.argv", ["haystack-fbc", *map(str, arguments)])
        monkeypatch.setenv("COLUMNS", "200")
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            (main or app.main)()
        return exit_.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def logged(caplog, monkeypatch):
    """What our packages log, also after a command has taken their loggers over."""
    for name in ("haystack_fbc", "haystack_fbc_training"):
        monkeypatch.setattr(logging.getLogger(name), "handlers", [])
        monkeypatch.setattr(logging.getLogger(name), "propagate", True)
    return caplog


@pytest.fixture
def own_archive(archive, tmp_path):
    return shutil.copytree(archive, tmp_path / "archive")


@pytest.fixture
def open_folder():
    """Unlike ``tmp_path``, every user can enter it."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        yield Path(scratch)


@pytest.fixture
def feed(command, own_archive, tmp_path, monkeypatch):
    """Send rows to ``index -``."""

    def send(*rows):
        lines = (row if isinstance(row, bytes) else json.dumps(row).encode() for row in rows)
        (tmp_path / "feed").write_bytes(b"\n".join(lines))
        with (tmp_path / "feed").open() as stream:
            monkeypatch.setattr("sys.stdin", stream)
            return command("index", "-", "--index", own_archive)

    return send


@pytest.fixture
def network_rows(monkeypatch):
    """Every row that a network is asked to read."""
    from haystack_fbc.models.backends.runner import Runner

    seen, run = [], Runner.run
    monkeypatch.setattr(Runner, "run", lambda self, rows, **shared: seen.extend(rows) or run(self, rows, **shared))
    return seen


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    context = browser.new_context(viewport={"width": 1200, "height": 800}, permissions=["clipboard-read"])
    page, requested, errors = context.new_page(), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors
    assert all(url.startswith(("http://127.0.0.1:", "file:")) for url in requested)
