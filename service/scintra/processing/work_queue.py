"""Choose the waiting object that a worker takes next: the oldest, or a small one out of turn."""

import heapq
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

from scintra.routing.plan import read_plan
from scintra.store.catalog import object_rows
from scintra.store.catalog.rows import ObjectRow
from scintra.store.store import Store
from scintra.system.wakeups import POLL_SECONDS, Wakeups

_DENOISING_COST = 100  # for each byte, where thinning costs 1
_SMALLER_BY = 10  # a job may go out of turn if it costs this many times less than those in hand
_LEAST_COST_TO_OVERTAKE = 10**7  # cheaper jobs are over in a moment
_LONGEST_WAIT_FOR_ROOM = 600  # seconds; by then it may have been cancelled


@dataclass(frozen=True)
class _Delay:
    until: float
    needed_bytes: int


class WorkQueue:
    """The catalog is the queue. This holds only a page of it, and what is in hand."""

    def __init__(self, store: Store, signals: Wakeups, workers: int) -> None:
        self._store, self._signals, self._workers = store, signals, workers
        self._watching, self._choosing = threading.Lock(), threading.RLock()
        self._ready: deque[ObjectRow] = deque()
        self._in_hand: dict[int, ObjectRow] = {}
        self._delayed: dict[int, _Delay] = {}
        self._no_small_job = 0, 0  # none costs less than the first, up to the second's row

    @property
    def is_busy(self) -> bool:
        return bool(self._in_hand)

    def take_oldest(self) -> ObjectRow | None:
        """Wait for an object. None once the node is stopping."""
        with self._watching:  # one idle thread watches for work, and the others queue behind it
            while not self._signals.stopping.is_set():
                if not self._ready:
                    self._signals.work.wait(POLL_SECONDS)
                    self._signals.work.clear()
                    self._refill()
                elif self._claim(row := self._ready.popleft()):
                    return row
        return None

    def take_small(self) -> ObjectRow | None:
        """An object that would otherwise wait behind far larger ones, if there is one now."""
        # Any others in hand are finished jobs that are being recorded.
        costs = heapq.nlargest(self._workers, map(_cost, self._in_hand.copy().values()))
        if len(costs) < self._workers or min(costs) < _LEAST_COST_TO_OVERTAKE:
            return None
        limit = min(costs) // _SMALLER_BY
        after = self._no_small_job[1] if limit <= self._no_small_job[0] else 0
        for row in self._free_rows(after, largest=limit):
            if _cost(row) <= limit and self._claim(row):
                return row
            self._no_small_job = limit, row.id
        return None

    def release(self, row: ObjectRow, delay_seconds: float = 0, needed_bytes: int = 0) -> None:
        """If it still waits, it is taken again after the delay, and once there is such room."""
        with self._choosing:
            if delay_seconds:
                self._delayed[row.id] = _Delay(time.monotonic() + delay_seconds, needed_bytes)
            self._store.claims.drop(_claim_on(row))
            self._in_hand.pop(row.id, None)

    def _claim(self, row: ObjectRow) -> bool:
        with self._choosing:
            if row.id in self._in_hand or row.id in self._delayed:
                return False
            # Jobs that a crash cut short run one at a time, so that only its cause is blamed.
            suspects = row.attempts and any(other.attempts for other in self._in_hand.values())
            if suspects or not self._store.claims.take(_claim_on(row)):
                self._delayed[row.id] = _Delay(time.monotonic() + POLL_SECONDS / 2, 0)
                return False
            self._in_hand[row.id] = row
            return True

    def _refill(self) -> None:
        self._end_delays()
        for row in self._free_rows(0):
            self._ready.append(row)
            if len(self._ready) == object_rows.PAGE:  # there may be more
                self._signals.work.set()
                return

    def _end_delays(self) -> None:
        with self._choosing:
            now = time.monotonic()
            due = {number: delay for number, delay in self._delayed.items() if delay.until <= now}
            needs_room = any(delay.needed_bytes for delay in due.values())
            room = self._store.files.room_for_results() if needs_room else 0
            for number, delay in due.items():
                if delay.needed_bytes <= max(room, 0) or now > delay.until + _LONGEST_WAIT_FOR_ROOM:
                    del self._delayed[number]

    def _end_delay(self, number: int) -> None:
        with self._choosing:
            self._delayed.pop(number, None)

    def _free_rows(self, after: int, largest: int = 2**62) -> Iterator[ObjectRow]:
        in_hand, delayed = set(self._in_hand.copy()), self._delayed.copy()  # one may end as we read
        while True:
            with self._store.engine.connect() as connection:
                rows = object_rows.waiting_objects(connection, after, largest)
            for row in rows:
                if (delay := delayed.get(row.id)) and delay.needed_bytes and not row.reason:
                    self._end_delay(row.id)  # it has been routed again, and may need less room
                elif delay or row.id in in_hand:
                    continue
                yield row
            if len(rows) < object_rows.PAGE:
                return
            after = rows[-1].id


def _cost(row: ObjectRow) -> int:
    """Roughly in proportion to a job's time."""
    for_each_byte = sum(
        (len(action.thin.amounts) * action.thin.replicates if action.thin else 1)
        * (_DENOISING_COST if action.denoise else 1)
        for action in read_plan(row.plan).all_actions
        if action.derives
    )
    return int(row.size) * max(for_each_byte, 1)


def _claim_on(row: ObjectRow) -> str:
    return f"object {row.id}"
