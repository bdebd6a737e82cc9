"""A summary of fates and queues. It names no patient."""

from collections.abc import Collection, Iterable
from typing import Any

from sqlalchemy import Connection, func, or_, select

from scintra.store import audit
from scintra.store.database import begin_snapshot
from scintra.store.schema import (
    Commitment,
    DeliveryState,
    Fate,
    commitment_requests,
    deliveries,
    objects,
    outages,
    pauses,
)

_GONE = "it is no longer in the config"


def read_status(connection: Connection, destinations: Iterable[str], most: int) -> dict[str, Any]:
    """`most` bounds the lists of problems, which give the newest first."""
    begin_snapshot(connection)  # so that work in transit is counted once
    by_fate = select(objects.c.fate, func.count()).group_by(objects.c.fate)
    fates = dict(connection.execute(by_fate).all())
    queues = read_queues(connection, destinations, list(DeliveryState))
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


def read_queues(
    connection: Connection,
    destinations: Iterable[str],
    states: Collection[DeliveryState] = (DeliveryState.WAITING, DeliveryState.FAILED),
) -> dict[str, dict[str, Any]]:
    """By default it leaves out what was delivered, which takes longer to count every year."""

    def empty(problem: str | None) -> dict[str, Any]:
        counts = dict.fromkeys([*map(str, states), "uncommitted"], 0)
        return {**counts, "oldest": None, "paused": False, "problem": problem}

    queues = {name: empty(None) for name in destinations}
    keys = deliveries.c.state, deliveries.c.destination
    counts = select(*keys, func.count(), func.min(deliveries.c.id))
    counts = counts.where(deliveries.c.state.in_(states)).group_by(*keys)
    for state, name, count, first in connection.execute(counts).all():
        queue = queues.setdefault(name, empty(_GONE))
        queue[state] = count
        if state == DeliveryState.WAITING:
            created = select(deliveries.c.created).where(deliveries.c.id == first)
            queue["oldest"] = connection.scalar(created)
    awaited = select(keys[1], func.count()).where(deliveries.c.commitment == Commitment.AWAITED)
    for name, count in connection.execute(awaited.group_by(keys[1])):
        queues.setdefault(name, empty(_GONE))["uncommitted"] = count
    for name in set(connection.scalars(select(pauses.c.destination))) & queues.keys():
        queues[name] |= {"paused": True, "problem": "it is paused"}
    for outage in connection.execute(select(outages)):
        if (queue := queues.get(outage.destination, {})).get("waiting"):
            queue["problem"] = queue["problem"] or outage.reason
    return queues


def count_fate(connection: Connection, fate: Fate, most: int | None = None) -> int:
    found = select(objects.c.id).where(objects.c.fate == fate).limit(most).subquery()
    return connection.scalar(select(func.count()).select_from(found)) or 0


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
