"""Stop pydicom at a limit on what it builds, since each 8 bytes can cost it a kilobyte."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import BinaryIO, cast

from scintra import limits
from scintra.errors import UnreadableError

_HEAD_BYTES = 8  # what it reads first of every attribute and item


@contextmanager
def within_limits(stream: BinaryIO) -> Iterator[BinaryIO]:
    left, read = limits.ELEMENTS, stream.read

    def counted_read(size: int = -1) -> bytes:
        nonlocal left
        left -= size == _HEAD_BYTES
        return read(size) if left >= 0 else b""

    try:
        yield cast(BinaryIO, SimpleNamespace(read=counted_read, seek=stream.seek, tell=stream.tell))
    finally:
        if left < 0:
            raise UnreadableError(f"it has more than {limits.ELEMENTS:,} attributes and items")
