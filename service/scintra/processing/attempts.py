"""One attempt on each object of a batch: a worker compares it, or carries out its plan."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import structlog

from scintra.config.model import Config
from scintra.errors import NoRoomError, UncertainCommitError, WorkerDiedError
from scintra.health import metrics
from scintra.processing import comparing, jobs, same_uid
from scintra.processing.after_commit import AfterCommit
from scintra.processing.failures import (
    MAX_ATTEMPTS,
    PAUSE_SECONDS,
    FailureHandler,
    report_trouble,
    undo_attempt,
)
from scintra.processing.recording import record_job_result
from scintra.processing.work_queue import WorkQueue
from scintra.routing.plan import read_plan
from scintra.store.catalog import object_rows, series, versions
from scintra.store.catalog.rows import ObjectRow, WaitingRow
from scintra.store.catalog.states import ObjectState, Relation
from scintra.store.files.digests import StoredFile
from scintra.store.files.names import NewKeys
from scintra.store.store import Store
from scintra.system.wakeups import Wakeups
from scintra.system.worker import Worker

log = structlog.get_logger()

_KILLED_THE_NODE = f"the node was killed {MAX_ATTEMPTS} times while it worked on this object"


class _Job(NamedTuple):
    row: ObjectRow
    source: ObjectRow  # the version that the work is done on
    in_worker: Callable[[], jobs.JobResult] | None  # none if there is nothing to derive
    keys: NewKeys  # of its results


class AttemptRunner:
    def __init__(
        self, config: Callable[[], Config], store: Store, wakeups: Wakeups, queue: WorkQueue
    ) -> None:
        self._config, self._store, self._wakeups, self._queue = config, store, wakeups, queue
        self._failures = FailureHandler(store, wakeups, queue)
        self._after_commit = AfterCommit(store, wakeups, queue, self._failures)

    def run(self, worker: Worker, batch: Sequence[WaitingRow]) -> None:
        """Whatever happens, each object is released in the queue, now or once it is recorded."""
        try:
            rows = self._store.commit(
                lambda t: [object_rows.count_attempt(t, q.id) for q in batch], with_delayed=True
            )
        except Exception as error:  # noqa: BLE001 - the thread must survive a catalog fault
            report_trouble(error)
            rows, must_pause = [None] * len(batch), True
        else:
            must_pause = False
        for queued, row in zip(batch, rows, strict=True):
            if not row:
                self._queue.release(queued)
        unwanted: list[NewKeys] = []
        for row, fault in self._attempt_each(worker, [row for row in rows if row], unwanted):
            if isinstance(fault, NoRoomError):  # the free space decides how long it waits
                self._delete_files(unwanted)
            must_pause |= self._failures.attempt_failed(row, fault)
        self._delete_files(unwanted)  # last, since a stop does not wait for slow object storage
        if must_pause:
            self._wakeups.stopping.wait(PAUSE_SECONDS)

    def _attempt_each(
        self, worker: Worker, rows: Sequence[ObjectRow], unwanted: list[NewKeys]
    ) -> Iterator[tuple[ObjectRow, Exception]]:
        """Gives the objects whose attempts fail. What they may have left goes into `unwanted`."""
        to_run: list[_Job] = []
        for row in rows:
            try:
                if row.attempts > MAX_ATTEMPTS:
                    raise WorkerDiedError(_KILLED_THE_NODE)
                if row.relation == Relation.UNCHECKED:
                    with metrics.PROCESSING.time():
                        self._compare(worker, row, unwanted, others_wait=len(rows) > 1)
                else:
                    to_run.append(self._job_for(row))
            except Exception as error:  # noqa: BLE001 - it is recorded as the object's reason
                yield row, error
        outcomes = worker.call_each(
            [job.in_worker for job in to_run if job.in_worker],
            others_wait=bool(to_run) and not to_run[-1].in_worker,
        )
        for job in to_run:
            with metrics.PROCESSING.time():
                outcome = next(outcomes) if job.in_worker else jobs.JobResult()
            if isinstance(outcome, Exception):
                unwanted.append(job.keys)
                yield job.row, outcome
            else:
                self._record(job, outcome)

    def _delete_files(self, unwanted: list[NewKeys]) -> None:
        while unwanted:
            with suppress(OSError):  # `scintra verify` lists what is left
                self._store.files.delete_all(unwanted.pop())

    def _compare(
        self, worker: Worker, row: ObjectRow, unwanted: list[NewKeys], *, others_wait: bool
    ) -> None:
        with_uid = versions.with_uid(self._store, row.sop_uid)
        if any(_must_be_compared_first(other, row) for other in with_uid):
            self._store.commit(partial(undo_attempt, row, row.reason))
            self._queue.release(row, delay_seconds=0.1)
            return
        earlier, comparison = same_uid.earlier_versions(row, with_uid), None
        files, keys = self._store.files, NewKeys()
        try:
            if earlier:
                job = partial(comparing.compare, files, StoredFile.of(row), keys, earlier)
                (outcome,) = worker.call_each([job], others_wait=others_wait)
                if isinstance(outcome, Exception):
                    raise outcome
                comparison = outcome
            record = partial(same_uid.record_comparison, self._config(), row, earlier, comparison)
            self._store.commit(record)
        except Exception as error:
            if not isinstance(error, UncertainCommitError):  # or else a row may name the copy
                unwanted.append(keys)
            raise
        self._queue.release(row)
        self._wakeups.work.set()
        self._wakeups.wake(self._config().destinations)
        if comparison and comparison.replacement:
            self._after_commit.delete_replaced_files()
        if comparison and comparison.difference and comparison.difference.is_conflict:
            log.warning(ObjectState.CONFLICT.value, object=row.id, other=comparison.version_id)

    def _job_for(self, row: ObjectRow) -> _Job:
        source, plan, keys = row, read_plan(row.plan), NewKeys()
        if row.relation == Relation.REPEAT or row.replaced_by:
            with self._store.snapshot() as snapshot:
                source = versions.current_version(snapshot, row)
        if not (plan.derives and versions.is_active(source)):
            return _Job(row, source, None, keys)
        by_counts = any(action.aims_at_counts for action in plan.all_actions)
        in_series = series.count_like_objects(self._store, source) if by_counts else 1
        by_table = any(action.thin and action.thin.patients for action in plan.all_actions)
        visits = series.related_visits(self._store, source) if by_table else []
        given = self._store.files, StoredFile.of(source), keys, row.plan, source.uids_by_patient
        return _Job(row, source, partial(jobs.process, *given, in_series, visits), keys)

    def _record(self, job: _Job, job_result: jobs.JobResult) -> None:
        """The worker goes on with its next object while this is committed."""
        commit = self._store.submit(partial(record_job_result, job.row, job.source, job_result))
        self._after_commit.finish_job_after(commit, job.row, job_result)
        if not (job_result.unchanged or read_plan(job.row.plan).originals_to):
            self._store.files.drop_from_cache(job.row.file)


def _must_be_compared_first(other: ObjectRow, row: ObjectRow) -> bool:
    is_unchecked = other.relation == Relation.UNCHECKED and other.state == ObjectState.WAITING
    return is_unchecked and other.id < row.id
