"""A stored file that another process can open, without the catalog."""

from dataclasses import dataclass
from typing import BinaryIO

from scintra.store.files.digests import StoredFile
from scintra.store.files.local import ObjectFiles


@dataclass(frozen=True)
class FileHandle:
    files: ObjectFiles
    file: StoredFile

    def open_checked(self) -> BinaryIO:
        return self.files.open_checked(self.file)
