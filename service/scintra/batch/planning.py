"""Make the decisions that depend on several files, before the files go to the workers."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from pydicom import Dataset

from scintra.batch.other_formats import data_files_of, file_key, not_dicom_reason
from scintra.batch.patients import (
    ObjectToDeidentify,
    StudyMember,
    with_rows_of_their_own,
    with_separate_pseudonyms,
    with_separate_studies,
)
from scintra.batch.tasks import Task
from scintra.config.recipe import Recipe, Thin
from scintra.dicom.deidentify.pseudonyms import read_secret
from scintra.dicom.io.attributes import text
from scintra.dicom.io.reading import read_file
from scintra.dicom.nm.frames import sequence_type, target_counts_refusal
from scintra.dicom.nm.kinds import ObjectKind, kind_of
from scintra.errors import RefusedError
from scintra.pipeline.shared_rows import RowUser
from scintra.protocols.patients import read_patients


def planned(tasks: Sequence[Task], recipe: Recipe) -> list[Task]:
    if recipe.aims_at_counts:
        tasks = _refuse_split_acquisitions(tasks)
    if (thin := recipe.thin) and thin.patients:
        table = read_patients(thin.patients)
        users = dict(_from_headers(tasks, lambda dataset: _row_user(dataset, thin)))
        tasks = with_rows_of_their_own(tasks, users, table)
    if recipe.deidentify:
        secret = read_secret(recipe.deidentify.secret_file)
        found = _from_headers(tasks, lambda dataset: ObjectToDeidentify.of(dataset, secret))
        return with_separate_pseudonyms(tasks, dict(found))
    tasks = _skip_raw_data_files(tasks)
    if len(tasks) < 2:
        return tasks
    return with_separate_studies(tasks, dict(_from_headers(tasks, StudyMember.of)))


def _row_user(dataset: Dataset, thin: Thin) -> RowUser | None:
    return RowUser.of(dataset, thin) if kind_of(dataset) is ObjectKind.EMISSION else None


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


def _refuse_split_acquisitions(tasks: Sequence[Task]) -> list[Task]:
    """Refuse target counts for an acquisition that is split over several objects of a series.

    The header of each object may describe it as complete, so only the series shows the split.
    """

    def part(dataset: Dataset) -> tuple[str, str, str]:
        kind = sequence_type(dataset)
        return kind, text(dataset, "SeriesInstanceUID"), text(dataset, "SOPInstanceUID")

    parts = dict(_from_headers(tasks, part))
    instances: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for kind, series, instance in parts.values():
        if kind and series:
            instances[kind, series].add(instance)
    refusals = {
        task: target_counts_refusal(f"its series has {count} {kind} objects in IN")
        for task, (kind, series, _) in parts.items()
        if (count := len(instances[kind, series])) > 1
    }
    return [replace(task, refusal=refusals.get(task, task.refusal)) for task in tasks]
