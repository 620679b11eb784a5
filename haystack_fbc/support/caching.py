"""Caching: the cache folder, hashes to use as keys, a cached property and an LRU cache."""

import hashlib
import json
import os
import threading
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, TypeVar

from platformdirs import user_cache_path

CACHE_VARIABLE = "HAYSTACK_FBC_CACHE"


def cache_folder() -> Path:
    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("haystack-fbc"))


def fingerprint(*parts: object) -> str:
    """Return 16 hex digits that identify the JSON-serialisable ``parts``, in any process."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


Value = TypeVar("Value")


class lazy(Generic[Value]):
    """A cached property. ``functools.cached_property`` has a lock on Python 3.11, which all instances share."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: object = None) -> Value:
        value = vars(instance)[self._function.__name__] = self._function(instance)
        return value


Key = TypeVar("Key")


class LRUCache(Generic[Key, Value]):
    """An LRU cache, bounded by the sizes of its entries. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        """:param capacity: The most that the entries' sizes add up to."""
        self._capacity = capacity
        self._used = 0
        self._entries: OrderedDict[Key, tuple[Value, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Key) -> Value | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Key, value: Value, size: int = 1) -> None:
        with self._lock:
            if key not in self._entries and size <= self._capacity:
                self._entries[key] = value, size
                self._used += size
            while self._used > self._capacity:
                self._used -= self._entries.popitem(last=False)[1][1]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._used = 0
