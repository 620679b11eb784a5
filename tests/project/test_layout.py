"""The rules of docs/contributing.md on what may import what."""

import ast
import subprocess
import sys

import pytest

from tests.helpers import ROOT

PACKAGE = ROOT / "haystack_fbc"


def imported_by(folder):
    trees = (ast.parse(file.read_text("utf-8")) for file in (PACKAGE / folder).glob("*.py"))
    return {node.module for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [
        ("stores/folder", ["stores.engines", "retrieval", "jobs", "components"]),
        ("stores/engines", ["stores.folder", "retrieval", "jobs", "components"]),
        ("stores/changes", ["retrieval", "jobs", "components"]),
        ("retrieval", ["stores.folder", "stores.engines", "jobs", "components"]),
        ("ranking", ["stores", "retrieval", "jobs", "components"]),
        ("models", ["ranking", "models.backends", "stores"]),
        ("text", ["models", "ranking", "readers"]),
        ("support", ["text", "models", "readers"]),
    ],
)
def test_a_folder_imports_nothing_beside_or_above_it(folder, forbidden):
    prefixes = tuple(f"haystack_fbc.{name}." for name in forbidden)
    assert [module for module in imported_by(folder) if module.startswith(prefixes)] == []


def test_the_core_imports_neither_haystack_nor_torch():
    folders = ("text", "ranking", "retrieval", "readers", "stores/changes", "jobs", "views")
    modules = [
        f"haystack_fbc.{name.replace('/', '.')}.{file.stem}"
        for name in folders
        for file in (PACKAGE / name).glob("[!_]*.py")
    ]
    script = f"import sys, {', '.join(modules)}; print({{'haystack', 'torch'}} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
