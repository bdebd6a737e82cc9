"""Show the progress of a long job."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

ShowProgress = Callable[[Iterator[Any], int], Iterator[Any]]  # given steps and their total


_SECONDS_BETWEEN_LINES = 20


def with_progress_in_logs[T](steps: Iterator[T], total: int) -> Iterator[T]:
    """As `with_progress`; but with no terminal, a long job prints a line now and then."""
    started = printed = time.monotonic()
    for done, step in enumerate(with_progress(steps, total), 1):
        now = time.monotonic()
        if not sys.stderr.isatty() and now - printed > _SECONDS_BETWEEN_LINES and done < total:
            printed, left = now, (now - started) / done * (total - done)
            print(f"scintra: {done} of {total} done; about {left:.0f} s left", file=sys.stderr)
        yield step


def with_progress[T](steps: Iterator[T], total: int) -> Iterator[T]:
    if not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return iter(track(steps, "Working", total, console=Console(stderr=True), transient=True))
