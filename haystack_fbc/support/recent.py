"""A cache of the entries that were used last, which threads may share."""

import threading
from collections import OrderedDict
from typing import Generic, TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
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
