"""A summary of fates and queues. It names no patient."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection, func, or_, select

from scintra.store import audit
from scintra.store.schema import (
    Commitment,
    DeliveryState,
    Fate,
    commitment_requests,
    deliveries,
    objects,
    outages,
)


def read_status(connection: Connection, destinations: Iterable[str], most: int) -> dict[str, Any]:
    """`most` bounds the lists of problems, which give the newest first."""
    connection.exec_driver_sql("BEGIN")  # one snapshot, so that work in transit is counted once
    by_fate = select(objects.c.fate, func.count()).group_by(objects.c.fate)
    fates = dict(connection.execute(by_fate).all())
    queues = _queues(connection, destinations)
    return {
        "objects": {fate.value: fates.get(fate, 0) for fate in Fate},
        "results": fates.get(None, 0),
        "deliveries": {
            state.value: sum(queue[state] for queue in queues.values()) for state in DeliveryState
        },
        "destinations": queues,
        "commitment_reports_due": connection.scalar(select(func.count(commitment_requests.c.id))),
        "audit_records_unsent": audit.read_head(connection).number - audit.last_sent(connection),
        "object_problems": _object_problems(connection, most),
        "delivery_problems": _delivery_problems(connection, most),
    }


def _queues(connection: Connection, destinations: Iterable[str]) -> dict[str, dict[str, Any]]:
    def empty(problem: str | None) -> dict[str, Any]:
        counts = dict.fromkeys([*map(str, DeliveryState), "uncommitted"], 0)
        return {**counts, "oldest": None, "problem": problem}

    queues = {name: empty(None) for name in destinations}
    keys = deliveries.c.state, deliveries.c.destination
    counts = select(*keys, func.count(), func.min(deliveries.c.id)).group_by(*keys)
    for state, name, count, first in connection.execute(counts).all():
        queue = queues.setdefault(name, empty("it is no longer in the config"))
        queue[state] = count
        if state == DeliveryState.WAITING:
            created = select(deliveries.c.created).where(deliveries.c.id == first)
            queue["oldest"] = connection.scalar(created)
    awaited = select(keys[1], func.count()).where(deliveries.c.commitment == Commitment.AWAITED)
    for name, count in connection.execute(awaited.group_by(keys[1])):
        queues[name]["uncommitted"] = count
    for outage in connection.execute(select(outages)):
        if (queue := queues.get(outage.destination, {})).get("waiting"):
            queue["problem"] = queue["problem"] or outage.reason
    return queues


def _object_problems(connection: Connection, most: int) -> list[dict[str, Any]]:
    troubled = [fate for fate in Fate if fate is not Fate.DONE]
    query = (
        select(*objects.c["id", "created", "peer", "called_ae", "sop_uid", "fate", "reason"])
        .where(objects.c.fate.in_(troubled), objects.c.reason.is_not(None))
        .order_by(objects.c.id.desc())
    )
    return [dict(row) for row in connection.execute(query.limit(most)).mappings()]


def _delivery_problems(connection: Connection, most: int) -> list[dict[str, Any]]:
    held_up = (deliveries.c.state == DeliveryState.WAITING) & deliveries.c.reason.is_not(None)
    columns = deliveries.c[
        "object_id", "destination", "state", "attempts", "last_attempt", "reason"
    ]
    query = (
        select(*columns, objects.c.sop_uid)
        .join(objects)
        .where(or_(deliveries.c.state == DeliveryState.FAILED, held_up))
        .order_by(deliveries.c.id.desc())
    )
    return [dict(row) for row in connection.execute(query.limit(most)).mappings()]
