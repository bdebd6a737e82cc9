"""Rows for deliveries: one for each object and destination, however often it is asked for."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, exists, insert, select, update

from scintra.store.audit import Event, Subject
from scintra.store.schema import Commitment, DeliveryState, deliveries, objects, outages, pauses
from scintra.store.writer import Transaction

DeliveryRow = Row[*tuple[Any, ...]]

PAGE = 64

_EVENTS = {
    DeliveryState.DELIVERED: Event.DELIVERED,
    DeliveryState.WAITING: Event.DELIVERY_POSTPONED,
    DeliveryState.FAILED: Event.DELIVERY_FAILED,
}
_ADD = insert(deliveries)
_ASKED_FOR = select(deliveries.c.destination).where(deliveries.c.object_id == bindparam("object"))
WITH_OBJECTS = select(
    deliveries,
    *objects.c["file", "sha256", "syntax", "sop_class", "sop_uid", "series_uid", "study_uid"],
    *objects.c["patient_id", "patient_name"],
).join(objects)
_WAITING = (
    WITH_OBJECTS.where(
        deliveries.c.state == DeliveryState.WAITING,
        deliveries.c.destination == bindparam("to"),
        deliveries.c.id > bindparam("after"),
        deliveries.c.id % bindparam("lanes") == bindparam("lane"),
        ~exists().where(pauses.c.destination == bindparam("to")),
    )
    .order_by(deliveries.c.id)
    .limit(PAGE)
)
_CHANGE = update(deliveries).where(deliveries.c.id == bindparam("row"))
_CHANGE_WAITING = _CHANGE.where(deliveries.c.state == DeliveryState.WAITING)


@dataclass(frozen=True)
class Lane:
    """One association's share of a destination's queue."""

    destination: str
    index: int
    of: int
    commits: bool  # the destination is asked for commitment


def queue(
    transaction: Transaction, object_id: int, destinations: Iterable[str], *, is_new: bool
) -> None:
    wanted = dict.fromkeys(destinations)
    if wanted and not is_new:
        for name in transaction.connection.scalars(_ASKED_FOR, {"object": object_id}):
            wanted.pop(name, None)
    row = {"object_id": object_id, "created": transaction.time, "state": "waiting"}
    if wanted:
        transaction.connection.execute(_ADD, [row | {"destination": name} for name in wanted])


def waiting_deliveries(connection: Connection, lane: Lane, after: int) -> list[DeliveryRow]:
    values = {"to": lane.destination, "after": after, "lane": lane.index, "lanes": lane.of}
    return list(connection.execute(_WAITING, values))


def record_attempt(
    transaction: Transaction,
    lane: Lane,
    delivery: DeliveryRow,
    state: DeliveryState,
    reason: str | None,
) -> None:
    values = {"state": state.value, "reason": reason, "attempts": delivery.attempts + 1}
    awaited = lane.commits and state is DeliveryState.DELIVERED
    values |= {"commitment": Commitment.AWAITED.value if awaited else None, "asked": None}
    # What was cancelled meanwhile stays so, unless it has in fact arrived.
    change = _CHANGE if state is DeliveryState.DELIVERED else _CHANGE_WAITING
    transaction.connection.execute(
        change, values | {"row": delivery.id, "last_attempt": transaction.time}
    )
    if state is not DeliveryState.WAITING or reason != delivery.reason:
        details = {"object": delivery.object_id, "sha256": delivery.sha256}
        if reason:
            details["warning" if state is DeliveryState.DELIVERED else "reason"] = reason
        transaction.audit(_EVENTS[state], Subject.of(delivery), delivery.destination, **details)


def deliveries_in(
    connection: Connection,
    states: Collection[DeliveryState],
    destination: str | None,
    object_ids: Collection[int],
) -> list[DeliveryRow]:
    query = WITH_OBJECTS.where(deliveries.c.state.in_(states))
    if destination:
        query = query.where(deliveries.c.destination == destination)
    if object_ids:
        query = query.where(deliveries.c.object_id.in_(object_ids))
    return list(connection.execute(query))


def set_state(transaction: Transaction, delivery: DeliveryRow, state: DeliveryState) -> None:
    transaction.connection.execute(_CHANGE, {"row": delivery.id, "state": state, "reason": None})


def set_outage(transaction: Transaction, destination: str, reason: str | None) -> None:
    """Note why a destination can't be reached or, with no reason, that it can."""
    connection, its_row = transaction.connection, outages.c.destination == destination
    since = connection.scalar(select(outages.c.since).where(its_row)) or transaction.time
    connection.execute(delete(outages).where(its_row))
    if reason:
        connection.execute(
            insert(outages).values(destination=destination, since=since, reason=reason)
        )
        transaction.audit(Event.DESTINATION_DOWN, None, destination, reason=reason)
