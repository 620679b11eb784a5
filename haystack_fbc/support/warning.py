"""A warning that would otherwise be repeated for every query."""

import logging


class WarnsOnce:
    def __init__(self, logger: logging.Logger) -> None:
        self._logger, self._said = logger, set[str]()

    def __call__(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self._logger.warning("Warning: %s", message)
