"""A second core for the sequence filters. The order of their arithmetic stays the same."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from scintra.system.worker import usable_cores


def prepared_ahead[T](items: Iterator[T]) -> Iterator[T]:
    """The same items. Another thread makes the next one while the caller works on this one."""
    if int(os.environ.get("SCINTRA_THREADS") or usable_cores()) < 2:
        yield from items
        return
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item
