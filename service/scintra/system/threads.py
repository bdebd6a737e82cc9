"""Threads whose failures are always reported."""

import errno
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait

import structlog

from scintra.system import troubles
from scintra.system.logs import describe_fault

log = structlog.get_logger()


_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5.0
_RECOVERED_AFTER_SECONDS = 5.0  # how long a thread must run without a fault
_SHOWN_SECONDS = 60.0
_SPACING_SECONDS = 0.1


def start_thread(
    name: str,
    run: Callable[[], object],
    stopping: threading.Event | None = None,
    *,
    vital: bool = False,
) -> threading.Thread:
    """Call `run` on a new thread until it returns. If it raises, report that and call it again.

    `name` is the trouble's subject. A thread is `vital` if no object can be stored without it.
    """
    stop = stopping or threading.Event()

    def supervise() -> None:
        pause = _FIRST_PAUSE_SECONDS
        while True:
            started = time.monotonic()
            try:
                run()
                break
            except BaseException as error:  # noqa: BLE001 - nothing may end the thread
                reason = f"its thread failed, and is being started again: {describe_fault(error)}"
            if time.monotonic() - started > _RECOVERED_AFTER_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            if troubles.report(
                name, reason, vital=vital, for_seconds=pause + _RECOVERED_AFTER_SECONDS
            ):
                log.error("a thread failed", thread=name, reason=reason)
            if stop.wait(pause):
                break
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        troubles.clear(name)

    thread = threading.Thread(target=supervise, name=name, daemon=True)
    thread.start()
    return thread


class SharedCall[R]:
    """A job that may hang, and that many may ask for at once. It uses at most one thread."""

    def __init__(
        self, job: Callable[[], R], seconds: float, spacing_seconds: float = _SPACING_SECONDS
    ) -> None:
        self._job, self._seconds, self._spacing_seconds = job, seconds, spacing_seconds
        self._starting = threading.Lock()
        self._future: Future[R] | None = None
        self._started = 0.0

    def start(self) -> Callable[[], R]:
        """Start a run, or join the one in progress. The function waits for its outcome.

        That raises TimeoutError once the run is `seconds` old, so no caller waits for long.
        """
        with self._starting:
            if not self._future or self._future.done():
                future: Future[R] = Future()
                due = max(time.monotonic(), self._started + self._spacing_seconds)
                threading.Thread(target=self._run, args=(future, due), daemon=True).start()
                self._future, self._started = future, due
            future, deadline = self._future, self._started + self._seconds

        def outcome() -> R:
            if not wait([future], max(deadline - time.monotonic(), 0)).done:
                raise TimeoutError(errno.ETIMEDOUT, f"no answer within {self._seconds:g} s")
            return future.result()

        return outcome

    def _run(self, future: Future[R], due: float) -> None:
        time.sleep(max(due - time.monotonic(), 0))  # so that many calls cause few runs
        try:
            future.set_result(self._job())
        except BaseException as error:  # noqa: BLE001 - it goes to the callers
            future.set_exception(error)


def notice_other_threads() -> None:
    """Libraries start threads too. Python's own report of their faults might quote a patient."""

    def notice(ended: threading.ExceptHookArgs) -> None:
        if ended.exc_value and not isinstance(ended.exc_value, SystemExit):
            reason = f"it ended early: {describe_fault(ended.exc_value)}"
            troubles.report("a short-lived thread", reason, for_seconds=_SHOWN_SECONDS)
            log.error("a thread failed", reason=reason)

    threading.excepthook = notice
