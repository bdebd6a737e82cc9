"""Keep each scan's bulky results on disk, so that memory does not grow with the cohort."""

import os
import pickle
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from tempfile import TemporaryFile
from typing import IO, Any
from weakref import finalize


class Shelf:
    """A file with no name, which only this process can read. It lasts while anything is on it."""

    def __init__(self) -> None:
        self.file: IO[bytes] = TemporaryFile()  # noqa: SIM115
        finalize(self, self.file.close)

    def put[T](self, value: T) -> Shelved[T]:
        start = self.file.seek(0, os.SEEK_END)
        pickle.dump(value, self.file)
        return Shelved(self, start)


@dataclass(frozen=True)
class Shelved[T]:
    shelf: Shelf
    start: int

    def load(self) -> T:
        self.shelf.file.seek(self.start)
        value: T = pickle.load(self.shelf.file)
        return value


@dataclass(frozen=True)
class ShelvedTable:
    """Rows that are read one scan at a time, as often as needed."""

    by_scan: Mapping[int, Shelved[list[dict[str, Any]]]]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for number, rows in self.by_scan.items():
            yield from ({"scan": number, **row} for row in rows.load())

    def __bool__(self) -> bool:
        return bool(self.by_scan)
