"""A worker that the system kills ends the command in one message, and the next run finishes the job."""

import json
import os
import signal

import pytest

from haystack_fbc.cli import bulk
from haystack_fbc.stores import preparing
from haystack_fbc.support import processes
from tests.helpers import stored

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")]


def die(*arguments):
    os.kill(os.getpid(), signal.SIGKILL)


def run_with_dying_workers(command, module, task, *arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(processes, "cores", lambda cores=processes.cores: cores() * 2)
        patch.setattr(module, "_WORTH_A_PROCESS", 1)
        patch.setattr(module, "_AT_ONCE", 1)
        patch.setattr(module, task, die)
        code, _, messages = command(*arguments)
    assert code == 1
    assert messages.splitlines()[-1].startswith("Error: A worker process was killed")
    assert "run the same command again" in messages


def test_a_killed_worker_of_all(command, archive, articles, tmp_path):
    arguments = ("related", "--index", archive, "--all", "--fast", "--output", output := tmp_path / "links.jsonl")
    run_with_dying_workers(command, bulk, "_done_in_worker", *arguments)
    assert not output.exists()
    assert command(*arguments)[0] == 0
    assert sorted(json.loads(line)["query"] for line in output.read_text().splitlines()) == sorted(articles)


def test_a_killed_digest_worker(command, examples_file, articles, tmp_path):
    arguments = ("index", examples_file, "--index", tmp_path / "index", "--entities", "rules")
    run_with_dying_workers(command, preparing, "_analysed", *arguments)
    assert command(*arguments)[0] == 0
    assert stored(command, tmp_path / "index").keys() == articles.keys()
