"""Share files among the workers of a Dask cluster, which must see them under the same paths."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from scintra.batch.job import reduce_file
from scintra.batch.report import Report
from scintra.batch.tasks import Task
from scintra.config.recipe import Recipe
from scintra.errors import UsageError
from scintra.system.extras import optional
from scintra.system.logs import describe_fault, silence_libraries
from scintra.version import __version__


def run_on_cluster(tasks: Sequence[Task], recipe: Recipe, scheduler: str) -> Iterator[Report]:
    """Yield a report for each task, in order. One file's failure stops no other."""
    distributed = optional("distributed", "dask")
    try:
        client = distributed.Client(scheduler, timeout=10, set_as_default=False)
    except OSError, ValueError:
        raise UsageError(f"no Dask scheduler answers at {scheduler}; check the address") from None
    with client:
        absolute = [replace(t, source=t.source.absolute(), out=t.out.absolute()) for t in tasks]
        if absolute:
            _check_worker(
                client.submit(
                    _version_if_folder_exists, absolute[0].source.parent, pure=False
                ).result()
            )
        futures = client.map(_reduce, absolute, recipe=recipe, pure=False)
        for task, future in zip(tasks, futures, strict=True):
            try:
                yield future.result()
            except distributed.KilledWorker:
                yield Report(task.name, "failed", "each Dask worker that processed it crashed")


def _check_worker(version: str | None) -> None:
    if version is None:
        raise UsageError("the cluster's workers can't see IN; they need it under the same path")
    if version != __version__:
        raise UsageError(
            f"the cluster's workers have Scintra {version}, and this machine has {__version__}; "
            "install the same version on both"
        )


def _version_if_folder_exists(folder: Path) -> str | None:
    return __version__ if folder.exists() else None


def _reduce(task: Task, recipe: Recipe) -> Report:
    silence_libraries()
    try:
        return reduce_file(task, recipe)
    except Exception as error:  # noqa: BLE001 - the error is reported as this file's failure
        return Report(task.name, "failed", describe_fault(error))
