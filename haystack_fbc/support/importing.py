"""Importing libraries that are optional, that are slow to import, or that clash."""

import os
import sys
from importlib import import_module
from types import ModuleType

from haystack_fbc.errors import InputError


def import_without(name: str, hidden: str) -> ModuleType:
    """Import a module as if the package ``hidden`` were not installed."""
    loaded = sys.modules.get(hidden)
    sys.modules[hidden] = None  # type: ignore[assignment]
    try:
        return import_module(name)
    finally:
        del sys.modules[hidden]
        if loaded:
            sys.modules[hidden] = loaded


def import_extra(name: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional module, or raise an error that names the extra to install."""
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {extra} extra. In this project's folder: pip install '.[{extra}]'"
        ) from error


def allow_two_copies() -> None:
    """Let torch and FAISS each load their own OpenMP on macOS.

    Call this before FAISS is imported, and before torch where possible.

    The second copy aborts the process unless it is allowed, and the two crash once either starts threads. See
    https://github.com/pytorch/pytorch/issues/149201 and https://github.com/neuml/txtai/issues/1009.
    """
    if sys.platform == "darwin":
        os.environ.setdefault("KMP_DUPLICATE_LIB_OK", "TRUE")
        os.environ.setdefault("OMP_NUM_THREADS", "1")
