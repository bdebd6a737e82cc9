"""What is recorded about a conflict, both when it is found and when it is settled."""

from collections.abc import Collection

from scintra.store.audit_records import Event, Subject
from scintra.store.catalog.rows import ObjectRow
from scintra.store.catalog.transaction import Transaction

SET_ASIDE = "an administrator set it aside, as another object has its SOP Instance UID"


def audit_for_each_patient(
    transaction: Transaction,
    event: Event,
    row: ObjectRow,
    others: Collection[ObjectRow],
    **details: object,
) -> None:
    """Audit the event for the row's patient, and once for each different patient of `others`."""
    transaction.audit(event, Subject.of(row), row.peer or "", object=row.id, **details)
    patients = {Subject.of(other)[:2]: other for other in others}
    patients.pop(Subject.of(row)[:2], None)
    for other in patients.values():
        their_details = details | {"object": other.id, "other": row.id}
        transaction.audit(event, Subject.of(other), row.peer or "", **their_details)
