"""Choose the waiting objects that a worker takes next: the oldest, or a much smaller one.

Small jobs are taken in batches, and by one worker for as long as it keeps up with them. That uses
less CPU time, because their code stays in one core's caches, and it leaves the sender a free core.
"""

import heapq
import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from scintra import limits
from scintra.config.model import Action
from scintra.errors import CatalogError
from scintra.routing.plan import read_plan
from scintra.store.catalog import object_rows
from scintra.store.catalog.rows import ObjectRow, WaitingRow
from scintra.store.store import Store
from scintra.system.wakeups import POLL_SECONDS, Wakeups

_DENOISING_COST = 100  # for each byte, where thinning costs 1
_SMALLER_BY = 10  # a job may start early if it costs this many times less than the running ones
_MIN_RUNNING_COST = 10**7  # below this, a running job ends too soon to delay others
_COST_IF_OVERDUE = 10**9  # of a job that has run for long, however small it seemed
_BATCH_SIZE, _BATCH_COST = 16, 3 * 10**6
_TURN_SECONDS = 0.05  # how long other workers leave new objects to one that has a small batch
_LONGEST_WAIT_FOR_SPACE_SECONDS = 600  # by then it may have been cancelled


@dataclass(frozen=True)
class _Delay:
    until: float
    needed_bytes: int


class _Taken(NamedTuple):
    row: WaitingRow
    since: float

    @property
    def cost(self) -> int:
        is_overdue = time.monotonic() - self.since > limits.JOB_SECONDS_WHILE_OTHERS_WAIT
        return max(_cost(self.row), _COST_IF_OVERDUE if is_overdue else 0)


class _Turn(NamedTuple):
    thread: int | None = None
    until: float = 0


