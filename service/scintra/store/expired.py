"""Rows of expired objects, kept so that the story of what is still stored stays whole."""

import json
from collections.abc import Collection

from sqlalchemy import Connection, delete, exists, insert, or_, select

from scintra.store.catalog import ObjectRow
from scintra.store.schema import Relation, deliveries, expired_objects, objects
from scintra.store.writer import Transaction


def remember(transaction: Transaction, rows: Collection[ObjectRow]) -> None:
    """Call this before the rows are deleted."""
    connection = transaction.connection
    for row in rows:
        if row.relation != Relation.REPEAT:
            sent = connection.execute(select(deliveries).filter_by(object_id=row.id)).mappings()
            more = {"expired": transaction.time, "deliveries": json.dumps(list(map(dict, sent)))}
            connection.execute(insert(expired_objects), row._asdict() | more)


def forget_finished(connection: Connection, deleted: Collection[ObjectRow]) -> None:
    """Forget each original, with its results, once none of them is stored."""
    for source in {row.source_id or row.id for row in deleted}:
        stored = exists().where(or_(objects.c.id == source, objects.c.source_id == source))
        if not connection.scalar(select(stored)):
            related = or_(expired_objects.c.id == source, expired_objects.c.source_id == source)
            connection.execute(delete(expired_objects).where(related))
