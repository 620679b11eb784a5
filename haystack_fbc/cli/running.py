"""Running a command: its process, its errors, its progress bar and its output files. Both commands use this."""

import gc
import gzip
import io
import json
import logging
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import typer

from haystack_fbc.errors import FBCError, InputError, UnknownIdError, cause_of
from haystack_fbc.support.importing import allow_two_copies, import_without
from haystack_fbc.text.cleaning import printable

_INDEX_FILES = ("index.sqlite*", "vectors.faiss")
_IDS_SHOWN = 5
_SECONDS_BETWEEN_LINES = 1


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def tell(message: str) -> None:
    """Print a message on standard error, which leaves standard output to the results."""
    print(printable(message), file=sys.stderr)


def print_json(record: object) -> None:
    print(json.dumps(record), flush=True)


def import_haystack() -> None:
    """Import Haystack without torch. It would otherwise spend seconds on that, for helpers that we never call."""
    if "haystack" not in sys.modules:
        import_without("haystack", "torch")


@contextmanager
def quick_imports() -> Iterator[None]:
    """Keep the garbage collector off what the block imports, since imports make many objects and no garbage."""
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        gc.enable()


class _StderrHandler(logging.Handler):
    """A log handler for standard error. It looks the stream up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def _print_utf8() -> None:
    """Print UTF-8 with line feeds. Windows would redirect output in a legacy code page, with its own line ends."""
    for stream, errors in ((sys.stdout, "replace"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors, newline="\n")


def prepare_process(*loggers: str) -> None:
    """Set the encoding and the libraries' environment, and send these loggers to standard error."""
    _print_utf8()
    allow_two_copies()
    # Haystack and the hub's client report their use unless told not to.
    os.environ.setdefault("HAYSTACK_TELEMETRY_ENABLED", "False")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    # The hub's client knows the token only by the second of Haystack's two names for it.
    if token := os.environ.get("HF_API_TOKEN"):
        os.environ["HF_TOKEN"] = token
    # NNCF imports this, which warns on a machine without CUDA.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    for logger in map(logging.getLogger, loggers):
        logger.handlers = [_StderrHandler()]
        logger.setLevel(logging.INFO)
        logger.propagate = False
    # The engines' clients log each failed request, with its traceback and its body.
    for name in ("opensearch", "elasticsearch", "elastic_transport"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def run(app: typer.Typer, *loggers: str) -> None:
    """Run a command. An error that the user can mend is printed without a traceback."""
    prepare_process(*loggers)
    try:
        app()
    except Exception as error:
        if (cause := cause_of(error, FBCError)) is None:
            raise
        tell(f"Error: {cause}")
        sys.exit(1)


@contextmanager
def explaining_write_errors(path: Path, advice: str = "") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.{advice}") from error


@contextmanager
def results_to(path: Path | None) -> Iterator[IO[str]]:
    """Open ``path`` for the results, or else standard output. A file is replaced only once the block has finished."""
    if path is None or str(path) in ("-", "/dev/stdout"):
        yield sys.stdout
        return
    with explaining_write_errors(path):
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


def refuse_overwriting(output: Path | None, option: str, index: str | None, inputs: Iterable[Path] = ()) -> None:
    """Raise an error if ``output`` is a file of the index or an input, even through a link or by another spelling."""
    stored = [file for pattern in _INDEX_FILES for file in Path(index).expanduser().glob(pattern)] if index else []
    if output and output.is_file() and any(path.exists() and output.samefile(path) for path in (*inputs, *stored)):
        raise InputError(f"{option} names {output}, which this run reads. Name another file.")


def refuse_unknown(unknown: Sequence[str], index: str) -> None:
    if unknown:
        more = f" and {len(unknown) - _IDS_SHOWN} more" if len(unknown) > _IDS_SHOWN else ""
        shown = ", ".join(map(repr, unknown[:_IDS_SHOWN]))
        raise UnknownIdError(f"{index} has no document with the id {shown}{more}.")


@contextmanager
def progress_bar(
    description: str, total: int, *, shown: bool = True, in_logs: bool = False
) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and give a function to call with the number of newly finished items.

    :param in_logs: If there is no terminal, print a line now and then instead.
    """
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = not (shown and console.is_terminal)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as progress:
        task, done, next_line = progress.add_task(description, total=total), 0, 0.0

        def advance(more: int) -> None:
            nonlocal done, next_line
            progress.advance(task, more)
            done += more
            if shown and hidden and in_logs and done < total and time.monotonic() >= next_line:
                tell(f"{description} {done:,} of {total:,}.")
                next_line = time.monotonic() + _SECONDS_BETWEEN_LINES

        yield advance
