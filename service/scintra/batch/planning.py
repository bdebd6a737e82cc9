"""Make the decisions that depend on several files, before the files go to the workers."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydicom import Dataset

from scintra.batch.other_formats import data_files_of, file_key, not_dicom_reason
from scintra.batch.patients import (
    ObjectToDeidentify,
    StudyMember,
    with_separate_pseudonyms,
    with_separate_studies,
)
from scintra.batch.tasks import Task
from scintra.config.recipe import Recipe
from scintra.dicom.deidentify.pseudonyms import read_secret
from scintra.dicom.io.reading import read_file
from scintra.errors import RefusedError
from scintra.pipeline.across_scans import refusals_across_scans


def planned(tasks: Sequence[Task], recipe: Recipe) -> list[Task]:
    refusals = refusals_across_scans(recipe, lambda: _from_headers(tasks, lambda header: header))
    tasks = [replace(task, refusal=refusals.get(task, task.refusal)) for task in tasks]
    if recipe.deidentify:
        secret = read_secret(recipe.deidentify.secret_file)
        found = _from_headers(tasks, lambda dataset: ObjectToDeidentify.of(dataset, secret))
        return with_separate_pseudonyms(tasks, dict(found))
    tasks = _skip_raw_data_files(tasks)
    if len(tasks) < 2:
        return tasks
    return with_separate_studies(tasks, dict(_from_headers(tasks, StudyMember.of)))


def _from_headers[T](
    tasks: Sequence[Task], read: Callable[[Dataset], T]
) -> Iterator[tuple[Task, T]]:
    for task in tasks:
        with suppress(OSError, RefusedError):  # the file's own job reports the error
            if task.source.is_file():
                yield task, read(read_file(task.source).dataset)


def _skip_raw_data_files(tasks: Sequence[Task]) -> list[Task]:
    """Skip the raw data files that header files name. They can't be recognised in any other way."""
    headers: dict[str, str] = {}
    for task in tasks:
        with suppress(OSError):  # the file's own job reports the error
            if task.source.is_file():
                headers |= dict.fromkeys(data_files_of(task.source), task.name)

    def updated(task: Task) -> Task:
        if header := headers.get(file_key(task.source)):
            return replace(task, skip_reason=not_dicom_reason(f"it holds the pixels of {header}"))
        return task

    return list(map(updated, tasks))
