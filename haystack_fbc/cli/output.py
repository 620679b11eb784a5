"""Writing results to a file, so that an earlier one is replaced only by a whole new one."""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from haystack_fbc.errors import InputError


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
