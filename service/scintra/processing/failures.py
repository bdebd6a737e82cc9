"""After a failed attempt, decide whether the object is tried again, and when."""

from contextlib import suppress
from functools import partial

import structlog

from scintra.errors import CatalogError, NoRoomError, ScintraError, TableError, WorkerDiedError
from scintra.processing.work_queue import WorkQueue
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog import object_rows
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.states import ObjectState
from scintra.store.catalog.transaction import Transaction
from scintra.store.store import Store
from scintra.system import troubles
from scintra.system.logs import describe_fault
from scintra.system.shortages import is_over_system_size_limit, is_temporary
from scintra.system.wakeups import POLL_SECONDS, Wakeups

log = structlog.get_logger()

SUBJECT = "work on objects"  # of troubles in `scintra status`
MAX_ATTEMPTS = 3
PAUSE_SECONDS = 2
_PAUSE_OVER_QUOTA_SECONDS = 15  # the disk shows free space, so only another attempt can tell
# Workers are often killed together. Those still dying must not use up the other attempts.
_PAUSE_AFTER_DEATH_SECONDS = 0.5


class FailureHandler:
    """Only a fault of the object uses up its attempts. Otherwise it waits until the fault ends."""

    def __init__(self, store: Store, wakeups: Wakeups, queue: WorkQueue) -> None:
        self._store, self._wakeups, self._queue = store, wakeups, queue

    def attempt_failed(self, row: ObjectRow, error: Exception) -> bool:
        """Returns whether other objects would fail too, so that the worker should pause."""
        reason: str | None = describe_fault(error)
        is_too_large = is_over_system_size_limit(error)
        waits_alone = is_too_large or isinstance(error, NoRoomError | TableError)
        is_fault_of_node = waits_alone or is_temporary(error) or isinstance(error, CatalogError)
        if self._wakeups.stopping.is_set():
            reason, is_fault_of_node = row.reason, True
        elif reason != row.reason:
            log.error("could not be processed", object=row.id, reason=reason)
        record = undo_attempt if is_fault_of_node else _record_failure
        try:
            self._store.commit(partial(record, row, reason))
        except Exception as fault:  # noqa: BLE001 - whatever it was, the catalog is not available
            self.commit_failed(row, fault)
            return False
        if isinstance(error, NoRoomError):
            delay = _PAUSE_OVER_QUOTA_SECONDS if self._is_over_quota(error) else POLL_SECONDS
            self._queue.release(row, delay, error.needed_bytes)
        elif is_too_large:
            self._queue.release(row, _PAUSE_OVER_QUOTA_SECONDS)
        elif isinstance(error, TableError):  # the worker goes on with scans that don't need it
            self._queue.release(row, PAUSE_SECONDS)
        elif isinstance(error, WorkerDiedError):
            self._queue.release(row, _PAUSE_AFTER_DEATH_SECONDS)
        else:
            self._queue.release(row)
        self._wakeups.work.set()
        return is_fault_of_node and not waits_alone

    def commit_failed(self, row: ObjectRow, fault: BaseException) -> None:
        """Hold the object until the catalog works again and the attempt can be undone."""
        report_trouble(fault)
        while not self._wakeups.stopping.is_set():
            with suppress(ScintraError, OSError):
                self._store.commit(partial(undo_attempt, row, row.reason))
                break
            self._wakeups.stopping.wait(PAUSE_SECONDS)
        # The object pauses in the queue, since the rest of its batch may be waiting for this call.
        self._queue.release(row, PAUSE_SECONDS)

    def _is_over_quota(self, error: NoRoomError) -> bool:
        with suppress(OSError):
            return self._store.files.room_for_results() >= error.needed_bytes
        return False


def report_trouble(error: BaseException) -> None:
    reason = describe_fault(error)
    if troubles.report(SUBJECT, reason, for_seconds=3 * PAUSE_SECONDS):
        log.error("work is held up", fault=reason)


def undo_attempt(row: ObjectRow, reason: str | None, transaction: Transaction) -> None:
    """The object goes on waiting, and this attempt does not count."""
    object_rows.record_outcome(transaction, row, ObjectState.WAITING, reason, row.attempts - 1)


def _record_failure(row: ObjectRow, reason: str | None, transaction: Transaction) -> None:
    state = ObjectState.FAILED if row.attempts >= MAX_ATTEMPTS else ObjectState.WAITING
    attempts = min(row.attempts, MAX_ATTEMPTS)
    is_recorded = object_rows.record_outcome(transaction, row, state, reason, attempts)
    if is_recorded and state is ObjectState.FAILED:
        transaction.audit(Event.FAILED, Subject.of(row), object=row.id, reason=reason)
