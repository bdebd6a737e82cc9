"""Queue the work and the deliveries that an object's plan asks for."""

from scintra.routing.plan import read_plan
from scintra.store.catalog import deliveries, object_rows, versions
from scintra.store.catalog.transaction import Transaction


def queue_plan(transaction: Transaction, object_id: int) -> None:
    """Have a worker carry out a row's plan. The original is forwarded even if that fails."""
    object_rows.set_waiting(transaction, object_id)
    row = object_rows.require_object(transaction, object_id)
    if versions.is_active(version := versions.current_version(transaction, row)):
        wanted = read_plan(row.plan).originals_to
        deliveries.queue(transaction, version.id, row.sop_uid, wanted, wanted_by=row.id)