class WorkQueue:
    """The catalog is the queue. This holds only a page of it, and the objects that are taken."""

    def __init__(self, store: Store, wakeups: Wakeups, workers: int) -> None:
        self._store, self._wakeups, self._workers = store, wakeups, workers
        self._watching, self._choosing = threading.Lock(), threading.RLock()
        self._ready: deque[WaitingRow] = deque()
        self._taken: dict[int, _Taken] = {}
        self._delayed: dict[int, _Delay] = {}
        self._turn = _Turn()
        self._burst_has_ended = False
        self._after_retry: set[int] = set()  # they start once no other object is being retried
        # No job up to this id costs this much or less, so the next search can start after it.
        self._searched_to_id = self._searched_cost = 0

    @property
    def is_busy(self) -> bool:
        return bool(self._taken)

    def take_oldest(self) -> list[WaitingRow]:
        """Wait for an object, or a batch of small ones. Empty once the node is stopping."""
        while not self._wakeups.stopping.is_set():
            if seconds := self._seconds_left_to_another():
                self._wakeups.sender_has_finished.wait(seconds)
            with self._watching:  # one idle thread watches for work, and the others wait for it
                if not self._seconds_left_to_another():
                    return self._wait_for_batch()
        return []

    def _seconds_left_to_another(self) -> float:
        """The end of a burst ends a turn, so that all workers finish the burst together."""
        turn = self._turn
        if turn.thread == threading.get_ident() or self._wakeups.sender_has_finished.is_set():
            return 0
        return max(turn.until - time.monotonic(), 0)

    def _wait_for_batch(self) -> list[WaitingRow]:
        wakeups, self._turn = self._wakeups, _Turn()
        while not wakeups.stopping.is_set():
            if not self._ready:
                wakeups.work.wait(POLL_SECONDS)
                wakeups.work.clear()
                self._burst_has_ended = wakeups.sender_has_finished.is_set()
                wakeups.sender_has_finished.clear()
                self._refill()
            elif self._try_to_take(row := self._ready.popleft()):
                return self._batch_from(row)
        return []

    def _batch_from(self, first: WaitingRow) -> list[WaitingRow]:
        batch, room = [first], _BATCH_COST - _cost_in_batch(first)
        most = _BATCH_SIZE
        if self._burst_has_ended:  # so that all workers finish it together
            most = min(most, 1 + len(self._ready) // self._workers)
        while self._ready and len(batch) < most:
            if (cost := _cost_in_batch(self._ready[0])) > room:
                return batch
            try:
                if self._try_to_take(row := self._ready.popleft()):
                    batch.append(row)
                    room -= cost
            except CatalogError:  # only an attempt releases the objects that are already taken
                self._wakeups.work.set()
                self._ready.clear()
                return batch
        if len(batch) < most and room > _cost_in_batch(first):
            self._turn = _Turn(threading.get_ident(), time.monotonic() + _TURN_SECONDS)
        return batch

    def take_small(self) -> WaitingRow | None:
        """An object that would otherwise wait behind far larger ones, if there is one now."""
        # Any other taken objects are finished jobs that are being recorded.
        costs = heapq.nlargest(self._workers, (job.cost for job in self._taken.copy().values()))
        if len(costs) < self._workers or min(costs) < _MIN_RUNNING_COST:
            return None
        limit = min(costs) // _SMALLER_BY
        after = self._searched_to_id if limit <= self._searched_cost else 0
        for row in self._available_rows(after, largest=limit):
            if _cost(row) <= limit and self._try_to_take(row):
                return row
            self._searched_to_id, self._searched_cost = row.id, limit
        return None

    def release(
        self, row: WaitingRow | ObjectRow, delay_seconds: float = 0, needed_bytes: int = 0
    ) -> None:
        """If it still waits, it is taken again after the delay, once `needed_bytes` are free."""
        with self._choosing:
            if delay_seconds:
                self._delayed[row.id] = _Delay(time.monotonic() + delay_seconds, needed_bytes)
            self._store.locks.release(_lock_name(row))
            taken = self._taken.pop(row.id, None)
            if taken and taken.row.attempts and self._after_retry:
                self._after_retry.clear()
                self._wakeups.work.set()

    def _try_to_take(self, row: WaitingRow) -> bool:
        with self._choosing:
            if row.id in self._taken or row.id in self._delayed:
                return False
            # Jobs that a crash interrupted run one at a time, so that only the cause of it fails.
            if row.attempts and any(other.row.attempts for other in self._taken.values()):
                self._after_retry.add(row.id)
                return False
            if not self._store.locks.take(_lock_name(row)):
                self._delayed[row.id] = _Delay(time.monotonic() + POLL_SECONDS / 2, 0)
                return False
            self._taken[row.id] = _Taken(row, time.monotonic())
            return True

    def _refill(self) -> None:
        self._end_delays()
        for row in self._available_rows(0):
            self._ready.append(row)
            if len(self._ready) == object_rows.PAGE:  # there may be more
                self._wakeups.work.set()
                return

    def _end_delays(self) -> None:
        with self._choosing:
            now = time.monotonic()
            due = {
                object_id: delay for object_id, delay in self._delayed.items() if delay.until <= now
            }
            needs_space = any(delay.needed_bytes for delay in due.values())
            free = self._store.files.room_for_results() if needs_space else 0
            for object_id, delay in due.items():
                is_overdue = now > delay.until + _LONGEST_WAIT_FOR_SPACE_SECONDS
                if is_overdue or delay.needed_bytes <= max(free, 0):
                    del self._delayed[object_id]

    def _end_delay(self, object_id: int) -> None:
        with self._choosing:
            self._delayed.pop(object_id, None)

    def _available_rows(self, after: int, largest: int = 2**62) -> Iterator[WaitingRow]:
        # Copies, since another thread may release an object while these are read.
        taken, delayed = self._after_retry.union(self._taken.copy()), self._delayed.copy()
        while True:
            rows = object_rows.waiting_objects(self._store, after, largest)
            for row in rows:
                if (delay := delayed.get(row.id)) and delay.needed_bytes and not row.reason:
                    self._end_delay(row.id)  # it has been routed again, and may need less space
                elif delay or row.id in taken:
                    continue
                yield row
            if len(rows) < object_rows.PAGE:
                return
            after = rows[-1].id


def _cost(row: WaitingRow) -> int:
    """Roughly in proportion to a job's time."""
    try:
        actions = read_plan(row.plan).all_actions
    except ValueError:  # its attempts fail at once, and give it a reason
        actions = ()
    for_each_byte = sum(
        _series_made(action, row.modality) * (_DENOISING_COST if action.denoise else 1)
        for action in actions
        if action.derives
    )
    return int(row.size) * max(for_each_byte, 1)


def _cost_in_batch(row: WaitingRow) -> float:
    """A job that is being tried again runs alone, in case it is what killed the node."""
    return math.inf if row.attempts else _cost(row)


def _series_made(action: Action, modality: str) -> int:
    if action.xray and modality in ("XA", "RF"):
        return len(action.xray.doses) * action.xray.replicates
    return len(action.thin.amounts) * action.thin.replicates if action.thin else 1


def _lock_name(row: WaitingRow | ObjectRow) -> str:
    return f"object {row.id}"
