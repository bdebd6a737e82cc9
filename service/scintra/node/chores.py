"""A thread that does one job over and over, and backs off while it fails."""

import threading
from collections.abc import Callable

import structlog

from scintra.node.backoff import pause_after
from scintra.system.logs import describe_fault

log = structlog.get_logger()


def start_chore(
    name: str, job: Callable[[], object], stopping: threading.Event, every_seconds: float = 1.0
) -> None:
    """`job` returns something true to be run again at once."""

    def run() -> None:
        failures, complaint = 0, None
        while not stopping.is_set():
            try:
                pause = 0 if job() else every_seconds
                failures, complaint = 0, None
            except Exception as error:  # noqa: BLE001 - the thread must outlive any fault
                reason = describe_fault(error)
                if reason != complaint and not stopping.is_set():
                    log.warning(f"{name} is held up", reason=reason)
                failures, complaint = failures + 1, reason
                pause = pause_after(failures)
            stopping.wait(pause)

    threading.Thread(target=run, name=name, daemon=True).start()
