"""Rows for storage commitment: what peers ask of the node, and what it asks of them."""

import json
from collections.abc import Collection, Iterable, Mapping

from sqlalchemy import and_, delete, insert, or_, select, update

from scintra.store.audit_records import Event, Subject
from scintra.store.catalog.deliveries import WITH_OBJECTS
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.rows import CommitmentRequestRow, DeliveryRow, ObjectRow
from scintra.store.catalog.schema import commitment_requests, deliveries, objects
from scintra.store.catalog.selecting import columns_for, rows_from
from scintra.store.catalog.states import Commitment, DeliveryState
from scintra.store.catalog.transaction import Transaction

_MOST_IN_A_REQUEST = 500
_AWAITED = and_(
    deliveries.c.commitment == Commitment.AWAITED, deliveries.c.state == DeliveryState.DELIVERED
)


def add_request(
    transaction: Transaction,
    peer: str,
    origin: Mapping[str, str],
    uid: str,
    references: Iterable[object],
) -> None:
    """`origin` has the request's calling_ae, called_ae and address."""
    row = {"peer": peer, **origin, "uid": uid, "created": transaction.time}
    listed = list(references)
    transaction._connection.execute(insert(commitment_requests), row | {"refs": json.dumps(listed)})
    transaction.audit(
        Event.COMMITMENT_ASKED, None, peer, **origin, transaction=uid, instances=len(listed)
    )


@reads
def open_requests(connection: CatalogConnection, peer: str) -> list[CommitmentRequestRow]:
    query = select(*columns_for(CommitmentRequestRow, commitment_requests))
    query = query.where(commitment_requests.c.peer == peer).order_by(commitment_requests.c.id)
    return rows_from(CommitmentRequestRow, connection.execute(query))


def set_requester(transaction: Transaction, request: CommitmentRequestRow, calling_ae: str) -> None:
    its_row = update(commitment_requests).where(commitment_requests.c.id == request.id)
    transaction._connection.execute(its_row.values(calling_ae=calling_ae))


def mark_committed(
    transaction: Transaction, request: CommitmentRequestRow, rows: Iterable[ObjectRow]
) -> set[int]:
    """Mark objects as ones to keep, and return the ids of those that are still there to mark."""
    marked = set()
    for row in rows:
        change = update(objects).where(objects.c.id == row.id).values(committed=True)
        if transaction._connection.execute(change).rowcount:
            marked.add(row.id)
            if not row.committed:
                about = Subject.of(row), request.peer
                transaction.audit(Event.COMMITTED, *about, object=row.id, transaction=request.uid)
    return marked


def close_request(
    transaction: Transaction, request: CommitmentRequestRow, **details: object
) -> None:
    its_row = commitment_requests.c.id == request.id
    transaction._connection.execute(delete(commitment_requests).where(its_row))
    transaction.audit(
        Event.COMMITMENT_REPORTED,
        None,
        request.peer,
        transaction=request.uid,
        requester=request.calling_ae,
        **details,
    )


@reads
def unconfirmed(
    connection: CatalogConnection, destination: str, asked_before: str
) -> list[DeliveryRow]:
    query = WITH_OBJECTS.where(
        _AWAITED,
        deliveries.c.destination == destination,
        or_(deliveries.c.asked.is_(None), deliveries.c.asked < asked_before),
    )
    return rows_from(DeliveryRow, connection.execute(query.limit(_MOST_IN_A_REQUEST)))


def record_request_sent(
    transaction: Transaction, rows: Iterable[DeliveryRow], sent_by: str
) -> None:
    """One that was sent again after `sent_by` has still to be asked about."""
    these = deliveries.c.id.in_([row.id for row in rows]) & (deliveries.c.last_attempt <= sent_by)
    transaction._connection.execute(update(deliveries).where(these).values(asked=transaction.time))


def record_report(
    transaction: Transaction,
    destinations: Collection[str],
    failures: Mapping[str, int],
    sent_by: str,
) -> None:
    """`failures` has, for each SOP Instance UID, 0 or the peer's reason for not committing.

    The report says nothing of what was sent under that UID after `sent_by`.
    """
    awaited = WITH_OBJECTS.where(
        _AWAITED, deliveries.c.destination.in_(destinations), deliveries.c.last_attempt <= sent_by
    )
    for sop_uid, failure in failures.items():
        found = transaction._connection.execute(awaited.where(objects.c.sop_uid == sop_uid))
        for row in rows_from(DeliveryRow, found):
            change, about = update(deliveries).where(deliveries.c.id == row.id), Subject.of(row)
            if failure:
                reason = f"it took the object, but would not commit to it ({failure:04X})"
                change = change.values(commitment=None, state=DeliveryState.FAILED, reason=reason)
                transaction.audit(
                    Event.DELIVERY_FAILED,
                    about,
                    row.destination,
                    object=row.object_id,
                    reason=reason,
                )
            else:
                change = change.values(commitment=Commitment.GIVEN)
                transaction.audit(
                    Event.DELIVERY_COMMITTED, about, row.destination, object=row.object_id
                )
            transaction._connection.execute(change)
