"""Run one job on each scan in a file or folder, and record the files refused or skipped."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from scintra.batch.tasks import list_tasks
from scintra.errors import RefusedError
from scintra.evidence.reports.scans import NotAScanError
from scintra.system.access import OPEN, Access
from scintra.system.logs import describe_fault
from scintra.system.pool import in_parallel
from scintra.system.progress import ShowProgress

R = TypeVar("R")


@dataclass
class ScanResults(Generic[R]):
    done: dict[str, R] = field(default_factory=dict)  # by file name
    refused: dict[str, str] = field(default_factory=dict)
    skipped: int = 0  # files that are not NM scans
    access: Access = OPEN  # the report's permissions: no wider than those of any source file


def process_scans(
    source: Path, out: Path, job: Callable[[Path], R], watch: ShowProgress
) -> ScanResults[R]:
    tasks, results = list_tasks(source, out), ScanResults[R]()
    outcomes: Iterator[R | Exception] = watch(
        in_parallel(job, [t.source for t in tasks]), len(tasks)
    )
    for task, outcome in zip(tasks, outcomes, strict=True):
        if isinstance(outcome, NotAScanError) and not task.is_single_file:
            results.skipped += 1
            continue
        with suppress(OSError):  # an unreadable file adds nothing to the report
            results.access &= Access.of(task.source, out)
        if isinstance(outcome, Exception):
            results.refused[task.name] = describe_fault(outcome)
        else:
            results.done[task.name] = outcome
    if not (results.done or results.refused):
        raise RefusedError(f"{source} holds no NM emission scan")
    return results
