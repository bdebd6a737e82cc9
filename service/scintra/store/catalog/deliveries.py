"""Rows for deliveries: one for each object and destination, however often it is asked for."""

import zlib
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import bindparam, delete, exists, insert, select, update

from scintra.store.audit_records import Event, Subject
from scintra.store.catalog.prepared import Prepared
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.rows import DeliveryRow, DeliverySummary
from scintra.store.catalog.schema import deliveries, objects, outages, pauses
from scintra.store.catalog.selecting import columns_for, first_from, rows_from
from scintra.store.catalog.states import Commitment, DeliveryState
from scintra.store.catalog.transaction import Transaction

PAGE = 64

_EVENTS = {
    DeliveryState.DELIVERED: Event.DELIVERED,
    DeliveryState.WAITING: Event.DELIVERY_POSTPONED,
    DeliveryState.FAILED: Event.DELIVERY_FAILED,
}
_ADD = Prepared(
    insert(deliveries), ("object_id", "destination", "created", "state", "wanted_by", "lane_key")
)
WITH_OBJECTS = select(*columns_for(DeliveryRow, deliveries, objects)).join_from(deliveries, objects)
_BY_ID = WITH_OBJECTS.where(deliveries.c.id == bindparam("row"))
_OF_OBJECT = Prepared(WITH_OBJECTS.where(deliveries.c.object_id == bindparam("object")))
_WITH_UID = WITH_OBJECTS.where(objects.c.sop_uid == bindparam("uid"))
_MAY_BE_SENT = (
    deliveries.c.state == DeliveryState.WAITING,
    deliveries.c.destination == bindparam("to"),
    ~exists().where(pauses.c.destination == bindparam("to")),
)
_ONE_WAITING = Prepared(
    select(deliveries.c.id).where(*_MAY_BE_SENT, deliveries.c.id == bindparam("row"))
)
_WAITING = Prepared(
    WITH_OBJECTS.where(
        *_MAY_BE_SENT,
        deliveries.c.id > bindparam("after"),
        deliveries.c.lane_key % bindparam("count") == bindparam("index"),
    )
    .order_by(deliveries.c.id)
    .limit(PAGE)
)
_CHANGE = update(deliveries).where(deliveries.c.id == bindparam("row"))
_CHANGE_DELIVERED = Prepared(
    _CHANGE, ("state", "reason", "attempts", "last_attempt", "commitment", "asked")
)
# A failure says nothing about a delivery that was cancelled, or whose file was replaced, meanwhile.
_CHANGE_IF_AS_TRIED = _CHANGE.where(
    deliveries.c.state == DeliveryState.WAITING,
    exists().where(objects.c.id == deliveries.c.object_id, objects.c.file == bindparam("tried")),
)

UNSENT = (DeliveryState.WAITING, DeliveryState.FAILED)
MAY_BE_REPLACED = "another object went there under its UID, so the destination may have kept either"


@dataclass(frozen=True)
class QueueShare:
    """One worker's share of a destination's queue."""

    destination: str
    index: int
    count: int  # of the destination's shares
    asks_for_commitment: bool


def is_withdrawn(delivery: DeliveryRow | DeliverySummary) -> bool:
    """The node gives a reason when it cancels a delivery, and an administrator gives none."""
    return bool(delivery.state == DeliveryState.CANCELLED and delivery.reason)


def queue(
    transaction: Transaction,
    object_id: int,
    sop_uid: str,
    destinations: Iterable[str],
    *,
    wanted_by: int | None,
    is_new: bool = False,
    again: bool = False,
) -> None:
    """A destination that has had the object, or was cancelled, gets it only `again`."""
    connection, wanted = transaction._connection, dict.fromkeys(destinations)
    columns = {"wanted_by": wanted_by, "lane_key": zlib.crc32(sop_uid.encode()) >> 1}
    known = _OF_OBJECT.rows(connection, {"object": object_id}) if wanted and not is_new else ()
    for delivery in [
        delivery for delivery in rows_from(DeliveryRow, known) if delivery.destination in wanted
    ]:
        del wanted[delivery.destination]
        if again or is_withdrawn(delivery):
            set_state(transaction, delivery, DeliveryState.WAITING)
            connection.execute(_CHANGE, {"row": delivery.id, **columns})
        elif delivery.wanted_by not in (None, wanted_by):
            connection.execute(_CHANGE, {"row": delivery.id, "wanted_by": None})
    row = {"object_id": object_id, "created": transaction.time, "state": "waiting", **columns}
    if wanted:
        _ADD.insert_all(connection, [row | {"destination": name} for name in wanted])


