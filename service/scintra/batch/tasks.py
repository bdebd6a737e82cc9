"""List the files to work on, and where each one's results go."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scintra.errors import UsageError
from scintra.system.files import is_partial


@dataclass(frozen=True)
class Task:
    source: Path
    out: Path
    name: str  # its path within IN
    is_single_file: bool = False  # IN is this file, so it is an error if it is not DICOM
    among_inputs: bool = False  # its results go to a folder that holds inputs
    uids_by_patient: bool = False  # another patient has one of its UIDs too
    refusal: str = ""  # why it is refused, if planning refused it
    skip_reason: str = ""  # why it is skipped, if it is not DICOM

    @property
    def target(self) -> Path:
        return self.out / self.name


def list_tasks(source: Path, out: Path) -> list[Task]:
    if not source.exists():
        raise UsageError(f"{source} does not exist")
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file; OUT must be a folder")
    if not source.is_dir():
        return [Task(source, out, source.name, is_single_file=True)]
    if source.resolve() == out.resolve():
        raise UsageError("OUT is the same folder as IN; results need a folder of their own")
    names = [path.relative_to(source) for path in _walk(source, out)]
    inputs = {Path(os.path.realpath(source / name)).parent for name in names}
    mirrors = {name.parent for name in names}
    shared = {folder for folder in mirrors if Path(os.path.realpath(out / folder)) in inputs}
    return [
        Task(source / name, out, str(name), among_inputs=name.parent in shared) for name in names
    ]


def _walk(root: Path, out: Path) -> Iterator[Path]:
    """Follow links, visit each folder once, and stay out of OUT. Unreadable folders are listed."""
    seen = {os.path.realpath(out)}
    pending = [root]
    linked: list[Path] = []
    while pending or linked:
        # Links come last, so that a folder is mirrored under its own name.
        folder = (pending or linked).pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(folder.iterdir())
        except OSError:
            yield folder
            continue
        for entry in entries:
            if os.path.isdir(entry):  # noqa: PTH112 - unlike Path.is_dir, it never raises
                (linked if entry.is_symlink() else pending).append(entry)
            elif not is_partial(entry.name):
                yield entry
