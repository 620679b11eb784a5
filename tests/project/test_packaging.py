import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.helpers import ROOT

pytestmark = pytest.mark.slow

FOLDERS = {
    "haystack_fbc": "haystack_fbc",
    "pipelines": "haystack_fbc/pipelines",
    "training/haystack_fbc_training": "haystack_fbc_training",
    "training/ablations": "haystack_fbc_training/ablations",
    "training/recipes": "haystack_fbc_training/recipes",
}


def test_the_wheel_holds_every_file_and_answers_outside_the_checkout(tmp_path, archive):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in FOLDERS:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__"))
    expected = {
        f"{package}/{file.relative_to(source / folder).as_posix()}"
        for folder, package in FOLDERS.items()
        for file in (source / folder).rglob("*")
        if file.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True)
    with zipfile.ZipFile(next((source / "dist").iterdir())) as wheel:
        assert expected <= set(wheel.namelist())
        wheel.extractall(site)

    script = "from haystack_fbc.cli import app; print(app.__file__); app.main()"
    arguments = ["related", "--index", archive, "--id", "cup-final", "--fast"]
    output = subprocess.run([sys.executable, "-c", script, *arguments], cwd=site, capture_output=True, text=True)
    assert output.stdout.startswith(str(site)), output.stderr
    assert "cup-parade" in output.stdout