def withdraw(transaction: Transaction, rows: Iterable[DeliveryRow], reason: str) -> None:
    """Cancel deliveries that are out of date. They are queued again if a plan asks for them."""
    for row in rows:
        set_state(transaction, row, DeliveryState.CANCELLED, reason)
        about = Subject.of(row), row.destination
        transaction.audit(Event.CANCELLED, *about, object=row.object_id, reason=reason)


@reads
def waiting_deliveries(
    connection: CatalogConnection, share: QueueShare, after: int
) -> list[DeliveryRow]:
    values = {"to": share.destination, "after": after, "index": share.index, "count": share.count}
    return rows_from(DeliveryRow, _WAITING.rows(connection, values))


@reads
def may_still_be_sent(connection: CatalogConnection, delivery: DeliveryRow) -> bool:
    """False if it has been cancelled, purged or paused since it was read."""
    return bool(_ONE_WAITING.rows(connection, {"to": delivery.destination, "row": delivery.id}))


def record_attempt(
    transaction: Transaction,
    share: QueueShare,
    delivery: DeliveryRow,
    state: DeliveryState,
    reason: str | None,
) -> None:
    values = {"state": state.value, "reason": reason, "attempts": delivery.attempts + 1}
    awaited = share.asks_for_commitment and state is DeliveryState.DELIVERED
    values |= {"commitment": Commitment.AWAITED.value if awaited else None, "asked": None}
    values |= {"row": delivery.id, "last_attempt": transaction.time}
    if state is DeliveryState.DELIVERED:  # even if it was cancelled meanwhile
        _CHANGE_DELIVERED.change(transaction._connection, values)
    else:
        transaction._connection.execute(_CHANGE_IF_AS_TRIED, values | {"tried": delivery.file})
    if state is not DeliveryState.WAITING or reason != delivery.reason:
        details = {"object": delivery.object_id, "sha256": delivery.sha256}
        if reason:
            details["warning" if state is DeliveryState.DELIVERED else "reason"] = reason
        transaction.audit(_EVENTS[state], Subject.of(delivery), delivery.destination, **details)


@reads
def deliveries_in(
    connection: CatalogConnection,
    states: Collection[DeliveryState],
    destination: str | None,
    object_ids: Collection[int],
) -> list[DeliveryRow]:
    query = WITH_OBJECTS.where(deliveries.c.state.in_(states))
    if destination:
        query = query.where(deliveries.c.destination == destination)
    if object_ids:
        query = query.where(deliveries.c.object_id.in_(object_ids))
    return rows_from(DeliveryRow, connection.execute(query))


@reads
def get_delivery(connection: CatalogConnection, number: int) -> DeliveryRow | None:
    return first_from(DeliveryRow, connection.execute(_BY_ID, {"row": number}))


@reads
def of_objects(connection: CatalogConnection, object_ids: Collection[int]) -> list[DeliveryRow]:
    query = WITH_OBJECTS.where(deliveries.c.object_id.in_(object_ids)).order_by(deliveries.c.id)
    return rows_from(DeliveryRow, connection.execute(query))


def set_state(
    transaction: Transaction, delivery: DeliveryRow, state: DeliveryState, reason: str | None = None
) -> None:
    values = {"state": state, "reason": reason, "commitment": None, "asked": None}
    if state is DeliveryState.WAITING and delivery.state is not DeliveryState.WAITING:
        values["created"] = transaction.time  # its wait is counted from here
    transaction._connection.execute(_CHANGE, {"row": delivery.id, **values})


def note_shared_uid(connection: CatalogConnection, object_id: int, sop_uid: str) -> None:
    """Before an object is deleted, mark the deliveries that it may have replaced."""
    found = rows_from(DeliveryRow, connection.execute(_WITH_UID, {"uid": sop_uid}))
    its_own = (d for d in found if d.object_id == object_id)
    went_to = {d.destination for d in its_own if d.state != DeliveryState.CANCELLED or d.attempts}
    for other in (d for d in found if d.object_id != object_id and d.destination in went_to):
        if other.state == DeliveryState.DELIVERED:
            connection.execute(_CHANGE, {"row": other.id, "reason": MAY_BE_REPLACED})


def set_outage(transaction: Transaction, destination: str, reason: str | None) -> None:
    """Note why a destination can't be reached or, with no reason, that it can."""
    connection, its_row = transaction._connection, outages.c.destination == destination
    since = connection.scalar(select(outages.c.since).where(its_row)) or transaction.time
    connection.execute(delete(outages).where(its_row))
    if reason:
        connection.execute(
            insert(outages).values(destination=destination, since=since, reason=reason)
        )
        transaction.audit(Event.DESTINATION_DOWN, None, destination, reason=reason)
