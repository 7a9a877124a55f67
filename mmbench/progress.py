"""A progress bar with the time left; plain lines where the output is a log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

SECONDS_BETWEEN_LINES = 30
log = logging.getLogger("mmbench")


@contextmanager
def progress(
    title: str, total: int, shown: bool = True, at_once: int = 1
) -> Iterator[Callable[..., None]]:
    """Show progress. Yields a function to call with the number of items just finished."""
    console = Console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[left]}"),
        console=console,
        redirect_stdout=False,
    )
    task = bar.add_task(title, total=total, left="")
    started = last_line = time.monotonic()
    done = 0

    def advance(count: int = 1) -> None:
        nonlocal done, last_line
        done += count
        now = time.monotonic()
        # The first item to finish took about as long as all that were begun with it.
        seconds_each = (now - started) / max(done, min(at_once, total))
        left = f"{timedelta(seconds=round(seconds_each * (total - done)))} left"
        bar.update(task, completed=done, left=left)
        due = done == total or now - last_line > SECONDS_BETWEEN_LINES
        if shown and due and not console.is_terminal:
            last_line = now
            log.info("%s: %d/%d, %s", title, done, total, left)

    if shown and console.is_terminal:
        with bar:
            yield advance
    else:
        yield advance
