import tomllib

import haystack_fbc
from tests.helpers import ROOT


def test_the_version_is_the_one_that_pyproject_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert haystack_fbc.__version__ == declared


def test_the_version_is_listed_but_not_looked_up_on_import():
    assert "__version__" in dir(haystack_fbc)
    assert "__version__" not in vars(haystack_fbc)
