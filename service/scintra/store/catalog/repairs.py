"""Retry, cancel or pause work, for an administrator."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import delete, insert

from scintra.errors import UsageError
from scintra.store.audit_records import Event, Subject
from scintra.store.catalog import deliveries, object_rows, versions
from scintra.store.catalog.reading import Reader
from scintra.store.catalog.rows import DeliveryRow
from scintra.store.catalog.schema import pauses
from scintra.store.catalog.states import DeliveryState, ObjectState
from scintra.store.catalog.transaction import Transaction
from scintra.system.words import counted

CANCELLED = "an administrator cancelled it"


class ChangeCounts(NamedTuple):
    objects: int
    deliveries: int

    def __str__(self) -> str:
        delivered = counted(self.deliveries, "delivery", "deliveries")
        return f"{counted(self.objects, 'object')} and {delivered}"


def retry(
    transaction: Transaction,
    user: str,
    destination: str | None,
    object_ids: Collection[int],
    cancelled: bool = False,
    *,
    with_results: bool = True,
) -> ChangeCounts:
    """Queue what failed again; also what was `cancelled`, if asked or if its object is named."""
    failed = [] if destination else object_rows.failed_objects(transaction, object_ids)
    for row in failed:
        object_rows.set_waiting(transaction, row.id)
        transaction.audit(Event.RETRIED, Subject.of(row), object=row.id, user=user)
    states = [DeliveryState.FAILED] + [DeliveryState.CANCELLED] * bool(cancelled or object_ids)
    found = _deliveries_for(transaction, states, destination, object_ids, with_results)
    stopped = [row for row in found if not deliveries.is_withdrawn(row)]
    _set_states(transaction, user, stopped, DeliveryState.WAITING, Event.RETRIED)
    return ChangeCounts(len(failed), len(stopped))


def cancel(
    transaction: Transaction,
    user: str,
    destination: str | None,
    object_ids: Collection[int],
    *,
    with_results: bool = True,
) -> ChangeCounts:
    """Give up on what waits or has failed. The objects are kept."""
    if not (destination or object_ids):
        raise UsageError("name the objects, or a destination, whose work is to be cancelled")
    named = (
        [] if destination else [object_rows.require_object(transaction, n) for n in set(object_ids)]
    )
    unfinished = [row for row in named if row.state in (ObjectState.WAITING, ObjectState.FAILED)]
    for row in unfinished:
        object_rows.change_object(transaction, row.id, state=ObjectState.REFUSED, reason=CANCELLED)
        transaction.audit(Event.CANCELLED, Subject.of(row), object=row.id, user=user)
    unsent = _deliveries_for(transaction, deliveries.UNSENT, destination, object_ids, with_results)
    _set_states(transaction, user, unsent, DeliveryState.CANCELLED, Event.CANCELLED)
    return ChangeCounts(len(unfinished), len(unsent))


def set_paused(transaction: Transaction, user: str, destination: str, paused: bool) -> None:
    transaction._connection.execute(delete(pauses).filter_by(destination=destination))
    if paused:
        row = {"destination": destination, "since": transaction.time}
        transaction._connection.execute(insert(pauses), row)
    transaction.audit(Event.PAUSED if paused else Event.RESUMED, None, destination, user=user)


def _deliveries_for(
    reader: Reader,
    states: Collection[DeliveryState],
    destination: str | None,
    object_ids: Collection[int],
    with_results: bool,
) -> list[DeliveryRow]:
    """Naming an object includes its results; naming a repeat, what that repeat asked for."""
    if not (object_ids and with_results):
        return deliveries.deliveries_in(reader, states, destination, object_ids)
    found = {
        delivery.id: delivery
        for number in object_ids
        for delivery in versions.deliveries_for(reader, object_rows.require_object(reader, number))
        if delivery.state in states and destination in (None, delivery.destination)
    }
    return list(found.values())


def _set_states(
    transaction: Transaction,
    user: str,
    rows: list[DeliveryRow],
    state: DeliveryState,
    event: Event,
) -> None:
    for row in rows:
        deliveries.set_state(transaction, row, state)
        transaction.audit(event, Subject.of(row), row.destination, object=row.object_id, user=user)
