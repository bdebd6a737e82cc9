"""Do one job on each scan in a file or a folder, and account for every other file."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from scintra.batch.tree import list_tasks
from scintra.errors import RefusedError
from scintra.reports.scans import NotAScanError
from scintra.system.access import OPEN, Access
from scintra.system.logs import describe_fault
from scintra.system.pool import in_parallel
from scintra.system.progress import Watch

R = TypeVar("R")


@dataclass
class Survey(Generic[R]):
    done: dict[str, R] = field(default_factory=dict)  # by file
    refused: dict[str, str] = field(default_factory=dict)
    others: int = 0  # files that are not NM scans
    access: Access = OPEN  # what all the files that a report tells of allow


def survey(source: Path, out: Path, job: Callable[[Path], R], watch: Watch) -> Survey[R]:
    tasks, found = list_tasks(source, out), Survey[R]()
    outcomes: Iterator[R | Exception] = watch(
        in_parallel(job, [t.source for t in tasks]), len(tasks)
    )
    for task, outcome in zip(tasks, outcomes, strict=True):
        if isinstance(outcome, NotAScanError) and not task.alone:
            found.others += 1
            continue
        with suppress(OSError):  # then nothing was read from it
            found.access &= Access.of(task.source, out)
        if isinstance(outcome, Exception):
            found.refused[task.name] = describe_fault(outcome)
        else:
            found.done[task.name] = outcome
    if not (found.done or found.refused):
        raise RefusedError(f"{source} holds no NM emission scan")
    return found
