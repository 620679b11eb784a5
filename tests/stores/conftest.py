import json

import pytest

from tests.stores.sources import save


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def index(command, folder, tmp_path):
    """Save a file and index it."""
    return lambda name, content, *options: command("index", save(tmp_path / name, content), "--index", folder, *options)


@pytest.fixture
def shown(command, folder):
    """The ids that a search finds."""

    def search(*options, words="sluice"):
        output = command("search", "--index", folder, words, "--json", "--top-k", 100, *options)[1]
        return {each["id"] for each in json.loads(output)["results"]}

    return search
