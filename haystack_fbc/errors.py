"""The errors and warnings that a user can act on. The commands print them without a traceback."""

import logging
from typing import TypeVar

Error = TypeVar("Error", bound=BaseException)


class FBCError(Exception):
    """The base class of the errors that a user can mend, such as bad input or a missing model.

    Inside a pipeline, Haystack wraps the error in its own, and ours is the ``__cause__``.
    """


class InputError(FBCError, ValueError):
    """A file, row, query or argument cannot be used."""


class ModelError(FBCError):
    """A checkpoint, backbone or entity model cannot be loaded."""


class StoreError(FBCError):
    """An index cannot be opened or written."""


class UnknownIdError(InputError):
    """No document has the id, or the standing filter hides the one that does."""


class BadFilterError(InputError):
    """A filter is malformed, or compares values that cannot be compared."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"The filter cannot be used: {self.reason}"


class UnavailableError(StoreError):
    """An index's server is down, busy, or refuses the login, or its folder is away."""


def cause_of(error: BaseException, kind: type[Error]) -> Error | None:
    """Return the first error of this kind in the chain of causes. A pipeline wraps what its components raise."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, kind):
            return cause
        cause = cause.__cause__
    return None


class WarnsOnce:
    """Logs each warning once, which would otherwise be repeated for every query."""

    def __init__(self, logger: logging.Logger) -> None:
        self._logger, self._said = logger, set[str]()

    def __call__(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._logger.warning("Warning: %s", message)
