"""Write files so that a crash leaves either the whole file or none."""

import errno
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

_CHUNK_BYTES = 256 * 1024  # small enough to stay in the processor's cache


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable, which syncing a file does not."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_folder(folder: Path, mode: int = 0o777) -> None:
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode, exist_ok=True)
        sync_folder(folder.parent)


def write_atomically(path: Path, chunks: Iterable[bytes | memoryview]) -> None:
    make_folder(path.parent)
    # A fixed name, so that running again clears up after an interruption.
    partial = path.with_name(f".{path.name[-60:]}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def read_chunks(file: Path | BinaryIO, start: int = 0) -> Iterator[bytes]:
    """The file is closed after its last chunk."""
    with file.open("rb") if isinstance(file, Path) else file as stream:
        stream.seek(start)
        while chunk := stream.read(_CHUNK_BYTES):
            yield chunk


def will_pass(error: BaseException) -> bool:
    """A full disk, or object storage that is down, is no fault of the object in hand."""
    passing = errno.ENOSPC, errno.EDQUOT, errno.EHOSTDOWN
    return isinstance(error, OSError) and error.errno in passing
