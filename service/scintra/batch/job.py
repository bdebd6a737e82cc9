"""Apply a recipe to one file, and write the results without replacing anything of the user's."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path

import xxhash

from scintra.batch.report import Report, Written
from scintra.batch.tree import Task
from scintra.config.recipe import Recipe
from scintra.dicom.attributes import text
from scintra.dicom.conversion import file_chunks
from scintra.dicom.encoding import Chunk
from scintra.dicom.provenance import made_by_scintra
from scintra.dicom.reading import read_file
from scintra.errors import NotDicomError, RefusedError, ScintraError, UnreadableError
from scintra.system.files import read_chunks, write_atomically

_EXTENSIONS = (".dcm", ".dicom", ".ima")


def reduce_file(task: Task, recipe: Recipe) -> Report:
    from scintra.pipeline.apply import apply_recipe  # here, so that only workers load numba

    if task.source.is_dir():
        return Report(task.name, "failed", "this folder can't be read")
    if not task.source.is_file():
        return Report(task.name, "skipped", "it is a broken link, or not a regular file")
    try:
        source = read_file(task.source)
        if "DirectoryRecordSequence" in source.dataset:
            return Report(task.name, "skipped", "a DICOMDIR would not describe the new files")
        written = []
        for result in apply_recipe(source, recipe, take_thinned=True):
            if result.unchanged:
                return _copy(task)
            target = _tagged(task.target, result.file_tag or "sim")
            if recipe.deidentify:  # files and folders are often named after patients
                keys = ("PatientID", "StudyInstanceUID", "SOPInstanceUID")
                patient, study, instance = (text(result.dicom.dataset, key) for key in keys)
                target = _tagged(
                    task.out / patient / study / f"{instance}.dcm", result.file_tag or "sim"
                )
            there = _write(target, file_chunks(result.dicom).copy)
            written.append(Written(str(target), result.label, there, result.facts))
            del result
    except NotDicomError as error:
        if task.alone or recipe.deidentify:
            return Report(task.name, "refused" if task.alone else "skipped", str(error))
        return _copy(task)
    except RefusedError as error:
        return Report(task.name, "refused", str(error))
    if not written:
        return Report(task.name, "skipped", "it is not an NM scan")
    return Report(task.name, "reduced" if written[0].facts else "copied", results=tuple(written))


def _copy(task: Task) -> Report:
    there = _write(task.target, lambda: read_chunks(task.source))
    return Report(task.name, "copied", results=(Written(str(task.target), "unchanged", there),))


def _tagged(path: Path, tag: str) -> Path:
    """Results never have their source's name, which could pass for the real scan."""
    extension = path.suffix if path.suffix.lower() in _EXTENSIONS else ""
    return path.with_name(f"{path.name.removesuffix(extension)}_{tag}{extension}")


def _write(target: Path, content: Callable[[], Iterable[Chunk]]) -> bool:
    """Write a file, unless it is there already; return whether it was."""
    if os.path.lexists(target):
        if _digest(read_chunks(target)) == _digest(content()):
            return True
        if not _is_earlier_result(target):
            raise ScintraError(f"{target} exists with other content, and was left as it is")
    write_atomically(target, content())
    return False


def _is_earlier_result(path: Path) -> bool:
    try:
        return made_by_scintra(read_file(path).dataset)
    except UnreadableError:
        return "_sim" in path.name or "_dn" in path.name


def _digest(chunks: Iterable[Chunk]) -> bytes:
    digest = xxhash.xxh3_128()
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()
