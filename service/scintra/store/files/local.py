"""Object files in a local folder."""

import errno
import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import FileIO
from itertools import count, takewhile
from pathlib import Path
from typing import BinaryIO

from scintra.errors import DamagedFileError
from scintra.store.files.digests import ContentCheck, StoredFile
from scintra.store.files.names import NewKeys
from scintra.store.files.new_file import AT_FLOOR, NewFile
from scintra.system.files import (
    CHUNK_BYTES,
    make_folder,
    read_chunks,
)
from scintra.system.shortages import is_temporary

_USUAL_FLOOR_BYTES = 1024**3


def floor_for(folder: Path, min_free_mb: int | None) -> int:
    """The floor is the free space that new objects must leave on the disk."""
    if min_free_mb is None:
        return min(_USUAL_FLOOR_BYTES, shutil.disk_usage(folder).total // 10)
    return min_free_mb * 1024**2


@dataclass(frozen=True)
class ObjectFiles:
    """Objects in a local folder."""

    root: Path
    floor_bytes: int  # free space that new objects must leave

    def path(self, key: str) -> Path:
        return self.root / key

    def open(self, key: str) -> BinaryIO:
        return FileIO(f"{self.root}/{key}")  # to build a Path takes longer than to open the file

    def publish(self, key: str) -> None:
        """Move a finished file from `root` to where objects are kept, if that is elsewhere."""

    def drop_from_cache(self, key: str) -> None:
        """Free a file's pages for the next object, which would otherwise push out the catalog's."""
        if hasattr(os, "posix_fadvise"):
            with suppress(OSError), FileIO(f"{self.root}/{key}") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def keys(self) -> Iterator[str]:
        return (str(file.relative_to(self.root)) for file in self.root.glob("*/*/*.dcm"))

    def check_ready(self) -> None:
        if shutil.disk_usage(self.root).free <= self.floor_bytes:
            raise OSError(errno.ENOSPC, AT_FLOOR)

    def check_writable(self) -> None:
        """Raises what would stop an object from being written to the disk."""
        self.check_ready()
        with tempfile.TemporaryFile(dir=self.root, buffering=0) as file:
            file.write(bytes(4096))
            os.fsync(file.fileno())

    def receive(self) -> NewFile:
        return NewFile(self.root, self.floor_bytes, is_awaited=True)

    def put(self, chunks: Iterable[bytes | memoryview], key: str | None = None) -> StoredFile:
        """Store a result. It may use half of the floor, so that accepted work can finish."""
        file = NewFile(self.root, self.floor_bytes // 2, key)
        try:
            for chunk in chunks:
                file.write(chunk)
            stored = file.finish()
            self.publish(stored.key)
        except BaseException:
            file.discard()
            raise
        return stored

    def checked_chunks(self, file: StoredFile) -> Iterator[bytes]:
        """A file's content. The last chunk is held back unless the whole is intact."""
        check, held = ContentCheck(file.sha256, file.checksum), b""
        with _as_damage():
            for chunk in read_chunks(self.open(file.key)):
                check.update(chunk)
                if held:
                    yield held
                held = chunk
        check.finish()
        yield held

    def checked_content(self, file: StoredFile) -> bytes:
        check = ContentCheck(file.sha256, file.checksum)
        with _as_damage(), self.open(file.key) as opened:
            check.update(content := opened.read())
        check.finish()
        return content

    def open_checked(self, file: StoredFile) -> BinaryIO:
        """The file, at its start, once all of it has been found to be intact."""
        return self._open_checked(file.key, ContentCheck(file.sha256, file.checksum))

    def fault_in(self, key: str, sha256: str) -> str | None:
        """Read a file again, and say what is wrong with it, if anything."""
        try:
            self._open_checked(key, ContentCheck(sha256)).close()
        except DamagedFileError as error:
            return str(error)
        return None

    def _open_checked(self, key: str, check: ContentCheck) -> BinaryIO:
        with _as_damage(), ExitStack() as on_failure:
            opened = on_failure.enter_context(self.open(key))
            while chunk := opened.read(CHUNK_BYTES):
                check.update(chunk)
            check.finish()
            opened.seek(0)
            on_failure.pop_all()
        return opened

    def room_for_results(self) -> int:
        return shutil.disk_usage(self.root).free - self.floor_bytes // 2

    def delete(self, key: str) -> None:
        self.path(key).unlink(missing_ok=True)

    def delete_all(self, keys: NewKeys) -> None:
        """Those of the keys that were used, including one whose file was never finished."""
        for key in takewhile(self.exists, map(keys.key, count())):
            self.delete(key)

    def exists(self, key: str) -> bool:
        return self.path(key).exists()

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


@contextmanager
def _as_damage() -> Iterator[None]:
    """A file that can't be read is damaged, unless the fault is the machine's and will pass."""
    try:
        yield
    except OSError as error:
        if is_temporary(error):
            raise
        raise DamagedFileError(f"its file can't be read: {error.strerror}") from None
