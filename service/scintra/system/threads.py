"""Threads that can't die unnoticed."""

import threading
import time
from collections.abc import Callable

import structlog

from scintra.system import troubles
from scintra.system.logs import describe_fault

log = structlog.get_logger()

_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5.0
_SOUND_AFTER_SECONDS = 5.0  # a thread that has run this long since a fault counts as recovered
_SHOWN_SECONDS = 60.0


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
            if time.monotonic() - started > _SOUND_AFTER_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            if troubles.report(name, reason, vital=vital, for_seconds=pause + _SOUND_AFTER_SECONDS):
                log.error("a thread failed", thread=name, reason=reason)
            if stop.wait(pause):
                break
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        troubles.clear(name)

    thread = threading.Thread(target=supervise, name=name, daemon=True)
    thread.start()
    return thread


def notice_other_threads() -> None:
    """Libraries start threads too. Python's own report of their faults might quote a patient."""

    def notice(ended: threading.ExceptHookArgs) -> None:
        if ended.exc_value and not isinstance(ended.exc_value, SystemExit):
            reason = f"it ended with an unforeseen error: {describe_fault(ended.exc_value)}"
            troubles.report("a short-lived thread", reason, for_seconds=_SHOWN_SECONDS)
            log.error("a thread failed", reason=reason)

    threading.excepthook = notice
