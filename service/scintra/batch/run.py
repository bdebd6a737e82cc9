"""Process files in parallel on this machine's cores."""

from collections.abc import Iterator, Sequence
from functools import partial

from scintra.batch.job import reduce_file
from scintra.batch.report import Report
from scintra.batch.tasks import Task
from scintra.config.recipe import Recipe
from scintra.system.pool import in_parallel


def run_batch(tasks: Sequence[Task], recipe: Recipe, jobs: int | None) -> Iterator[Report]:
    """Yield a report for each task, in order."""
    outcomes = in_parallel(partial(reduce_file, recipe=recipe), tasks, jobs)
    for task, outcome in zip(tasks, outcomes, strict=True):
        yield outcome if isinstance(outcome, Report) else Report(task.name, "failed", str(outcome))
