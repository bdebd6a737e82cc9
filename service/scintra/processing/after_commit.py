"""Finish a job once its outcome is committed: wake deliveries, log, and delete unneeded files."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import structlog

from scintra.errors import UncertainCommitError
from scintra.processing.failures import SUBJECT, FailureHandler, report_trouble
from scintra.processing.jobs import JobResult
from scintra.processing.recording import RecordedJob, record_repair
from scintra.processing.work_queue import WorkQueue
from scintra.store.catalog.rows import Description, ObjectRow
from scintra.store.catalog.states import ObjectState
from scintra.store.maintenance.deletion import delete_pending_files
from scintra.store.store import Store
from scintra.system import troubles
from scintra.system.wakeups import Wakeups

log = structlog.get_logger()


class AfterCommit:
    """It has a thread of its own, so that it never delays the thread that makes the commits."""

    def __init__(
        self, store: Store, wakeups: Wakeups, queue: WorkQueue, failures: FailureHandler
    ) -> None:
        self._store, self._wakeups, self._queue, self._failures = store, wakeups, queue, failures
        self._thread = ThreadPoolExecutor(1, "after commits")

    def finish_job_after(
        self, commit: Future[RecordedJob], row: ObjectRow, job_result: JobResult
    ) -> None:
        finish = partial(self._finish_job, commit, row, job_result)
        commit.add_done_callback(lambda _: self._thread.submit(_run_and_report, finish))

    def delete_replaced_files(self) -> None:
        self._thread.submit(_run_and_report, partial(delete_pending_files, self._store))

    def _finish_job(
        self, commit: Future[RecordedJob], row: ObjectRow, job_result: JobResult
    ) -> None:
        new_files = [derived.description.file for derived in job_result.derived]
        if fault := commit.exception():
            if not isinstance(fault, UncertainCommitError):  # or else rows may name the files
                self._delete(new_files)  # first, since the catalog may need their space
            self._failures.commit_failed(row, fault)
            return
        recorded = commit.result()
        self._queue.release(row)
        troubles.clear(SUBJECT)
        self._wakeups.wake(recorded.destinations)
        if recorded.state is None:
            self._wakeups.work.set()
            self._delete(new_files)
        elif recorded.state is ObjectState.DONE:
            log.info("done", object=row.id, results=len(new_files))
        else:
            log.warning(recorded.state.value, object=row.id, reason=recorded.reason)
        for stored, new in recorded.made_again:
            _run_and_report(partial(self._repair_or_delete, row, stored, new))

    def _repair_or_delete(self, row: ObjectRow, stored: ObjectRow, new: Description) -> None:
        """A result that was made again is needed only if the stored one is damaged."""
        is_needed = False
        try:
            if self._store.files.fault_in(stored.file, stored.sha256):
                is_needed = self._store.commit(partial(record_repair, row, stored, new))
        except UncertainCommitError:
            is_needed = True  # a row may name it
            raise
        finally:
            if not is_needed:
                self._delete([new.file])
        if is_needed:
            delete_pending_files(self._store)

    def _delete(self, keys: list[str]) -> None:
        with suppress(OSError):  # `scintra verify` lists what is left
            for key in keys:
                self._store.files.delete(key)


def _run_and_report(step: Callable[[], None]) -> None:
    try:
        step()
    except Exception as error:  # noqa: BLE001 - no other thread waits for this step
        report_trouble(error)
