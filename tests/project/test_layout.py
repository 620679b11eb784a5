"""The rules of docs/contributing.md on what may import what."""

import ast
import subprocess
import sys

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "haystack_fbc"


def imported_by(folder):
    files = [PACKAGE / folder] if folder.endswith(".py") else list((PACKAGE / folder).glob("*.py"))
    assert files
    trees = (ast.parse(file.read_text("utf-8")) for file in files)
    return {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("stores/folder", ["stores.engines", "retrieval", "query", "jobs", "components"]),
        ("stores/engines", ["stores.folder", "retrieval", "query", "jobs", "components"]),
        ("stores/changes", ["retrieval", "query", "jobs", "components"]),
        ("retrieval.py", ["stores.folder", "stores.engines", "query", "jobs", "components"]),
        ("query.py", ["stores.folder", "stores.engines", "jobs", "components"]),
        ("ranking", ["stores", "retrieval", "query", "jobs", "components"]),
        ("models", ["ranking", "models.backends", "stores"]),
        ("text", ["models", "ranking", "readers"]),
        ("support", ["text", "models", "readers"]),
    ],
)
def test_a_folder_imports_nothing_beside_or_above_it(folder, forbidden):
    prefixes = tuple(f"haystack_fbc.{name}." for name in forbidden)
    assert [module for module in imported_by(folder) if f"{module}.".startswith(prefixes)] == []


def test_the_core_imports_neither_haystack_nor_torch():
    folders = ("text", "ranking", "readers", "stores/changes", "jobs", "views")
    modules = [
        f"haystack_fbc.{name.replace('/', '.')}.{file.stem}"
        for name in folders
        for file in (PACKAGE / name).glob("[!_]*.py")
    ]
    script = (
        f"import sys, haystack_fbc.query, {', '.join(modules)}; print({{'haystack', 'torch'}} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
