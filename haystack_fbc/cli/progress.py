"""A progress bar on standard error, shown only on a terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from haystack_fbc.cli.running import tell

_SECONDS_BETWEEN_LINES = 1


@contextmanager
def progress_bar(
    description: str, total: int, *, shown: bool = True, in_logs: bool = False
) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and give a function to call with the number of newly finished items.

    :param in_logs: If there is no terminal, print a line now and then instead.
    """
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
