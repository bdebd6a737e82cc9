"""What is wrong in this process now. Any thread may report a trouble, and no call here can fail.

A subject says what is affected, such as "deliveries to pacs", and a reason says why. Both are
shown without a sign-in, so neither may name a patient.
"""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime


@dataclass(frozen=True)
class Trouble:
    subject: str
    reason: str
    since: str  # UTC, as the catalog writes times; empty if it is not known
    vital: bool = False  # objects can't be stored while it lasts


@dataclass(frozen=True)
class _Report:
    reason: str
    vital: bool
    since: float
    until: float


@dataclass(frozen=True, eq=False)
class _Deadline:
    subject: str
    seconds: float
    vital: bool
    started: float


_lock = threading.Lock()
_reports: dict[str, _Report] = {}
_deadlines: set[_Deadline] = set()


def report(
    subject: str, reason: str, *, vital: bool = False, for_seconds: float = math.inf
) -> bool:
    """It lasts until it is cleared, or `for_seconds`. True if it is new, and so worth logging."""
    now = time.monotonic()
    with _lock:
        old = _reports.get(subject)
        if old and old.until <= now:
            old = None
        _reports[subject] = _Report(reason, vital, old.since if old else now, now + for_seconds)
    return not old or old.reason != reason


def clear(subject: str) -> None:
    """Cheap enough to call after every success."""
    if subject in _reports:
        with _lock:
            _reports.pop(subject, None)


def clear_all() -> None:
    with _lock:
        _reports.clear()


@contextmanager
def if_slower_than(seconds: float, subject: str, *, vital: bool = False) -> Iterator[None]:
    """Reports a trouble while the block takes too long. A stuck block can't do that itself."""
    deadline = _Deadline(subject, seconds, vital, time.monotonic())
    _deadlines.add(deadline)
    try:
        yield
    finally:
        _deadlines.discard(deadline)


def current() -> list[Trouble]:
    now = time.monotonic()
    with _lock:
        for subject in [name for name, found in _reports.items() if found.until <= now]:
            del _reports[subject]
        found = _reports.copy()
    for deadline in _deadlines.copy():
        if now - deadline.started > deadline.seconds:
            reason = f"it has been stuck for more than {deadline.seconds:g} s"
            found[deadline.subject] = _Report(reason, deadline.vital, deadline.started, math.inf)
    return [
        Trouble(subject, entry.reason, _timestamp(now - entry.since), entry.vital)
        for subject, entry in found.items()
    ]


def _timestamp(seconds_ago: float) -> str:
    moment = datetime.fromtimestamp(time.time() - seconds_ago, UTC)
    return moment.isoformat(timespec="milliseconds")
