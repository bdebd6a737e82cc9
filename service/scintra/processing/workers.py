"""Run the worker processes, each with a thread that takes waiting objects from the queue."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from scintra.config.model import Config
from scintra.errors import ScintraError
from scintra.processing import jobs
from scintra.processing.attempts import AttemptRunner
from scintra.processing.failures import PAUSE_SECONDS, SUBJECT
from scintra.processing.work_queue import WorkQueue
from scintra.store.store import Store
from scintra.system.occasional_worker import OccasionalWorker
from scintra.system.threads import start_thread
from scintra.system.wakeups import POLL_SECONDS, Wakeups
from scintra.system.worker import BEHIND_SENDERS, Worker


class Processing:
    def __init__(
        self, config: Callable[[], Config], store: Store, wakeups: Wakeups, workers: int
    ) -> None:
        self._wakeups = wakeups
        self._queue = WorkQueue(store, wakeups, workers)
        self._attempts = AttemptRunner(config, store, wakeups, self._queue)
        self._workers = [Worker(BEHIND_SENDERS) for _ in range(workers)]
        self._for_small_jobs = OccasionalWorker()
        self._threads: list[threading.Thread] = []

    def start(self) -> None:
        self._wakeups.work.set()
        runs: list[Callable[[], None]] = [partial(self._run, worker) for worker in self._workers]
        runs.append(self._run_small_jobs)
        self._threads = [start_thread(SUBJECT, run, self._wakeups.stopping) for run in runs]

    def stop(self, deadline: float) -> None:
        """Let running jobs finish by the deadline. The others run again at the next start."""
        while self._queue.is_busy and time.monotonic() < deadline:
            time.sleep(0.02)
        for worker in self._workers:
            worker.close()
        self._for_small_jobs.close()
        for thread in self._threads:
            thread.join(PAUSE_SECONDS)

    def _run(self, worker: Worker) -> None:
        with suppress(ScintraError, OSError):
            worker.call(jobs.warm_up)
        while batch := self._queue.take_oldest():
            self._attempts.run(worker, batch)

    def _run_small_jobs(self) -> None:
        while not self._wakeups.stopping.wait(POLL_SECONDS):
            while not self._wakeups.stopping.is_set() and (row := self._queue.take_small()):
                with self._for_small_jobs.reserved() as worker:
                    self._attempts.run(worker, [row])
