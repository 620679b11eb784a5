"""Writing results to a file, which is replaced only by a whole new one, and is never one of the run's inputs."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from haystack_fbc.errors import InputError

_INDEX_FILES = ("index.sqlite*", "vectors.faiss")


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from error


@contextmanager
def results_to(path: Path | None) -> Iterator[IO[str]]:
    """Open ``path`` for the results, or use standard output if there is no path."""
    if path is None or str(path) in ("-", "/dev/stdout"):
        yield sys.stdout
        return
    with explaining(path):
        target = path.resolve()
        # A device or a pipe cannot be replaced.
        is_plain = target.is_file() or not target.exists()
        draft = target.with_name(f".{target.name}.{os.getpid()}") if is_plain else target
        try:
            opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
            with opener(draft, "wt", encoding="utf-8", errors="replace", newline="\n") as file:
                yield file
            draft.replace(target)
        finally:
            if is_plain:
                draft.unlink(missing_ok=True)


def index_files(location: str) -> list[Path]:
    return [file for pattern in _INDEX_FILES for file in Path(location).expanduser().glob(pattern)]


def refuse_overwriting(output: Path | None, option: str, inputs: Iterable[Path]) -> None:
    """Raise an error if ``output`` is one of the inputs, even through a link or another spelling of the path."""
    if output and output.is_file() and any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{option} names {output}, which this run reads. Name another file.")
