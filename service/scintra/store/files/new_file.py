"""Write an object's file, and make it durable."""

import errno
import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, FileIO
from pathlib import Path

import xxhash

from scintra import limits
from scintra.dicom.io.reading import DicomObject, read_bytes, read_file
from scintra.errors import OverSizeLimitError
from scintra.store.files.digests import StoredFile
from scintra.store.files.names import NewKeys
from scintra.system.files import (
    CHUNK_BYTES,
    Pieces,
    make_folder,
    start_writing_out,
    sync_folder,
    write_all,
)

AT_FLOOR = "the disk's free space is down to its floor"

# A file is written in whole parts, since Linux needs a third less time for large, aligned writes.
# The disk writes one part while the next arrives. The last part is hashed and read from memory.
_PART_BYTES = 1024**2


class NewFile:
    """A file being written. A fault is held until its `end`, so that a sender can be told of it.

    It is for one thread at a time, but once all is written, another thread may call `sync`.
    """

    def __init__(
        self, root: Path, floor_bytes: int, key: str | None = None, *, is_awaited: bool = False
    ) -> None:
        """If a sender awaits it, its SHA-256 waits for `end`, when another thread can sync it."""
        self.key = key or NewKeys().key(0)
        self._path = f"{root}/{self.key}"  # to build a Path takes longer than to open the file
        self._folder = self._path.rpartition("/")[0]
        self._size = self._room = 0
        self._last_part, self._last_part_start = BytesIO(), 0
        self._floor, self._is_awaited = floor_bytes, is_awaited
        self._sha256, self._checksum = hashlib.sha256(), xxhash.xxh3_128()
        self._descriptor: int | None = None
        self._writing, self._is_whole = threading.Lock(), False
        self._syncing, self._is_durable = threading.Lock(), False
        self._fault: OSError | None = None
        self._sync_fault: OSError | None = None
        self._stored: StoredFile | None = None
        try:
            if not os.path.isdir(self._folder):  # noqa: PTH112
                make_folder(Path(self._folder))
            self._descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError as error:
            self._fault = error

    def write(self, chunk: bytes | memoryview) -> None:
        if self._descriptor is None:
            return
        try:
            self._make_room(len(chunk))
            rest = memoryview(chunk)
            while len(rest) >= (missing := _PART_BYTES - self._last_part.tell()):
                self._write_part(self._descriptor, [self._last_part.getvalue(), rest[:missing]])
                self._last_part, rest = BytesIO(), rest[missing:]
            self._last_part.write(rest)
        except OSError as error:
            self._fault = error
            self.discard()

    def end(self) -> StoredFile:
        """Nothing more will be written. The file is not yet durable, but it can be read.

        Like `finish`, this raises the OSError that spoilt the file, and may be called again.
        """
        if self._stored:
            return self._stored
        if self._descriptor is None:
            raise self._fault or OSError(errno.EBADF, "the file was discarded")
        if self._is_awaited:
            with self._discarding_on_fault():
                for start in range(0, self._last_part_start, CHUNK_BYTES):
                    self._sha256.update(os.pread(self._descriptor, CHUNK_BYTES, start))
        self._sha256.update(last_part := self._last_part.getvalue())
        self._checksum.update(last_part)
        digests = self._sha256.hexdigest(), self._checksum.hexdigest()
        self._stored = StoredFile(self.key, self._size, *digests)
        return self._stored

    def read_back(self) -> DicomObject:
        """Parse it, which another thread's `sync` does not delay."""
        self.end()
        if self._descriptor is not None:
            if not self._last_part_start:
                return read_bytes(self._last_part.getvalue())
            with self._discarding_on_fault():
                self._write_last_part(self._descriptor)
        return read_file(FileIO(self._path))

    def sync(self) -> None:
        """Do now what `finish` would wait for. A fault is held until then."""
        with self._syncing:
            # Only once: after a failed fsync, another one may report success for lost data.
            if self._descriptor is not None and not (self._is_durable or self._sync_fault):
                try:
                    self._write_last_part(self._descriptor)
                    os.fsync(self._descriptor)
                    sync_folder(self._folder)
                    self._is_durable = True
                except OSError as error:
                    self._sync_fault = error

    def finish(self) -> StoredFile:
        """Make the file and its name durable, or raise the OSError that prevented it."""
        stored = self.end()
        if self._descriptor is not None:
            self.sync()
            with self._discarding_on_fault():
                if self._sync_fault:
                    raise self._sync_fault
            self._close()
        return stored

    def discard(self) -> None:
        self._stored = None
        if self._descriptor is not None or self._fault is None:
            self._close()
            Path(self._path).unlink(missing_ok=True)

    def _write_part(self, descriptor: int, pieces: Pieces) -> None:
        for piece in pieces:
            if not self._is_awaited:
                self._sha256.update(piece)
            self._checksum.update(piece)
        write_all(descriptor, pieces, self._last_part_start)
        start_writing_out(descriptor, self._last_part_start, _PART_BYTES)
        self._last_part_start += _PART_BYTES

    def _write_last_part(self, descriptor: int) -> None:
        with self._writing:
            if not self._is_whole:
                write_all(descriptor, [self._last_part.getvalue()], self._last_part_start)
                self._is_whole = True

    @contextmanager
    def _discarding_on_fault(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._fault = error
            self.discard()
            raise

    def _make_room(self, size: int) -> None:
        self._size += size
        if self._size > limits.OBJECT_BYTES:
            raise OverSizeLimitError(
                errno.EFBIG, f"over the limit of {limits.OBJECT_BYTES >> 30} GiB"
            )
        self._room -= size
        if self._room < 0:
            unwritten = self._last_part.tell() + size
            spare = shutil.disk_usage(self._folder).free - self._floor - unwritten
            if spare < 0:
                raise OSError(errno.ENOSPC, AT_FLOOR)
            self._room = min(spare, 4 * 1024**2)  # others write too, so look again soon

    def _close(self) -> None:
        with self._syncing:  # another thread may be using the descriptor
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor, self._last_part = None, BytesIO()
