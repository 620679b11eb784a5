"""Keeping a run from writing its results over its own input."""

from collections.abc import Iterable
from pathlib import Path

from haystack_fbc.errors import InputError

_INDEX_FILES = ("index.sqlite*", "vectors.faiss")


def index_files(location: str) -> list[Path]:
    return [file for pattern in _INDEX_FILES for file in Path(location).expanduser().glob(pattern)]


def refuse_overwriting(output: Path | None, option: str, inputs: Iterable[Path]) -> None:
    """Raise an error if ``output`` is one of the inputs, even through a link or another spelling of the path."""
    if output and output.is_file() and any(each.exists() and output.samefile(each) for each in inputs):
        raise InputError(f"{option} names {output}, which this run reads. Name another file.")
