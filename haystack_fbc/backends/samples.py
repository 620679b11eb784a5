"""Invented texts that show a backend what its inputs look like."""

from importlib.resources import files

from haystack_fbc.models.inputs import Segments


def sample_segments() -> list[Segments]:
    lines = (files("haystack_fbc.backends") / "samples.txt").read_text("utf-8").splitlines()
    return [Segments(*line.split("|")) for line in lines]
