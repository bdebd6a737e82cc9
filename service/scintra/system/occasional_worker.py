"""A worker process for occasional jobs, which ends when it has been idle for a while."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from scintra.system.worker import Worker

_IDLE_SECONDS = 5.0


class OccasionalWorker:
    def __init__(self) -> None:
        self._worker = Worker()
        self._lock = threading.Lock()
        self._idle_timer: threading.Timer | None = None
        self._closed = False

    @contextmanager
    def reserved(self) -> Iterator[Worker]:
        """The worker, for one thread at a time."""
        with self._lock:
            if self._idle_timer:
                self._idle_timer.cancel()
            try:
                yield self._worker
            finally:
                self._idle_timer = threading.Timer(_IDLE_SECONDS, self._end_if_idle)
                self._idle_timer.daemon = True
                with suppress(RuntimeError):  # with no thread to spare, the process just stays
                    self._idle_timer.start()

    def close(self) -> None:
        """End the process, even during a job."""
        self._closed = True
        self._worker.close()

    def _end_if_idle(self) -> None:
        with self._lock:
            if threading.current_thread() is self._idle_timer and not self._closed:
                self._worker.close()
                self._worker = Worker()
