"""The scans that a report or a study is made from: files, or objects in a node's store."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Protocol

from scintra.batch.tasks import list_tasks


class StoredScan(Protocol):
    """An object in a node's store. It can be passed to a worker process."""

    def open_checked(self) -> BinaryIO:
        """Its file, once the hash has been checked."""


ScanFile = Path | StoredScan


@dataclass(frozen=True)
class Cohort:
    place: str  # where the scans are, for messages
    files: dict[str, ScanFile]  # by name
    is_single_file: bool = False  # the user named it, so it is an error if it is no scan
    missing: dict[str, str] = field(default_factory=dict)  # asked for, with why it isn't here

    @classmethod
    def of_path(cls, source: Path, out: Path) -> Cohort:
        tasks = list_tasks(source, out)
        files: dict[str, ScanFile] = {task.name: task.source for task in tasks}
        return cls(str(source), files, any(task.is_single_file for task in tasks))
