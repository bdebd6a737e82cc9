"""Limit the number of attributes that pydicom parses: 8 bytes of input can use 1 kB of memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import BinaryIO, cast

from scintra import limits
from scintra.errors import UnreadableError

_HEADER_BYTES = 8  # pydicom starts each attribute and item with a read of this size
_ITEM_TAGS = (b"\xfe\xff\x00\xe0", b"\xff\xfe\xe0\x00")  # in either byte order
_ITEM_WEIGHT = 5


@contextmanager
def within_limits(stream: BinaryIO) -> Iterator[BinaryIO]:
    remaining, read = limits.ELEMENTS, stream.read

    def counted_read(size: int = -1) -> bytes:
        nonlocal remaining
        data = read(size) if remaining >= 0 else b""
        if size == _HEADER_BYTES:
            remaining -= _ITEM_WEIGHT if data.startswith(_ITEM_TAGS) else 1
        return data

    try:
        yield cast(BinaryIO, SimpleNamespace(read=counted_read, seek=stream.seek, tell=stream.tell))
    finally:
        if remaining < 0:
            raise UnreadableError(
                f"it has more than {limits.ELEMENTS:,} attributes, with each sequence item "
                f"counted as {_ITEM_WEIGHT}"
            )
