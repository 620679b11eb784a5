"""Importing optional packages, and importing a package without one of its slow optional dependencies."""

import sys
from importlib import import_module
from types import ModuleType

from haystack_fbc.errors import InputError


def import_without(name: str, hidden: str) -> ModuleType:
    loaded = sys.modules.get(hidden)
    sys.modules[hidden] = None  # type: ignore[assignment]
    try:
        return import_module(name)
    finally:
        del sys.modules[hidden]
        if loaded:
            sys.modules[hidden] = loaded


def import_extra(name: str, extra: str, purpose: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the {extra} extra. In this project's folder: pip install '.[{extra}]'"
        ) from error
