"""Progress as a bar on a terminal or in a notebook, and as plain log lines elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

log = logging.getLogger(__name__)

SECONDS_BETWEEN_LINES = 10


@contextmanager
def progress(label: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yields a function to call with each amount of work done."""
    console = Console(stderr=True)
    drawn = console.is_terminal or console.is_jupyter
    with Progress(console=console, disable=not drawn, transient=True) as bar:
        task = bar.add_task(label, total=total)
        last_line = time.monotonic()

        def advance(amount: float) -> None:
            nonlocal last_line
            bar.advance(task, amount)
            if not drawn and time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                log.info("%s: %.0f %%", label, bar.tasks[0].percentage)

        yield advance
