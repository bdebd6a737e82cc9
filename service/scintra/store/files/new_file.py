"""Write an object's file, and make it durable."""

import errno
import hashlib
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import BinaryIO

import xxhash

from scintra import limits
from scintra.store.files.digests import StoredFile
from scintra.store.files.names import NewKeys
from scintra.system.files import CHUNK_BYTES, make_folder, start_writing_out, sync_folder

AT_FLOOR = "the disk's free space is down to its floor"

# The disk writes one part while the next arrives. Later parts are larger, which costs it less.
_SMALLEST_PART, _LARGEST_PART = 256 * 1024, 2 * 1024**2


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
        self._size = self._room = self._flushed = 0
        self._floor, self._is_awaited = floor_bytes, is_awaited
        self._sha256, self._checksum = hashlib.sha256(), xxhash.xxh3_128()
        self._descriptor: int | None = None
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
            while rest:
                count = os.write(self._descriptor, rest[:CHUNK_BYTES])
                self._checksum.update(rest[:count])
                if not self._is_awaited:
                    self._sha256.update(rest[:count])
                rest = rest[count:]
                unflushed = self._size - len(rest) - self._flushed
                if unflushed >= min(max(self._flushed // 3, _SMALLEST_PART), _LARGEST_PART):
                    start_writing_out(self._descriptor, self._flushed, unflushed)
                    self._flushed += unflushed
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
                for start in range(0, self._size, CHUNK_BYTES):
                    self._sha256.update(os.pread(self._descriptor, CHUNK_BYTES, start))
        digests = self._sha256.hexdigest(), self._checksum.hexdigest()
        self._stored = StoredFile(self.key, self._size, *digests)
        return self._stored

    def read_back(self) -> BinaryIO:
        self.end()
        return FileIO(self._path)

    def sync(self) -> None:
        """Do now what `finish` would wait for. A fault is held until then."""
        with self._syncing:
            # Only once: after a failed fsync, another one may report success for lost data.
            if self._descriptor is not None and not (self._is_durable or self._sync_fault):
                try:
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
            raise OSError(errno.EFBIG, f"over the limit of {limits.OBJECT_BYTES >> 30} GiB")
        self._room -= size
        if self._room < 0:
            spare = shutil.disk_usage(self._folder).free - self._floor - size
            if spare < 0:
                raise OSError(errno.ENOSPC, AT_FLOOR)
            self._room = min(spare, 4 * 1024**2)  # others write too, so look again soon

    def _close(self) -> None:
        with self._syncing:  # another thread may be using the descriptor
            if self._descriptor is not None:
                os.close(self._descriptor)
                self._descriptor = None
