"""Decide when changes to the catalog are committed, and in which groups.

A commit waits for the disk. Changes that arrive meanwhile share the next commit, so that thirty
senders cost little more than one. A change that no one waits for is delayed, to share one too,
but only while other changes keep coming. In a burst, delayed changes are committed just after a
sender's, while that sender is busy with its next object.
"""

import errno
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

from sqlalchemy import Engine

from scintra.errors import UncertainCommitError
from scintra.store.catalog.committing import SUBJECT, Committer, Pending
from scintra.store.catalog.database import LockIsHeldError, is_sqlite
from scintra.store.catalog.transaction import Transaction
from scintra.system.threads import start_thread

_USUAL_DELAY_SECONDS = 0.05  # after this, delayed changes follow the next urgent one
_LONGEST_DELAY_SECONDS = 0.075
# After this long with no new change, none is waited for.
_QUIET_SECONDS, _QUIET_SECONDS_AFTER_URGENT = 0.003, 0.012


class Writer:
    def __init__(self, engine: Engine) -> None:
        self.committer = Committer(engine)
        self.time_limit_seconds: float | None = None  # how long `commit` and `close` wait
        self._is_local = is_sqlite(engine)
        self._urgent: list[Pending] = []
        self._delayed: list[Pending] = []
        self._delayed_since = self._quiet_from = 0.0
        self._delayed_are_due = self._closed = False
        self._changed = threading.Condition(threading.Lock())
        self._committing = threading.Lock()
        self._thread = start_thread(SUBJECT, self._run, vital=True)

    def submit[R](
        self, change: Callable[[Transaction], R], *, urgent: bool, with_delayed: bool = False
    ) -> Future[R]:
        """The future ends once the change is durable. It may be run twice, so must only write."""
        future: Future[R] = Future()
        with self._changed:
            if self._closed:
                future.set_exception(OSError("the catalog is closed"))
                return future
            now = time.monotonic()
            if not self._delayed:
                self._delayed_since = now
            self._delayed_are_due |= with_delayed
            if urgent or not self._delayed:
                self._changed.notify()
            (self._urgent if urgent else self._delayed).append((change, future))
            self._quiet_from = max(self._quiet_from, now + _QUIET_SECONDS)
        return future

    def commit[R](self, change: Callable[[Transaction], R], *, with_delayed: bool = False) -> R:
        """At the time limit: OSError if the change was withdrawn, else UncertainCommitError."""
        if with_delayed and self._delayed:
            future = self.submit(change, urgent=True, with_delayed=True)
        else:
            future = self._commit_in_this_thread(change) or self.submit(change, urgent=True)
        with suppress(TimeoutError):
            future.exception(self.time_limit_seconds)  # `result` would raise the change's errors
        if not with_delayed:
            self._after_urgent_commit()
        if future.done():
            return future.result()
        reason = f"the catalog did not answer within {self.time_limit_seconds:.0f} s"
        raise OSError(errno.EHOSTDOWN, reason) if future.cancel() else UncertainCommitError(reason)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(self.time_limit_seconds)

    def _commit_in_this_thread[R](self, change: Callable[[Transaction], R]) -> Future[R] | None:
        """This saves two switches of thread. It is not done if it would mean waiting for others."""
        if not self._is_local or self._urgent or not self._committing.acquire(blocking=False):
            return None
        try:
            if self._closed:
                return None
            future: Future[R] = Future()
            self.committer.commit([(change, future)], may_wait=False)
        except LockIsHeldError:
            return None
        finally:
            self._committing.release()
        return future

    def _after_urgent_commit(self) -> None:
        with self._changed:
            now = time.monotonic()
            self._quiet_from = now + _QUIET_SECONDS_AFTER_URGENT
            if self._delayed and now >= self._delayed_since + _USUAL_DELAY_SECONDS:
                self._delayed_are_due = True
                self._changed.notify()

    def _run(self) -> None:
        while group := self._next_group():
            with self._committing:
                self.committer.commit(group)
        with self._committing:
            self.committer.close()

    def _next_group(self) -> list[Pending]:
        """Empty once the writer is closed and has nothing left."""
        with self._changed:
            while True:
                due = min(self._quiet_from, self._delayed_since + _LONGEST_DELAY_SECONDS)
                group, self._urgent, left = self._urgent, [], due - time.monotonic()
                if left <= 0 or self._delayed_are_due or self._closed:
                    group, self._delayed, self._delayed_are_due = self._delayed + group, [], False
                if group or self._closed:
                    return group
                self._changed.wait(left if self._delayed else None)
