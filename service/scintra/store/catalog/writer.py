"""All changes to the catalog, with their audit records, committed in groups.

A commit waits for the disk. Changes that arrive meanwhile share the next commit, so that thirty
senders cost little more than one. A change that no one waits for is delayed, to share one too,
but only while other changes keep coming.
"""

import errno
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, SQLAlchemyError

from scintra.errors import UncertainCommitError
from scintra.store.audit_records import Entry, Head
from scintra.store.catalog import audit_rows
from scintra.store.catalog.database import begin_writing, is_sqlite
from scintra.store.catalog.faults import catalog_error
from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.transaction import Transaction
from scintra.system import troubles
from scintra.system.logs import describe_fault
from scintra.system.threads import start_thread

_LONGEST_DELAY_SECONDS = 0.03
_QUIET_SECONDS = 0.005  # after this long with no new change, none is waited for
_SHARE_SECONDS = 0.005  # how long `commit_shared` waits for another commit
_BUSY_SECONDS = 0.02  # if two commits were asked for within this time, more are likely
_STUCK_SECONDS = 30
_NAME = "the catalog's writer"
_FILE_HAS_GONE = (
    "the catalog's file was deleted or replaced while it was open; put it back, or restart the node"
)


_Pending = tuple[Callable[[Transaction], Any], Future[Any]]


