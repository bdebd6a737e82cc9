"""Settle, before the work is shared out, what no file shows when it is read alone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pydicom import Dataset

from scintra.batch.formats import data_files_of, file_key, left_out
from scintra.batch.patients import (
    ObjectToHide,
    StudyMember,
    with_pseudonyms_apart,
    with_studies_apart,
)
from scintra.batch.tree import Task
from scintra.config.recipe import Recipe
from scintra.dicom.attributes import text
from scintra.dicom.frames import SEQUENCE_TYPES, why_no_target
from scintra.dicom.kinds import ObjectKind, acquisition_type, kind_of
from scintra.dicom.pseudonyms import read_secret
from scintra.dicom.reading import read_file
from scintra.errors import RefusedError

T = TypeVar("T")


def planned(tasks: Sequence[Task], recipe: Recipe) -> list[Task]:
    if recipe.thin and not recipe.thin.fractions:
        tasks = _without_split_sequences(tasks)
    if recipe.deidentify:
        secret = read_secret(recipe.deidentify.secret_file)
        found = _from_headers(tasks, lambda dataset: ObjectToHide.of(dataset, secret))
        return with_pseudonyms_apart(tasks, dict(found))
    tasks = _without_bare_pixels(tasks)
    if len(tasks) < 2:
        return tasks
    return with_studies_apart(tasks, dict(_from_headers(tasks, StudyMember.of)))


def _from_headers(tasks: Sequence[Task], read: Callable[[Dataset], T]) -> Iterator[tuple[Task, T]]:
    for task in tasks:
        with suppress(OSError, RefusedError):  # its job reports that
            if task.source.is_file():
                yield task, read(read_file(task.source).dataset)


def _without_bare_pixels(tasks: Sequence[Task]) -> list[Task]:
    """A file of bare pixels can have any name. Only its header says what it is."""
    headers: dict[str, str] = {}
    for task in tasks:
        with suppress(OSError):  # its job reports that
            if task.source.is_file():
                headers |= dict.fromkeys(data_files_of(task.source), task.name)

    def judged(task: Task) -> Task:
        if header := headers.get(file_key(task.source)):
            return replace(task, not_copied=left_out(f"it holds the pixels of {header}"))
        return task

    return list(map(judged, tasks))


def _without_split_sequences(tasks: Sequence[Task]) -> list[Task]:
    """Each part of a sequence may have a header that says it is whole. Their series shows it."""

    def part(dataset: Dataset) -> tuple[str, str, str]:
        kind = acquisition_type(dataset) if kind_of(dataset) is ObjectKind.EMISSION else ""
        return kind, text(dataset, "SeriesInstanceUID"), text(dataset, "SOPInstanceUID")

    parts = dict(_from_headers(tasks, part))
    instances: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
    for kind, series, instance in parts.values():
        if kind in SEQUENCE_TYPES and series:
            instances[kind, series].add(instance)
    refusals = {
        task: why_no_target(f"its series has {count} {kind} objects in IN")
        for task, (kind, series, _) in parts.items()
        if (count := len(instances[kind, series])) > 1
    }
    return [replace(task, refusal=refusals.get(task, task.refusal)) for task in tasks]
