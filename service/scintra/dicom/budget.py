"""Stop pydicom at a limit on what it builds, since each 8 bytes can cost it a kilobyte."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import BinaryIO, cast

from scintra import limits
from scintra.errors import UnreadableError

_HEAD_BYTES = 8  # what it reads first of every attribute and item
_ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00")  # in either byte order
_ITEM_WEIGHT = 5


@contextmanager
def within_limits(stream: BinaryIO) -> Iterator[BinaryIO]:
    left, read = limits.ELEMENTS, stream.read

    def counted_read(size: int = -1) -> bytes:
        nonlocal left
        data = read(size) if left >= 0 else b""
        if size == _HEAD_BYTES:
            left -= _ITEM_WEIGHT if data.startswith(_ITEM_TAGS) else 1
        return data

    try:
        yield cast(BinaryIO, SimpleNamespace(read=counted_read, seek=stream.seek, tell=stream.tell))
    finally:
        if left < 0:
            raise UnreadableError(
                f"it has more than {limits.ELEMENTS:,} attributes, with each sequence item "
                f"counted as {_ITEM_WEIGHT}"
            )
