"""Hand waiting objects to worker processes, and record what comes of each."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial

import structlog

from scintra.config.model import Config
from scintra.errors import CatalogError, NoRoomError, ScintraError, UnsureError, WorkerDiedError
from scintra.health import metrics
from scintra.processing import comparing, jobs, same_uid
from scintra.processing.recording import Recorded, record_job_result
from scintra.processing.work_queue import WorkQueue
from scintra.routing.plan import read_plan
from scintra.store.catalog import object_rows, versions
from scintra.store.catalog.audit_rows import Event, Subject
from scintra.store.catalog.rows import Description, ObjectRow
from scintra.store.catalog.schema import ObjectState, Relation
from scintra.store.catalog.writer import Transaction
from scintra.store.files.local import StoredFile
from scintra.store.maintenance.deletion import sweep_files
from scintra.store.store import Store
from scintra.system import troubles
from scintra.system.files import is_temporary
from scintra.system.logs import describe_fault
from scintra.system.occasional_worker import OccasionalWorker
from scintra.system.threads import start_thread
from scintra.system.wakeups import POLL_SECONDS, Wakeups
from scintra.system.worker import Worker

log = structlog.get_logger()

_MOST_ATTEMPTS = 3
_PAUSE_SECONDS = 2
_PAUSE_OVER_QUOTA_SECONDS = 15  # the disk shows room, so only another attempt can tell
_SUBJECT = "work on objects"
_STOPPED_THE_NODE = f"the node was killed {_MOST_ATTEMPTS} times while it worked on this object"


class Processing:
    def __init__(
        self, config: Callable[[], Config], store: Store, signals: Wakeups, workers: int
    ) -> None:
        self._config, self._store, self._signals = config, store, signals
        self._queue = WorkQueue(store, signals, workers)
        self._workers = [Worker() for _ in range(workers)]
        self._for_small_jobs = OccasionalWorker()
        self._threads: list[threading.Thread] = []
        # What follows a commit must not hold up the thread that makes the commits.
        self._after_commits = ThreadPoolExecutor(1, "after commits")

    def start(self) -> None:
        self._signals.work.set()
        runs: list[Callable[[], None]] = [partial(self._run, worker) for worker in self._workers]
        runs.append(self._run_small_jobs)
        self._threads = [start_thread(_SUBJECT, run, self._signals.stopping) for run in runs]

    def stop(self, deadline: float) -> None:
        """Let work in hand finish if it can. What is cut short waits for the next start."""
        while self._queue.is_busy and time.monotonic() < deadline:
            time.sleep(0.02)
        for worker in self._workers:
            worker.close()
        self._for_small_jobs.close()
        for thread in self._threads:
            thread.join(_PAUSE_SECONDS)

    def _run(self, worker: Worker) -> None:
        with suppress(ScintraError, OSError):
            worker.call(jobs.warm_up)
        while row := self._queue.take_oldest():
            self._work_on(worker, row)

    def _run_small_jobs(self) -> None:
        while not self._signals.stopping.wait(POLL_SECONDS):
            while not self._signals.stopping.is_set() and (row := self._queue.take_small()):
                with self._for_small_jobs.reserved() as worker:
                    self._work_on(worker, row)

    def _work_on(self, worker: Worker, queued: ObjectRow) -> None:
        try:
            row = self._store.writer.commit(partial(object_rows.count_attempt, queued.id))
            if row:
                self._attempt(worker, row)
            else:
                self._queue.release(queued)
        except Exception as error:  # noqa: BLE001 - the thread must outlive a catalog fault
            self._queue.release(queued)
            self._report(error)
            self._signals.stopping.wait(_PAUSE_SECONDS)

    def _attempt(self, worker: Worker, row: ObjectRow) -> None:
        try:
            if row.attempts > _MOST_ATTEMPTS:
                raise WorkerDiedError(_STOPPED_THE_NODE)
            with metrics.PROCESSING.time():
                if row.relation == Relation.UNCHECKED:
                    self._compare(worker, row)
                else:
                    self._carry_out_plan(worker, row)
        except Exception as error:  # noqa: BLE001 - it becomes the object's visible fate
            self._setback(row, error)

    def _compare(self, worker: Worker, row: ObjectRow) -> None:
        with self._store.engine.connect() as connection:
            with_uid = versions.with_uid(connection, row.sop_uid)
        if any(_must_be_compared_first(other, row) for other in with_uid):
            self._store.writer.commit(partial(_give_attempt_back, row, row.reason))
            self._queue.release(row, delay_seconds=0.1)
            return
        earlier, comparison = same_uid.earlier_versions(row, with_uid), None
        if earlier:
            files = self._store.files
            comparison = worker.call(comparing.compare, files, StoredFile.of(row), earlier)
        record = partial(same_uid.record_comparison, self._config(), row, earlier, comparison)
        self._store.writer.commit(record)
        self._queue.release(row)
        self._signals.work.set()
        self._signals.wake(self._config().destinations)
        if comparison and comparison.sound_copy:
            self._after_commits.submit(self._guarded, partial(sweep_files, self._store))
        if comparison and comparison.difference and comparison.difference.is_conflict:
            log.warning(ObjectState.CONFLICT.value, object=row.id, other=comparison.version_id)

    def _carry_out_plan(self, worker: Worker, row: ObjectRow) -> None:
        source, files, plan = row, self._store.files, read_plan(row.plan)
        if row.relation == Relation.REPEAT or row.replaced_by:
            with self._store.engine.connect() as connection:
                source = versions.current_version(connection, row)
        findings = jobs.JobResult()
        if plan.derives and versions.is_active(source):
            file = StoredFile.of(source)
            findings = worker.call(jobs.process, files, file, row.plan, source.uids_by_patient)
        # The worker takes its next object while this is committed.
        recording = self._store.writer.submit(partial(record_job_result, row, source, findings))
        finish = partial(self._recorded, row, findings, recording)
        recording.add_done_callback(lambda _: self._after_commits.submit(self._guarded, finish))
        if not (findings.unchanged or plan.originals_to):
            files.done_with(row.file)

    def _recorded(self, row: ObjectRow, findings: jobs.JobResult, done: Future[Recorded]) -> None:
        made = [made.description.file for made in findings.made]
        if fault := done.exception():
            self._report(fault)
            self._give_attempt_back_when_possible(row)
            self._delete([] if isinstance(fault, UnsureError) else made)  # rows may name them
            return
        recorded = done.result()
        self._queue.release(row)
        troubles.clear(_SUBJECT)
        self._signals.wake(recorded.destinations)
        if recorded.fate is None:
            self._signals.work.set()
            self._delete(made)
        elif recorded.fate is ObjectState.DONE:
            log.info("done", object=row.id, results=len(made))
        else:
            log.warning(recorded.fate.value, object=row.id, reason=recorded.reason)
        for stored, new in recorded.made_again:
            self._mend_or_delete(row, stored, new)

    def _mend_or_delete(self, row: ObjectRow, stored: ObjectRow, new: Description) -> None:
        """A result that was made again is needed only if the stored one is damaged."""

        def mend(transaction: Transaction) -> bool:
            now = object_rows.get_object(transaction.connection, stored.id)
            if is_unchanged := bool(now and now.file == stored.file):
                versions.mend(transaction, stored, new, by=row.id)
            return is_unchanged

        if self._store.files.fault_in(stored.file, stored.sha256) and self._store.writer.commit(
            mend
        ):
            sweep_files(self._store)
        else:
            self._delete([new.file])

    def _delete(self, keys: list[str]) -> None:
        with suppress(OSError):  # `scintra verify` lists what is left
            for key in keys:
                self._store.files.delete(key)

    def _setback(self, row: ObjectRow, error: Exception) -> None:
        """Where the fault is not the object's, it waits for as long as that takes."""
        reason = describe_fault(error)
        is_passing = is_temporary(error) or isinstance(
            error, CatalogError | UnsureError | NoRoomError
        )
        if self._signals.stopping.is_set():
            reason, is_passing = row.reason, True
        elif reason != row.reason:
            log.error("could not be processed", object=row.id, reason=reason)
        try:
            self._store.writer.commit(
                partial(_give_attempt_back if is_passing else _record_failure, row, reason)
            )
        except Exception as fault:  # noqa: BLE001 - whatever it was, the catalog is not to be had
            self._report(fault)
            self._give_attempt_back_when_possible(row)
            return
        if isinstance(error, NoRoomError):
            over_quota = self._store.files.room_for_results() >= error.needed_bytes
            delay = _PAUSE_OVER_QUOTA_SECONDS if over_quota else POLL_SECONDS
            self._queue.release(row, delay, error.needed_bytes)
        else:
            self._queue.release(row)
            self._signals.stopping.wait(_PAUSE_SECONDS if is_passing else 0)
        self._signals.work.set()

    def _give_attempt_back_when_possible(self, row: ObjectRow) -> None:
        """A fault of the catalog must not count against the object, which stays in hand."""
        while not self._signals.stopping.wait(_PAUSE_SECONDS):
            with suppress(ScintraError, OSError, CatalogError):
                self._store.writer.commit(partial(_give_attempt_back, row, row.reason))
                break
        self._queue.release(row)

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except Exception as error:  # noqa: BLE001 - nothing else would hear of it
            self._report(error)

    def _report(self, error: BaseException) -> None:
        reason = describe_fault(error)
        if troubles.report(_SUBJECT, reason, for_seconds=3 * _PAUSE_SECONDS):
            log.error("work is held up", fault=reason)


def _must_be_compared_first(other: ObjectRow, row: ObjectRow) -> bool:
    return bool(
        other.id < row.id
        and (other.relation, other.fate) == (Relation.UNCHECKED, ObjectState.WAITING)
    )


def _give_attempt_back(row: ObjectRow, reason: str | None, transaction: Transaction) -> None:
    object_rows.conclude(transaction, row, ObjectState.WAITING, reason, row.attempts - 1)


def _record_failure(row: ObjectRow, reason: str, transaction: Transaction) -> None:
    fate = ObjectState.FAILED if row.attempts >= _MOST_ATTEMPTS else ObjectState.WAITING
    attempts = min(row.attempts, _MOST_ATTEMPTS)
    if (
        object_rows.conclude(transaction, row, fate, reason, attempts)
        and fate is ObjectState.FAILED
    ):
        transaction.audit(Event.FAILED, Subject.of(row), object=row.id, reason=reason)
