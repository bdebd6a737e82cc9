"""Objects with their results and deliveries, whether they are stored or have expired."""

import json
from collections.abc import Callable, Collection
from typing import Any

from sqlalchemy import ColumnElement, and_, func, select

from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.rows import DeliverySummary, ObjectRow
from scintra.store.catalog.schema import deliveries, expired_objects, objects
from scintra.store.catalog.selecting import columns_for, rows_from, select_objects
from scintra.store.catalog.states import Commitment, DeliveryState, Relation

TABLES = (objects, expired_objects)

_DELIVERIES = select(*columns_for(DeliverySummary, deliveries)).order_by(deliveries.c.id)
_MOST_REPEATS = 20
_MOST_IDS = 10_000  # in one query, since a database limits its parameters


@reads
def rows_where(
    connection: CatalogConnection,
    condition: Callable[[Any], ColumnElement[bool]],
    most: int | None = None,
) -> list[ObjectRow]:
    """Oldest first. `condition` is given each table's columns."""
    found: dict[int, ObjectRow] = {}  # by id, because a row can expire between the two queries
    for table in TABLES:
        query = select_objects(table).where(condition(table.c)).order_by(table.c.id).limit(most)
        found |= {row.id: row for row in rows_from(ObjectRow, connection.execute(query))}
    return [found[number] for number in sorted(found)][:most]


@reads
def known_object(connection: CatalogConnection, object_id: int | None) -> ObjectRow | None:
    found = rows_where(connection, lambda columns: columns.id == object_id) if object_id else []
    return found[0] if found else None


@reads
def source_or_itself(connection: CatalogConnection, row: ObjectRow) -> ObjectRow:
    return known_object(connection, row.source_id) or row


@reads
def content_of(connection: CatalogConnection, row: ObjectRow) -> ObjectRow:
    """The row that has its results and deliveries: for a repeat, what it repeats, as corrected."""
    following = row.duplicate_of if row.relation == Relation.REPEAT else None
    while later := known_object(connection, following):
        row, following = later, None if later.relation == Relation.SET_ASIDE else later.replaced_by
    return row


@reads
def results_of(connection: CatalogConnection, ids: Collection[int]) -> list[ObjectRow]:
    return rows_where(connection, lambda columns: columns.source_id.in_(ids))


@reads
def with_same_uid(connection: CatalogConnection, row: ObjectRow) -> list[ObjectRow]:
    """The other objects with its SOP Instance UID. A sender's loop could make many repeats."""

    def others(columns: Any) -> ColumnElement[bool]:
        return and_(columns.sop_uid == row.sop_uid, columns.sop_uid > "", columns.id != row.id)

    def is_repeat(columns: Any) -> ColumnElement[bool]:
        return func.coalesce(columns.relation, "") == Relation.REPEAT

    versions = rows_where(connection, lambda columns: others(columns) & ~is_repeat(columns))
    repeats = rows_where(connection, lambda c: others(c) & is_repeat(c), _MOST_REPEATS)
    return sorted(versions + repeats, key=lambda other: other.id)


@reads
def deliveries_of(connection: CatalogConnection, ids: Collection[int]) -> list[DeliverySummary]:
    found, numbers = list[DeliverySummary](), sorted(ids)
    for start in range(0, len(numbers), _MOST_IDS):
        some = numbers[start : start + _MOST_IDS]
        stored = _DELIVERIES.where(deliveries.c.object_id.in_(some))
        found += rows_from(DeliverySummary, connection.execute(stored))
        expired = select(expired_objects.c.deliveries).where(expired_objects.c.id.in_(some))
        for listed in connection.scalars(expired):
            found += map(_from_json, json.loads(listed))
    return sorted(found, key=lambda delivery: delivery.object_id)


def _from_json(row: dict[str, Any]) -> DeliverySummary:
    return DeliverySummary(
        row["object_id"],
        row["destination"],
        DeliveryState(row["state"]),
        row["reason"],
        row["last_attempt"],
        row["commitment"] and Commitment(row["commitment"]),
    )