class Writer:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection: Connection | None = engine.connect()
        self._file = _file_identity(engine)
        self.time_limit_seconds: float | None = None  # how long `commit` and `close` wait
        self._urgent: list[_Pending] = []
        self._delayed: list[_Pending] = []
        self._due = self._latest = 0.0  # when the delayed changes are committed, and at the latest
        self._sharing: list[_Pending] = []
        self._sharing_due = 0.0
        self._last_commits = (0.0, 0.0)  # when the last two were asked for
        self._changed = threading.Condition(threading.Lock())
        self._closed = False
        self.head: Head | None = None  # of the audit trail, as of this writer's last record
        self.on_audit: Callable[[list[Entry]], None] = lambda entries: None
        self._thread = start_thread(_NAME, self._run, vital=True)

    def submit[R](self, change: Callable[[Transaction], R], *, urgent: bool = False) -> Future[R]:
        """The future ends once the change is durable. It may be run twice, so must only write."""
        future: Future[R] = Future()
        with self._changed:
            if self._closed:
                future.set_exception(OSError("the catalog is closed"))
                return future
            now = time.monotonic()
            if not self._delayed:
                self._latest = now + _LONGEST_DELAY_SECONDS
            if urgent or not self._delayed:
                self._changed.notify()
            (self._urgent if urgent else self._delayed).append((change, future))
            self._due = min(now + _QUIET_SECONDS, self._latest)
        return future

    def commit[R](self, change: Callable[[Transaction], R]) -> R:
        """At the time limit: OSError if the change was withdrawn, else UncertainCommitError."""
        self._last_commits = self._last_commits[1], time.monotonic()
        return self._outcome(self.submit(change, urgent=True))

    def commit_shared[R](self, change: Callable[[Transaction], R]) -> R:
        """As `commit`. While those are frequent, it waits a moment to be part of the next one."""
        future: Future[R] = Future()
        with self._changed:
            now = time.monotonic()
            if is_busy := now - self._last_commits[0] < _BUSY_SECONDS and not self._closed:
                if not self._sharing:
                    self._sharing_due = now + _SHARE_SECONDS
                    self._changed.notify()
                self._sharing.append((change, future))
        return self._outcome(future if is_busy else self.submit(change, urgent=True))

    def _outcome[R](self, future: Future[R]) -> R:
        with suppress(TimeoutError):
            future.exception(self.time_limit_seconds)  # `result` would raise the change's errors
        if future.done():
            return future.result()
        reason = f"the catalog did not answer within {self.time_limit_seconds:.0f} s"
        raise OSError(errno.EHOSTDOWN, reason) if future.cancel() else UncertainCommitError(reason)

    def close(self) -> None:
        with self._changed:
            self._closed, self._due = True, 0
            self._changed.notify()
        self._thread.join(self.time_limit_seconds)

    def _run(self) -> None:
        while group := self._next_group():
            try:
                with troubles.if_slower_than(_STUCK_SECONDS, _NAME, vital=True):
                    self._commit(group)
            except BaseException:  # no one may be left waiting
                self._disconnect()
                _fail(
                    group,
                    UncertainCommitError("the catalog's writer failed in the middle of a change"),
                )
                raise
        if self._connection:
            self._connection.close()

    def _next_group(self) -> list[_Pending]:
        """Empty once the writer is closed and has nothing left."""
        with self._changed:
            while True:
                now = time.monotonic()
                group, self._urgent = self._urgent, []
                if now >= self._due:
                    group, self._delayed = self._delayed + group, []
                if group or self._closed or (self._sharing and now >= self._sharing_due):
                    group, self._sharing = group + self._sharing, []
                    return group
                waiting = (self._delayed, self._due), (self._sharing, self._sharing_due)
                self._changed.wait(min((due - now for held, due in waiting if held), default=None))

    def _commit(self, group: list[_Pending], first_try: bool = True) -> None:
        started: list[_Pending] = []
        try:
            results, entries = self._transact(group, started)
        except Exception as error:  # noqa: BLE001 - it goes to whoever waits for the change
            if isinstance(error, SQLAlchemyError | UncertainCommitError) and not _is_about_rows(
                error
            ):
                self._disconnect()
            if first_try and _lost_connection(error):
                self._commit(started or group, False)
            elif len(started) > 1 and not isinstance(error, UncertainCommitError):
                for pending in started:  # one bad change must not fail the others
                    self._commit([pending], False)
            else:
                _fail(group, catalog_error(error) if isinstance(error, DBAPIError) else error)
            return
        try:
            self.on_audit(entries)
        except Exception as error:  # noqa: BLE001 - the changes are made, and must be reported so
            troubles.report("counting events", describe_fault(error), for_seconds=60)
        for (_, future), result in zip(started, results, strict=True):
            future.set_result(result)

    def _transact(
        self, group: list[_Pending], started: list[_Pending]
    ) -> tuple[list[Any], list[Entry]]:
        """A change can be withdrawn until the write lock is held. The others go into `started`."""
        # SQLite would go on writing to a file that has no name, and lose it all when it closes.
        if _file_identity(self._engine) != self._file:
            raise OSError(errno.ESTALE, _FILE_HAS_GONE)
        connection = self._connection = self._connection or self._engine.connect()
        head = self.head
        with connection.begin() as open_transaction:
            begin_writing(connection)
            transaction = Transaction(CatalogConnection(connection))
            started += [pending for pending in group if _start_unless_withdrawn(pending[1])]
            results = [change(transaction) for change, _ in started]
            if transaction.entries:
                head = audit_rows.append(
                    transaction._connection, transaction.entries, transaction.time
                )
            try:
                open_transaction.commit()
            except DBAPIError as error:
                if _lost_connection(error):
                    raise UncertainCommitError(
                        "the catalog went away in the middle of a commit"
                    ) from None
                raise
        self.head = head
        return results, transaction.entries

    def _disconnect(self) -> None:
        """A connection that has failed may stay in its transaction, or stay read-only."""
        if connection := self._connection:
            self._connection = None
            with suppress(SQLAlchemyError):
                connection.invalidate()
                connection.close()
            if not is_sqlite(self._engine):
                self._engine.dispose()  # the pool's connections went to the same server


def _file_identity(engine: Engine) -> tuple[int, int] | None:
    if is_sqlite(engine):
        with suppress(FileNotFoundError):
            found = os.stat(engine.url.database or "")  # noqa: PTH116 - no Path to build each time
            return found.st_dev, found.st_ino
    return None


def _start_unless_withdrawn(future: Future[Any]) -> bool:
    """Once a change has started, it can't be withdrawn."""
    return future.running() or (not future.done() and future.set_running_or_notify_cancel())


def _fail(group: list[_Pending], error: Exception) -> None:
    for _, future in group:
        if _start_unless_withdrawn(future):
            future.set_exception(error)


def _is_about_rows(error: Exception) -> bool:
    return isinstance(error, IntegrityError | DataError)


def _lost_connection(error: Exception) -> bool:
    return isinstance(error, DBAPIError) and error.connection_invalidated
