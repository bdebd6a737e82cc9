"""Deliver what is in one destination's queue. Each has its own, so none delays another."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import NamedTuple

import structlog

from scintra.delivery.destination import Destination, ObjectMustWaitError, Outcome, UnreachableError
from scintra.delivery.retries import RetrySchedule
from scintra.errors import CatalogError
from scintra.health import metrics
from scintra.store.catalog import deliveries
from scintra.store.catalog.deliveries import QueueShare
from scintra.store.catalog.keys import storable
from scintra.store.catalog.rows import DeliveryRow
from scintra.store.catalog.states import DeliveryState
from scintra.store.catalog.transaction import Transaction
from scintra.store.store import Store
from scintra.system import troubles
from scintra.system.backoff import pause_after
from scintra.system.logs import describe_fault
from scintra.system.threads import start_thread
from scintra.system.wakeups import POLL_SECONDS

log = structlog.get_logger()

_IDLE_SECONDS = 1.0  # how long an idle connection stays open


class _PendingChange(NamedTuple):
    change: Callable[[Transaction], None]
    done: Future[None]


class DeliveryWorker:
    def __init__(
        self,
        share: QueueShare,
        destination: Destination,
        store: Store,
        stopping: threading.Event,
        wakeup: threading.Event,
    ) -> None:
        self._share, self._destination, self._store = share, destination, store
        self._name, self._stopping, self._wakeup = share.destination, stopping, wakeup
        self._lock_name = f"deliveries {share.index} to {share.destination}"
        self._retries = RetrySchedule()
        self._outage: str | None = "not yet tried"
        self._position = 0  # in the queue, so that a failing delivery can't block later ones
        self._pending: dict[int | None, _PendingChange] = {}  # by delivery; None is the outage
        self._last_sent = 0.0
        self._subject = f"deliveries to {share.destination}"
        self._thread: threading.Thread | None = None

    def start(self, after: Callable[[], object]) -> None:
        """`after` returns once the workers that this one replaces have finished."""
        self._thread = start_thread(self._subject, partial(self._run, after), self._stopping)

    def has_finished(self, within_seconds: float) -> bool:
        if self._thread:
            self._thread.join(max(within_seconds, 0))
        return not (self._thread and self._thread.is_alive())

    def interrupt(self) -> None:
        self._destination.interrupt()

    def _run(self, after: Callable[[], object]) -> None:
        after()
        self._destination.prepare()
        failures = 0
        while not self._stopping.is_set():
            asked_pause = None
            try:
                self._step()
                failures = 0
                troubles.clear(self._subject)
                continue
            except UnreachableError as error:
                if self._outage is None:  # it worked since the last failure, as under a rate limit
                    failures = 0
                self._note_outage(str(error))
                asked_pause = error.retry_after
            except Exception as error:  # noqa: BLE001 - the thread must survive a catalog fault
                if troubles.report(self._subject, describe_fault(error)):
                    log.error("deliveries are held up", to=self._name, fault=describe_fault(error))
            failures, self._position = failures + 1, 0
            self._store.locks.release(self._lock_name)  # another replica may be able to deliver
            self._stopping.wait(asked_pause or pause_after(failures))
        self._destination.release()
        wait([pending.done for pending in self._pending.values()])
        self._store.locks.release(self._lock_name)

    def _step(self) -> None:
        self._wakeup.clear()
        self._check_pending_changes()
        if not self._store.locks.take(self._lock_name):
            self._stopping.wait(POLL_SECONDS)
            return
        page = deliveries.waiting_deliveries(self._store, self._share, self._position)
        page_is_fresh = True
        for delivery in page:
            self._position = delivery.id
            if delivery.id in self._pending or not self._retries.is_due(delivery.id):
                continue
            if not (page_is_fresh or deliveries.may_still_be_sent(self._store, delivery)):
                return
            if self._stopping.is_set() or not self._attempt(delivery, page):
                return
            page_is_fresh = False
        if len(page) < deliveries.PAGE:
            self._position = 0
            if time.monotonic() - self._last_sent > _IDLE_SECONDS:
                self._destination.release()
            if not self._stopping.is_set():
                self._wakeup.wait(self._retries.seconds_to_next(POLL_SECONDS))

    def _check_pending_changes(self) -> None:
        """A change that the catalog could not write is tried again. Until then nothing is sent."""
        faults = []
        for key, (change, done) in list(self._pending.items()):
            if done.done() and (fault := done.exception()):
                faults.append(fault)
                self._submit(key, change)
            elif done.done():
                del self._pending[key]
        if faults:
            raise faults[0]

    def _submit(self, key: int | None, change: Callable[[Transaction], None]) -> None:
        self._pending[key] = _PendingChange(change, self._store.submit(change))

    def _attempt(self, delivery: DeliveryRow, page: list[DeliveryRow]) -> bool:
        """Try one delivery, and return whether to continue with the page."""
        outcome = self._deliver(delivery, page)
        if outcome.waits_alone:
            self._retries.postpone(delivery.id)
            self._record(delivery, outcome)
            self._note_outage(None)
            return True
        if outcome.state != "delivered" and self._stopping.is_set():
            return False
        was_failing = self._retries.failures_in_a_row > 1
        if outcome.state == "waiting" and self._retries.note_failure(
            delivery.id, is_fault_of_node=outcome.is_fault_of_node
        ):
            reason = f"it kept failing while others were delivered: {outcome.reason}"
            outcome = Outcome("failed", reason, outcome.comment)
        if outcome.state != "waiting":
            self._retries.note_finished(delivery.id, delivered=outcome.state == "delivered")
        if outcome.state == "delivered":
            self._store.files.drop_from_cache(delivery.file)
        self._record(delivery, outcome)
        is_outage = outcome.may_be_outage and outcome.state == "waiting"
        self._note_outage(outcome.reason if is_outage else None)
        self._last_sent = time.monotonic()
        if (failures := self._retries.failures_in_a_row) > 1:
            if failures > 4:
                self._destination.release()
            self._stopping.wait(pause_after(failures - 1))
        elif was_failing:  # the destination works again: start from the oldest delivery
            self._position = 0
            return False
        return True

    def _deliver(self, delivery: DeliveryRow, page: list[DeliveryRow]) -> Outcome:
        try:
            with metrics.DELIVERING.time():
                return self._destination.deliver(delivery, page)
        except UnreachableError, CatalogError:
            raise
        except ObjectMustWaitError as error:
            return Outcome("waiting", str(error), waits_alone=True)
        except Exception as error:  # noqa: BLE001 - one bad object must not block the queue
            return Outcome.of_error(error)

    def _record(self, delivery: DeliveryRow, outcome: Outcome) -> None:
        """Does not wait for the commit: a crash can only cause the same bytes to be sent again."""
        reason = outcome.reason
        if outcome.comment:
            reason = storable(f"{reason}: {outcome.comment}")
        state = DeliveryState(outcome.state)
        change = partial(
            deliveries.record_attempt,
            share=self._share,
            delivery=delivery,
            state=state,
            reason=reason,
        )
        self._submit(delivery.id, change)
        if not outcome.reason:
            log.info("delivered", object=delivery.object_id, to=self._name)
        elif reason != delivery.reason or state is not DeliveryState.WAITING:
            log.warning(
                f"delivery {state}", object=delivery.object_id, to=self._name, reason=outcome.reason
            )

    def _note_outage(self, reason: str | None) -> None:
        if reason != self._outage and not self._stopping.is_set():
            self._outage = reason
            self._submit(None, lambda t: deliveries.set_outage(t, self._name, reason))
            if reason:
                log.warning("destination is down", to=self._name, reason=reason)
