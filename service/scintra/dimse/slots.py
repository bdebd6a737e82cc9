"""A limit on the associations open to one peer, with waiting threads served in order."""

import threading
from collections import deque


class Slots:
    def __init__(self, limit: int | None = None) -> None:
        self._free = limit or 2**31
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    @property
    def has_waiters(self) -> bool:
        return bool(self._queue)

    def take(self, timeout_seconds: float) -> bool:
        with self._changed:
            self._queue.append(ticket := object())
            taken = self._changed.wait_for(
                lambda: self._free > 0 and self._queue[0] is ticket, timeout_seconds
            )
            self._queue.remove(ticket)
            self._free -= taken
            self._changed.notify_all()
            return taken

    def release(self) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify_all()
