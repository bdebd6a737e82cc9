"""The lock with which a node keeps other nodes out of its data folder.

The kernel releases it when the node dies, so there is never a stale one.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from scintra.errors import UsageError

_LOCK = "node.lock"
# Commands test this second lock, so that they can never make a starting node give up.
_SHOWN_LOCK = "node.lock.shown"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    with (folder / _LOCK).open("wb") as lock:
        if not _try_to_lock(lock.fileno(), fcntl.LOCK_EX):
            raise UsageError(f"another Scintra node is using the data folder {folder}")
        with (folder / _SHOWN_LOCK).open("wb") as shown:
            fcntl.flock(shown, fcntl.LOCK_EX)
            yield


def folder_is_in_use(folder: Path) -> bool:
    with suppress(FileNotFoundError), (folder / _SHOWN_LOCK).open("rb") as file:
        return not _try_to_lock(file.fileno(), fcntl.LOCK_SH)
    return False


def _try_to_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
