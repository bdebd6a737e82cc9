"""What an administrator can put right."""

from collections.abc import Collection

from scintra.store import catalog, deliveries
from scintra.store.audit import Event, Subject
from scintra.store.schema import Fate
from scintra.store.writer import Transaction


def retry_failed(
    transaction: Transaction, user: str, destination: str | None, object_ids: Collection[int]
) -> tuple[int, int]:
    """Queue failed work again, and return the numbers of objects and of deliveries."""
    connection = transaction.connection
    failed_objects = [] if destination else catalog.failed_objects(connection, object_ids)
    for row in failed_objects:
        catalog.set_fate(transaction, row.id, Fate.WAITING, None)
        transaction.audit(Event.RETRIED, Subject.of(row), object=row.id, user=user)
    failed_deliveries = deliveries.failed_deliveries(connection, destination, object_ids)
    for row in failed_deliveries:
        deliveries.requeue(transaction, row)
        transaction.audit(
            Event.RETRIED, Subject.of(row), row.destination, object=row.object_id, user=user
        )
    return len(failed_objects), len(failed_deliveries)
