"""The pipelines that 0.2.0 shipped, which users have copied into their own projects."""

from contextlib import closing

import pytest
from haystack import Pipeline

from tests.helpers import ROOT

RELEASED = sorted((ROOT / "tests" / "fixtures" / "pipelines-0.2.0").glob("*.yaml"))


@pytest.mark.parametrize("file", RELEASED, ids=lambda file: file.stem)
def test_a_released_pipeline_loads_through_plain_haystack(file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with closing(Pipeline.loads(file.read_text("utf-8"))) as pipeline:
        assert {"ranker", "writer"} & dict(pipeline.walk()).keys()
