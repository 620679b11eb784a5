"""Importing a package as if one that it can do without were not installed."""

import sys
from importlib import import_module
from types import ModuleType


def import_without(name: str, hidden: str) -> ModuleType:
    loaded = sys.modules.get(hidden)
    sys.modules[hidden] = None  # type: ignore[assignment]
    try:
        return import_module(name)
    finally:
        del sys.modules[hidden]
        if loaded:
            sys.modules[hidden] = loaded
