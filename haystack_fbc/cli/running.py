"""Running a command so that a user's mistake ends in one message. Both commands use this."""

import gc
import io
import logging
import os
import sys
from importlib import import_module

import typer

from haystack_fbc.errors import FBCError, cause_of
from haystack_fbc.stores.engines.urls import is_url
from haystack_fbc.support.importing import import_without
from haystack_fbc.support.openmp import allow_two_copies
from haystack_fbc.text.cleaning import printable


def new_app(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def tell(message: str) -> None:
    """Print a message on standard error, which leaves standard output to the results."""
    print(printable(message), file=sys.stderr)


def import_haystack() -> None:
    """Import Haystack without torch. It would otherwise spend seconds on that, for helpers that we never call."""
    if "haystack" not in sys.modules:
        import_without("haystack", "torch")


def import_quickly(module: str, location: str = "") -> None:
    """Import the module that does a command's work, and Haystack if the index at ``location`` needs its stores."""
    if module not in sys.modules:
        # Imports make many objects and no garbage.
        gc.disable()
        import_module(module)
        gc.freeze()
        gc.enable()
    if is_url(location):
        import_haystack()


class _Teller(logging.Handler):
    """A log handler for standard error. It looks the stream up each time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def _print_utf8() -> None:
    """Print UTF-8 with line feeds. Windows would redirect output in a legacy code page, with its own line ends."""
    for stream, errors in ((sys.stdout, "replace"), (sys.stderr, "backslashreplace")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors, newline="\n")


def prepare_process(*loggers: str) -> None:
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
        logger.handlers = [_Teller()]
        logger.setLevel(logging.INFO)
        logger.propagate = False
    # The engines' clients log each failed request, with its traceback and its body.
    for name in ("opensearch", "elasticsearch", "elastic_transport"):
        logging.getLogger(name).setLevel(logging.CRITICAL)


def run(app: typer.Typer, *loggers: str) -> None:
    prepare_process(*loggers)
    try:
        app()
    except Exception as error:
        if (cause := cause_of(error, FBCError)) is None:
            raise
        tell(f"Error: {cause}")
        sys.exit(1)
