"""Each page's sh and python examples, in order, in a folder that holds only the examples."""

import os
import re
import shlex
import subprocess
import sys
import uuid
from contextlib import ExitStack

import pytest
import urllib3

from tests.helpers import COMMAND, ROOT, free_port, running

pytestmark = pytest.mark.slow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENGINE = "http://localhost:9200/articles"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    return [
        line
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith(("haystack-fbc ", "curl"))
    ]


@pytest.fixture(autouse=True)
def new_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", list(filter(commands, PAGES)), ids=lambda page: page.name)
def test_the_commands_succeed(page, command, tmp_path, monkeypatch):
    port, url = free_port(), f"{os.environ.get('HAYSTACK_FBC_TEST_OPENSEARCH', '')}/fbc-test-{uuid.uuid4().hex}"
    with ExitStack() as stack:
        if any(ENGINE in line for line in commands(page)):
            if not url.startswith("http"):
                pytest.skip("HAYSTACK_FBC_TEST_OPENSEARCH names no server")
            stack.callback(urllib3.request, "DELETE", url)
        for line in commands(page):
            program, *arguments = shlex.split(line.replace(":1416", f":{port}").replace(ENGINE, url), comments=True)
            if arguments[-2:-1] == ["<"]:
                monkeypatch.setattr(sys, "stdin", stack.enter_context((tmp_path / arguments.pop()).open()))
                arguments.pop()
            if program == "curl":
                assert b"score" in subprocess.check_output([program, "--noproxy", "*", *arguments])
            elif arguments[0] == "serve":
                stack.enter_context(running([COMMAND, *arguments, "--port", port], port, tmp_path / "log"))
            else:
                code, _, messages = command(*arguments)
                assert (code, "Warning" in messages) == (0, False), f"{line}\n{messages}"


@pytest.mark.parametrize("page", [each for each in PAGES if blocks(each, "python")], ids=lambda page: page.name)
def test_the_python_prints_what_its_comments_say(page, capsys):
    code = "\n".join(blocks(page, "python"))
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)", code, re.MULTILINE) != []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
