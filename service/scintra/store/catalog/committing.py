"""Commit a group of changes, with their audit records, and give each change its outcome."""

import errno
import os
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, SQLAlchemyError

from scintra.errors import UncertainCommitError
from scintra.store.audit_records import Entry, Head
from scintra.store.catalog import audit_rows
from scintra.store.catalog.database import LockIsHeldError, begin_writing, is_sqlite
from scintra.store.catalog.faults import catalog_error
from scintra.store.catalog.reading import CatalogConnection
from scintra.store.catalog.transaction import Transaction
from scintra.system import troubles
from scintra.system.logs import describe_fault

SUBJECT = "the catalog's writer"

_STUCK_SECONDS = 30
_FILE_HAS_GONE = (
    "the catalog's file was deleted or replaced while it was open; put it back, or restart the node"
)

type Pending = tuple[Callable[[Transaction], Any], Future[Any]]


class Committer:
    """For one thread at a time."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._connection: Connection | None = engine.connect()
        self._file = _file_identity(engine)
        self.head: Head | None = None  # of the audit trail, as of the last record written here
        self.on_audit: Callable[[list[Entry]], None] = lambda entries: None

    def commit(self, group: list[Pending], *, may_wait: bool = True) -> None:
        """Unless it `may_wait` for another process, it can raise LockIsHeldError and do nothing."""
        try:
            with troubles.if_slower_than(_STUCK_SECONDS, SUBJECT, vital=True):
                self._commit(group, may_wait)
        except LockIsHeldError:
            raise
        except BaseException:  # no one may be left waiting
            self._disconnect()
            _fail(group, UncertainCommitError(f"{SUBJECT} failed in the middle of a change"))
            raise

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _commit(self, group: list[Pending], may_wait: bool = True, first_try: bool = True) -> None:
        started: list[Pending] = []
        try:
            results, entries = self._transact(group, started, may_wait)
        except LockIsHeldError:
            raise
        except Exception as error:  # noqa: BLE001 - it goes to whoever waits for the change
            if isinstance(error, SQLAlchemyError | UncertainCommitError) and not _is_about_rows(
                error
            ):
                self._disconnect()
            if first_try and _lost_connection(error):
                self._commit(started or group, first_try=False)
            elif len(started) > 1 and not isinstance(error, UncertainCommitError):
                for pending in started:  # one bad change must not fail the others
                    self._commit([pending], first_try=False)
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
        self, group: list[Pending], started: list[Pending], may_wait: bool
    ) -> tuple[list[Any], list[Entry]]:
        """A change can be withdrawn until the write lock is held. The others go into `started`."""
        # SQLite would go on writing to a file that has no name, and lose it all when it closes.
        if _file_identity(self._engine) != self._file:
            raise OSError(errno.ESTALE, _FILE_HAS_GONE)
        connection = self._connection = self._connection or self._engine.connect()
        head = self.head
        with connection.begin() as open_transaction:
            begin_writing(connection, may_wait=may_wait)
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


def _fail(group: list[Pending], error: Exception) -> None:
    for _, future in group:
        if _start_unless_withdrawn(future):
            future.set_exception(error)


def _is_about_rows(error: Exception) -> bool:
    return isinstance(error, IntegrityError | DataError)


def _lost_connection(error: Exception) -> bool:
    return isinstance(error, DBAPIError) and error.connection_invalidated
