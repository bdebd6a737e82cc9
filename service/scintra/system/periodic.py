"""A thread that repeats one job, with longer pauses while the job fails."""

import threading
from collections.abc import Callable

import structlog

from scintra.system import troubles
from scintra.system.backoff import pause_after
from scintra.system.logs import describe_fault
from scintra.system.threads import start_thread

log = structlog.get_logger()

_STUCK_SECONDS = 900


def start_periodic(
    name: str, job: Callable[[], object], stopping: threading.Event, every_seconds: float = 1.0
) -> threading.Thread:
    """`job` returns something true to be run again at once. While it fails, that is a trouble."""

    def run() -> None:
        failures = 0
        while not stopping.is_set():
            try:
                with troubles.if_slower_than(_STUCK_SECONDS, name):
                    pause = 0 if job() else every_seconds
                failures = 0
                troubles.clear(name)
            except Exception as error:  # noqa: BLE001 - the thread must survive any fault
                reason = describe_fault(error)
                if not stopping.is_set() and troubles.report(name, reason):
                    log.warning(f"{name} is held up", reason=reason)
                failures += 1
                pause = pause_after(failures)
            stopping.wait(pause)

    return start_thread(name, run, stopping)
