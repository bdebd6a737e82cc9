"""Objects with their results and deliveries, whether they are stored or have expired.

Each row here has the columns of `objects`, and `expired`, which is none while it is stored.
"""

import json
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Table, and_, func, null, select

from scintra.store.catalog.object_rows import ObjectRow
from scintra.store.catalog.schema import Relation, deliveries, expired_objects, objects

TABLES = (objects, expired_objects)

_MOST_REPEATS = 20
_MOST_IDS = 10_000  # in one query, since a database limits its parameters


class Delivery(NamedTuple):
    object_id: int
    destination: str
    state: str
    reason: str | None
    last_attempt: str | None
    commitment: str | None


def rows_of(table: Table) -> Select[*tuple[Any, ...]]:
    expired = table.c.get("expired", null().label("expired"))
    return select(*(table.c[column.name] for column in objects.c), expired)


def rows_where(
    connection: Connection, condition: Callable[[Any], ColumnElement[bool]], most: int | None = None
) -> list[ObjectRow]:
    """Oldest first. `condition` is given each table's columns."""
    found: dict[int, ObjectRow] = {}  # by id, because a row can expire between the two queries
    for table in TABLES:
        query = rows_of(table).where(condition(table.c)).order_by(table.c.id).limit(most)
        found |= {row.id: row for row in connection.execute(query)}
    return [found[number] for number in sorted(found)][:most]


def known_object(connection: Connection, object_id: int | None) -> ObjectRow | None:
    found = rows_where(connection, lambda columns: columns.id == object_id) if object_id else []
    return found[0] if found else None


def source_or_itself(connection: Connection, row: ObjectRow) -> ObjectRow:
    return known_object(connection, row.source_id) or row


def content_of(connection: Connection, row: ObjectRow) -> ObjectRow:
    """The row that has its results and deliveries: for a repeat, its twin after any corrections."""
    following = row.duplicate_of if row.relation == Relation.REPEAT else None
    while later := known_object(connection, following):
        row, following = later, None if later.relation == Relation.SET_ASIDE else later.replaced_by
    return row


def results_of(connection: Connection, ids: Collection[int]) -> list[ObjectRow]:
    return rows_where(connection, lambda columns: columns.source_id.in_(ids))


def with_same_uid(connection: Connection, row: ObjectRow) -> list[ObjectRow]:
    """The other objects with its SOP Instance UID. A sender's loop could make many repeats."""

    def others(columns: Any) -> ColumnElement[bool]:
        return and_(columns.sop_uid == row.sop_uid, columns.sop_uid > "", columns.id != row.id)

    def is_repeat(columns: Any) -> ColumnElement[bool]:
        return func.coalesce(columns.relation, "") == Relation.REPEAT

    versions = rows_where(connection, lambda columns: others(columns) & ~is_repeat(columns))
    repeats = rows_where(connection, lambda c: others(c) & is_repeat(c), _MOST_REPEATS)
    return sorted(versions + repeats, key=lambda other: other.id)


def deliveries_of(connection: Connection, ids: Collection[int]) -> list[Delivery]:
    found, numbers = list[Delivery](), sorted(ids)
    for start in range(0, len(numbers), _MOST_IDS):
        some = numbers[start : start + _MOST_IDS]
        stored = select(*deliveries.c[Delivery._fields]).where(deliveries.c.object_id.in_(some))
        found += map(Delivery._make, connection.execute(stored.order_by(deliveries.c.id)))
        expired = select(expired_objects.c.deliveries).where(expired_objects.c.id.in_(some))
        for listed in connection.scalars(expired):
            found += (Delivery._make(map(row.get, Delivery._fields)) for row in json.loads(listed))
    return sorted(found, key=lambda delivery: delivery.object_id)
