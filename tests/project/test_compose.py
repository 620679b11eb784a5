"""The compose file's own commands and settings. ``.ci/container`` builds the image and runs it."""

import os
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from haystack_fbc.jobs.stories import state_folder
from tests.helpers import COMMAND, ROOT, stored

COMPOSE = yaml.safe_load((ROOT / "docker" / "compose.yaml").read_text("utf-8"))
URL = "http://elasticsearch:9200/articles"


@pytest.mark.slow
def test_the_service_waits_for_an_index_and_not_for_a_flawless_file(command, tmp_path):
    def run_index():
        service = COMPOSE["services"]["index"]
        script = service["command"][0].replace(URL, "archive").replace("/articles.jsonl", "articles.jsonl")
        environment = os.environ | {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
        arguments = [*service["entrypoint"], script]
        return subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True)

    assert run_index().returncode == 1
    (tmp_path / "articles.jsonl").write_text('{"id": "weir", "content": "The weir burst."}\n{"id": "cut", "cont\n')
    finished = run_index()
    assert finished.returncode == 0
    assert "line 2" in finished.stderr
    assert stored(command, tmp_path / "archive").keys() == {"weir"}


@pytest.mark.parametrize("file", ["Dockerfile", "Dockerfile.cuda"])
def test_the_stories_ids_are_kept_in_a_volume(file, monkeypatch):
    (state,) = re.findall(r"XDG_STATE_HOME=(\S+)", (ROOT / "docker" / file).read_text("utf-8"))
    monkeypatch.setenv("XDG_STATE_HOME", state)
    for name in ("index", "serve"):
        mounts = (volume.rpartition(":") for volume in COMPOSE["services"][name]["volumes"])
        kept = [Path(target) for source, _, target in mounts if source in COMPOSE["volumes"]]
        assert any(map(state_folder(URL).is_relative_to, kept))
