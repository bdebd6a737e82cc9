"""Show the progress of a long job."""

import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

ShowProgress = Callable[[Iterator[Any], int], Iterator[Any]]  # given steps and their total


def with_progress(steps: Iterator[T], total: int) -> Iterator[T]:
    if not sys.stderr.isatty():
        return steps
    from rich.console import Console
    from rich.progress import track

    return iter(track(steps, "Working", total, console=Console(stderr=True), transient=True))
