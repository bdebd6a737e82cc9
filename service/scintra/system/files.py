"""Write files so that a crash leaves either the whole file or none."""

import ctypes
import fcntl
import os
import secrets
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from scintra.system.access import OPEN, Access

Chunks = Iterable[bytes | memoryview]
Pieces = list[bytes | memoryview]  # for one system call, which saves a copy that would join them

_PARTIAL_START, _PARTIAL_END = ".scintra-", ".partial"
_ABANDONED_SECONDS = 3600
CHUNK_BYTES = 256 * 1024  # small enough to stay in the processor's cache
_sync_file_range = getattr(ctypes.CDLL(None), "sync_file_range", None)
_SYNC_FILE_RANGE_WRITE = 2


def sync_folder(folder: Path | str) -> None:
    """Make the names in a folder durable, which syncing a file does not."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_all(descriptor: int, pieces: Pieces, start: int) -> None:
    """In one system call if it can. That may write only some, as on a disk that is almost full."""
    while pieces:
        count = os.pwritev(descriptor, pieces, start)
        pieces, start = after_first(count, pieces), start + count


def after_first(count: int, pieces: Pieces) -> Pieces:
    """What is left of the pieces once `count` bytes have been written."""
    for index, piece in enumerate(pieces):
        if count < len(piece):
            return [memoryview(piece)[count:], *pieces[index + 1 :]]
        count -= len(piece)
    return []


def start_writing_out(descriptor: int, start: int, size: int) -> None:
    """Have Linux start to write a part of a file, so that fsync has less to wait for.

    This makes nothing durable. An error of the disk is still raised by fsync.
    """
    if _sync_file_range:
        part = ctypes.c_int64(start), ctypes.c_int64(size)
        _sync_file_range(descriptor, *part, _SYNC_FILE_RANGE_WRITE)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


def write_atomically(path: Path, chunks: Chunks, access: Access = OPEN) -> None:
    """Write a file, in place of any with its name. Of several writers, the last one wins."""
    make_folder(path.parent)
    remove_abandoned(path.parent)
    with staged(path.parent, chunks, access) as partial:
        partial.replace(path)


@contextmanager
def staged(folder: Path, chunks: Chunks, access: Access = OPEN) -> Iterator[Path]:
    """A whole, durable file under a temporary name that no other writer has. Rename it to keep it.

    It is locked meanwhile, which is how `remove_abandoned` knows that its writer is alive.
    """
    partial, descriptor = _new_partial(folder, access)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(descriptor)
            yield partial
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(folder)


def name_if_free(partial: Path, path: Path) -> bool:
    """Give a staged file its name, unless that is taken. Of several writers, only one gets it."""
    try:
        os.link(partial, path)
    except FileExistsError:
        return False
    except OSError:  # FAT and some network shares have no hard links
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            _lock(descriptor)
            if os.path.lexists(path):
                return False
            partial.rename(path)
        finally:
            os.close(descriptor)
    return True


def is_partial(name: str) -> bool:
    return name.startswith(_PARTIAL_START) and name.endswith(_PARTIAL_END)


def remove_abandoned(folder: Path) -> None:
    """Remove the temporary files that killed writers left in a folder."""
    with suppress(OSError):  # some folders allow writing, but not listing
        for name in filter(is_partial, os.listdir(folder)):  # noqa: PTH208 - much faster
            with suppress(OSError):
                _remove_if_abandoned(folder / name)


def _remove_if_abandoned(partial: Path) -> None:
    descriptor = os.open(partial, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError, PermissionError:
            return
        except OSError:  # this file system has no locks, so only age can tell
            if time.time() - os.fstat(descriptor).st_mtime < _ABANDONED_SECONDS:
                return
        partial.unlink()
    finally:
        os.close(descriptor)


def _new_partial(folder: Path, access: Access) -> tuple[Path, int]:
    mode = access.mode
    while True:
        partial = folder / f"{_PARTIAL_START}{secrets.token_hex(16)}{_PARTIAL_END}"
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode & 0o666)
        _lock(descriptor)
        # Only now is its group known. And until it was locked, it looked abandoned.
        allowed = mode & access.mode_for(os.fstat(descriptor).st_gid)
        if allowed == mode and partial.exists():
            return partial, descriptor
        os.close(descriptor)
        partial.unlink(missing_ok=True)
        mode = allowed


def _lock(descriptor: int) -> None:
    with suppress(OSError):  # some network file systems have no locks
        fcntl.flock(descriptor, fcntl.LOCK_EX)


def read_chunks(file: Path | BinaryIO, start: int = 0) -> Iterator[bytes]:
    """The file is closed after its last chunk."""
    with file.open("rb") if isinstance(file, Path) else file as stream:
        stream.seek(start)
        while chunk := stream.read(CHUNK_BYTES):
            yield chunk
