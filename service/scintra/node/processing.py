"""Hand waiting objects to worker processes, oldest first."""

import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from functools import partial

import structlog
from sqlalchemy.exc import DBAPIError

from scintra.errors import ScintraError, UnsureError, WorkerDiedError
from scintra.node import jobs, metrics
from scintra.node.findings import Recorded, record_findings
from scintra.node.plan import read_plan
from scintra.node.signals import POLL_SECONDS, Signals
from scintra.store import catalog
from scintra.store.audit import Event, Subject
from scintra.store.catalog import ObjectRow
from scintra.store.schema import Fate
from scintra.store.store import Store
from scintra.store.writer import Transaction
from scintra.system.files import will_pass
from scintra.system.logs import describe_fault
from scintra.system.worker import Worker

log = structlog.get_logger()

_MOST_ATTEMPTS = 3
_PAUSE_SECONDS = 2


class Processing:
    def __init__(self, store: Store, signals: Signals, workers: int) -> None:
        self._store, self._signals = store, signals
        self._workers = [Worker() for _ in range(workers)]
        self._threads = [
            threading.Thread(target=self._run, args=(worker,), name="worker", daemon=True)
            for worker in self._workers
        ]
        self._taking = threading.Lock()
        self._ready: deque[ObjectRow] = deque()
        self._in_hand: set[int] = set()
        self._elsewhere: dict[int, float] = {}  # other replicas' objects, and when to look again

    def start(self) -> None:
        self._signals.work.set()
        for thread in self._threads:
            thread.start()

    def stop(self, deadline: float) -> None:
        """Let work in hand finish if it can. What is cut short waits for the next start."""
        for thread, worker in zip(self._threads, self._workers, strict=True):
            while self._in_hand and thread.is_alive() and time.monotonic() < deadline:
                thread.join(0.05)
            worker.close()
            thread.join()

    def _run(self, worker: Worker) -> None:
        with suppress(ScintraError, OSError):
            worker.call(jobs.warm_up)
        while not self._signals.stopping.is_set():
            try:
                if row := self._take():
                    self._process(worker, row)
            except Exception as error:  # noqa: BLE001 - the thread must outlive a catalog fault
                log.error("work is held up", fault=describe_fault(error))
                self._signals.stopping.wait(_PAUSE_SECONDS)

    def _take(self) -> ObjectRow | None:
        with self._taking:  # one idle thread watches for work, and the others queue behind it
            while not self._signals.stopping.is_set():
                if not self._ready:
                    self._signals.work.wait(POLL_SECONDS)
                    self._signals.work.clear()
                    self._refill()
                elif row := self._claimed(self._ready.popleft()):
                    self._in_hand.add(row.id)
                    return row
        return None

    def _claimed(self, row: ObjectRow) -> ObjectRow | None:
        """The row as it is now, unless another replica has it in hand or has finished it."""
        if not self._store.claims.contested:
            return row
        if self._store.claims.take(_claim_on(row)):
            with self._store.engine.connect() as connection:
                now = catalog.get_object(connection, row.id)
            if now and now.fate == Fate.WAITING:
                return now
            self._let_go(row)
        self._elsewhere[row.id] = time.monotonic() + POLL_SECONDS
        return None

    def _let_go(self, row: ObjectRow) -> None:
        self._store.claims.drop(_claim_on(row))
        self._in_hand.discard(row.id)

    def _refill(self) -> None:
        now = time.monotonic()
        self._elsewhere = {n: until for n, until in self._elsewhere.items() if until > now}
        # Copied first, since a row may be finished as we read.
        taken, after = self._in_hand.copy() | self._elsewhere.keys(), 0
        with self._store.engine.connect() as connection:
            while not self._ready and (rows := catalog.waiting_objects(connection, after)):
                self._ready.extend(row for row in rows if row.id not in taken)
                if len(rows) < catalog.PAGE:
                    return
                after = rows[-1].id
        if self._ready:  # from a full page, so there may be more
            self._signals.work.set()

    def _process(self, worker: Worker, row: ObjectRow) -> None:
        try:
            source = row
            if row.twin_id:
                with self._store.engine.connect() as connection:
                    source = catalog.named_object(connection, row.twin_id)
            twin_file = source.file if row.twin_id else None
            with metrics.PROCESSING.time():
                files = self._store.files
                findings = worker.call(jobs.process, files, row.file, twin_file, row.plan)
        except Exception as error:  # noqa: BLE001 - it becomes the object's visible fate
            try:
                if not self._signals.stopping.is_set():
                    self._setback(row, error)
            finally:
                self._let_go(row)
                self._signals.work.set()
            return
        # The worker takes its next object while this is committed.
        recording = self._store.writer.submit(partial(record_findings, row, source, findings))
        recording.add_done_callback(partial(self._recorded, row, findings))
        if not (findings.unchanged or read_plan(row.plan).originals_to):
            files.done_with(row.file)

    def _recorded(self, row: ObjectRow, findings: jobs.Findings, done: Future[Recorded]) -> None:
        if fault := done.exception():
            log.error("results could not be recorded", object=row.id, fault=describe_fault(fault))
            spare = [made.description.file for made in findings.made]
            if isinstance(fault, UnsureError):  # rows may name them
                spare = []
            retry = threading.Timer(_PAUSE_SECONDS, self._let_go, [row])
            retry.daemon = True
            retry.start()
        else:
            recorded, spare = done.result(), done.result().spare_files
            self._let_go(row)
            self._signals.wake(recorded.destinations)
            if recorded.fate is Fate.DONE:
                log.info("done", object=row.id, results=len(findings.made))
            elif recorded.fate:
                log.warning(recorded.fate.value, object=row.id, reason=recorded.reason)
        with suppress(OSError):  # `scintra verify` lists what is left
            for key in spare:
                self._store.files.delete(key)

    def _setback(self, row: ObjectRow, error: Exception) -> None:
        """Where the fault is not the object's, it waits for as long as that takes."""
        reason, passing = describe_fault(error), will_pass(error) or isinstance(error, DBAPIError)
        attempts = row.attempts + (not passing)
        fate = Fate.FAILED if attempts >= _MOST_ATTEMPTS else Fate.WAITING

        def record(transaction: Transaction) -> None:
            waited = catalog.conclude(transaction, row.id, fate, reason, attempts)
            if waited and fate is Fate.FAILED:
                transaction.audit(Event.FAILED, Subject.of(row), object=row.id, reason=reason)

        if (fate, reason, attempts) != (row.fate, row.reason, row.attempts):
            log.error("could not be processed", object=row.id, fate=fate.value, reason=reason)
            self._store.writer.commit(record)
        if not isinstance(error, WorkerDiedError):
            self._signals.stopping.wait(_PAUSE_SECONDS if passing else 0.1)


def _claim_on(row: ObjectRow) -> str:
    return f"object {row.id}"
