"""A property that is worked out once, when it is first read."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class lazy(Generic[Value]):
    """As ``functools.cached_property``, whose lock on Python 3.11 makes all threads and instances take turns."""

    def __init__(self, function: Callable[[Any], Value]) -> None:
        self._function = function
        self.__doc__ = function.__doc__

    def __get__(self, instance: Any, owner: object = None) -> Value:
        value = vars(instance)[self._function.__name__] = self._function(instance)
        return value
