"""What the catalog knows about a stored file, and how its content is checked against that."""

import hashlib
from dataclasses import dataclass
from typing import Protocol

import xxhash

from scintra.errors import DamagedFileError


class RowWithFile(Protocol):
    @property
    def file(self) -> str: ...
    @property
    def size(self) -> int: ...
    @property
    def sha256(self) -> str: ...
    @property
    def checksum(self) -> str: ...


@dataclass(frozen=True)
class StoredFile:
    key: str
    size: int
    sha256: str  # identifies the content, in the audit trail too
    checksum: str  # XXH3-128, which finds damage in a tenth of the time; empty before format 4

    @classmethod
    def of(cls, row: RowWithFile) -> StoredFile:
        return cls(row.file, row.size, row.sha256, row.checksum)


class ContentCheck:
    """Of a file that is being read: by its checksum if one is given, or else by its SHA-256."""

    def __init__(self, sha256: str, checksum: str = "") -> None:
        self._expected = checksum or sha256
        self._digest = xxhash.xxh3_128() if checksum else hashlib.sha256()
        self.update = self._digest.update

    def finish(self) -> None:
        if self._digest.hexdigest() != self._expected:
            raise DamagedFileError("its file has changed since it was stored")
