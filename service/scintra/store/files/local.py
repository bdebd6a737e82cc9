"""Object files, under generated names that use nothing that a sender wrote."""

import errno
import hashlib
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from pathlib import Path
from typing import BinaryIO, cast

from scintra import limits
from scintra.errors import DamagedFileError
from scintra.store.catalog.rows import DeliveryRow, Description
from scintra.system.files import (
    is_temporary,
    make_folder,
    read_chunks,
    start_writing_out,
    sync_folder,
)

_USUAL_FLOOR_BYTES = 1024**3
_PIECE_BYTES = 512 * 1024  # small enough to be hashed while it is in the processor's cache
_FLUSH_BYTES = 2 * 1024**2
_AT_FLOOR = "the disk's free space is down to its floor"


def floor_for(folder: Path, min_free_mb: int | None) -> int:
    """The floor is the free space that new objects must leave on the disk."""
    if min_free_mb is None:
        return min(_USUAL_FLOOR_BYTES, shutil.disk_usage(folder).total // 10)
    return min_free_mb * 1024**2


@dataclass(frozen=True)
class StoredFile:
    key: str
    size: int
    sha256: str

    @classmethod
    def of(cls, row: Description | DeliveryRow) -> StoredFile:
        return cls(row.file, row.size, row.sha256)


@dataclass(frozen=True)
class ObjectFiles:
    """Objects in a local folder."""

    root: Path
    floor_bytes: int  # free space that new objects must leave

    def path(self, key: str) -> Path:
        return self.root / key

    def open(self, key: str) -> BinaryIO:
        return self.path(key).open("rb", buffering=0)

    def publish(self, key: str) -> None:
        """Move a finished file from `root` to where objects are kept, if that is elsewhere."""

    def drop_from_cache(self, key: str) -> None:
        """Free a file's pages for the next object, which would otherwise push out the catalog's."""
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError), self.path(key).open("rb", buffering=0) as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def keys(self) -> Iterator[str]:
        return (str(file.relative_to(self.root)) for file in self.root.glob("*/*/*.dcm"))

    def check_ready(self) -> None:
        if shutil.disk_usage(self.root).free <= self.floor_bytes:
            raise OSError(errno.ENOSPC, _AT_FLOOR)

    def check_writable(self) -> None:
        """Raises what would stop an object from being written to the disk."""
        self.check_ready()
        with tempfile.TemporaryFile(dir=self.root, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())

    def receive(self) -> NewFile:
        return NewFile(self, self.floor_bytes)

    def put(self, chunks: Iterable[bytes | memoryview], key: str | None = None) -> StoredFile:
        """Store a result. It may use half of the floor, so that accepted work can finish."""
        file = NewFile(self, self.floor_bytes // 2, key)
        try:
            for chunk in chunks:
                file.write(chunk)
            stored = file.finish()
            self.publish(stored.key)
        except BaseException:
            file.discard()
            raise
        return stored

    def checked_chunks(self, key: str, sha256: str) -> Iterator[bytes]:
        """A file's content. The last chunk is held back unless the whole has the right hash."""
        digest, held = hashlib.sha256(), b""
        with _as_damage():
            for chunk in read_chunks(self.open(key)):
                digest.update(chunk)
                if held:
                    yield held
                held = chunk
        _check(digest.hexdigest(), sha256)
        yield held

    def open_checked(self, key: str, sha256: str) -> BinaryIO:
        """The file, at its start, once all of it has been found to have the right hash."""
        with _as_damage(), ExitStack() as on_failure:
            file = on_failure.enter_context(self.open(key))
            _check(hashlib.file_digest(cast(FileIO, file), "sha256").hexdigest(), sha256)
            file.seek(0)
            on_failure.pop_all()
        return file

    def fault_in(self, key: str, sha256: str) -> str | None:
        """Read a file again, and say what is wrong with it, if anything."""
        try:
            self.open_checked(key, sha256).close()
        except DamagedFileError as error:
            return str(error)
        return None

    def room_for_results(self) -> int:
        return shutil.disk_usage(self.root).free - self.floor_bytes // 2

    def delete(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)

    def set_aside_unlisted(self, known_from: Callable[[str], Collection[str]], to: Path) -> int:
        """Move out the newest files that no row names, as a crash can leave. None is deleted."""
        days = sorted(self.root.glob("2???-??-??"))[-2:]
        hours = sorted(hour for day in days for hour in day.glob("[0-2][0-9]"))[-2:]
        if not hours:
            return 0
        known = known_from(str(hours[0].relative_to(self.root)))
        files = (file for hour in hours for file in hour.glob("*.dcm"))
        unlisted = [file for file in files if str(file.relative_to(self.root)) not in known]
        for file in unlisted:
            make_folder(to)
            file.rename(to / file.name)
        return len(unlisted)


class NewFile:
    """A file being written. A fault is held until `finish`, so that a sender can be told of it."""

    def __init__(self, files: ObjectFiles, floor_bytes: int, key: str | None = None) -> None:
        self.key = key or f"{time.strftime('%Y-%m-%d/%H', time.gmtime())}/{uuid.uuid4().hex}.dcm"
        self.path = files.path(self.key)
        self._size = self._room = self._flushed = 0
        self._floor = floor_bytes
        self._digest = hashlib.sha256()
        self._descriptor: int | None = None
        self._fault: OSError | None = None
        self._stored: StoredFile | None = None
        try:
            make_folder(self.path.parent)
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError as error:
            self._fault = error

    def write(self, chunk: bytes | memoryview) -> None:
        if self._descriptor is None:
            return
        try:
            self._make_room(len(chunk))
            rest = memoryview(chunk)
            while rest:
                count = os.write(self._descriptor, rest[:_PIECE_BYTES])
                self._digest.update(rest[:count])
                rest = rest[count:]
                if (unflushed := self._size - len(rest) - self._flushed) >= _FLUSH_BYTES:
                    start_writing_out(self._descriptor, self._flushed, unflushed)
                    self._flushed += unflushed
        except OSError as error:
            self._fault = error
            self.discard()

    def finish(self) -> StoredFile:
        """Make the file and its name durable, or raise the OSError that prevented it.

        It may be called again, and then has the same outcome.
        """
        if self._stored:
            return self._stored
        if self._descriptor is None:
            raise self._fault or OSError(errno.EBADF, "the file was discarded")
        try:
            os.fsync(self._descriptor)
            sync_folder(self.path.parent)
        except OSError as error:
            self._fault = error
            self.discard()
            raise
        self._close()
        self._stored = StoredFile(self.key, self._size, self._digest.hexdigest())
        return self._stored

    def discard(self) -> None:
        self._stored = None
        if self._descriptor is not None or self._fault is None:
            self._close()
            self.path.unlink(missing_ok=True)

    def _make_room(self, size: int) -> None:
        self._size += size
        if self._size > limits.OBJECT_BYTES:
            raise OSError(errno.EFBIG, f"over the limit of {limits.OBJECT_BYTES >> 30} GiB")
        self._room -= size
        if self._room < 0:
            spare = shutil.disk_usage(self.path.parent).free - self._floor - size
            if spare < 0:
                raise OSError(errno.ENOSPC, _AT_FLOOR)
            self._room = min(spare, 4 * 1024**2)  # others write too, so look again soon

    def _close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def _check(found: str, stored: str) -> None:
    if found != stored:
        raise DamagedFileError("its file has changed since it was stored")


@contextmanager
def _as_damage() -> Iterator[None]:
    """A file that can't be read is damaged, unless the fault is the machine's and will pass."""
    try:
        yield
    except OSError as error:
        if is_temporary(error) or error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise
        raise DamagedFileError(f"its file can't be read: {error.strerror}") from None
