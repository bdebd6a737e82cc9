"""Rows of the audit trail: add them, check their hashes, and note which were sent."""

import json
from collections.abc import Sequence

from sqlalchemy import RowMapping, delete, func, insert, select

from scintra.store.audit_records import COLUMNS, AuditRecord, Entry, Event, Head, chained_hash
from scintra.store.catalog.prepared import Prepared
from scintra.store.catalog.reading import CatalogConnection, reads
from scintra.store.catalog.schema import audit, audit_sent
from scintra.store.catalog.selecting import first_from
from scintra.store.catalog.transaction import Transaction

_LAST = Prepared(select(audit.c.number, audit.c.hash).order_by(audit.c.number.desc()).limit(1))
_APPEND = Prepared(insert(audit), COLUMNS)
IN_ORDER = select(audit).order_by(audit.c.number).execution_options(yield_per=1000)


@reads
def read_head(connection: CatalogConnection) -> Head:
    return first_from(Head, _LAST.rows(connection, {})) or Head()


def append(connection: CatalogConnection, entries: Sequence[Entry], time: str) -> Head:
    """Add records. The caller's transaction holds the write lock."""
    head, rows = read_head(connection), []
    for entry in entries:
        row = {
            "number": head.number + 1,
            "time": time,
            "event": entry.event.value,
            "peer": entry.peer,
            **entry.subject._asdict(),
            "details": json.dumps(entry.details),
        }
        head = Head(head.number + 1, chained_hash(head, row))
        rows.append(row | {"hash": head.hash})
    _APPEND.insert_all(connection, rows)
    return head


@reads
def verify(connection: CatalogConnection, logged: Head | None = None) -> tuple[Head, str | None]:
    """The last intact record, and the first fault after it if there is one.

    Removing the newest records, or rewriting all of them, does not break the chain. Only a head
    that was `logged` elsewhere shows that.
    """
    head = Head()
    for row in connection.execute(IN_ORDER).mappings():
        if row["number"] != head.number + 1:
            return head, f"record {head.number + 1} is missing"
        if row["hash"] != chained_hash(head, dict(row)):
            return head, f"record {row['number']} was altered"
        if logged and logged.number == row["number"] and logged.hash != row["hash"]:
            return head, f"record {logged.number} differs from the logged head: it was rewritten"
        head = Head(row["number"], row["hash"])
    if logged and logged.number > head.number:
        return head, f"the trail ends at record {head.number}, but {logged.number} was logged"
    return head, None


@reads
def get_record(connection: CatalogConnection, number: int) -> AuditRecord | None:
    row = connection.execute(select(audit).filter_by(number=number)).mappings().first()
    return record_from(row) if row else None


@reads
def last_time_of(connection: CatalogConnection, events: Sequence[Event]) -> str:
    """Empty if the trail has none of these events."""
    latest = select(audit.c.time).order_by(audit.c.number.desc()).limit(1)
    return max(connection.scalar(latest.filter_by(event=event)) or "" for event in events)


@reads
def last_sent(connection: CatalogConnection) -> int:
    return connection.scalar(select(func.max(audit_sent.c.number))) or 0


@reads
def unsent(connection: CatalogConnection, most: int) -> list[AuditRecord]:
    query = select(audit).where(audit.c.number > last_sent(connection)).order_by(audit.c.number)
    return list(map(record_from, connection.execute(query.limit(most)).mappings()))


@reads
def last_of_each_purged_study(
    connection: CatalogConnection, records: Sequence[AuditRecord]
) -> set[int]:
    """For the purges that these records are part of. All records of a purge have one time."""
    if not (times := {record.time for record in records if record.event == Event.PURGED}):
        return set()
    query = select(func.max(audit.c.number)).where(
        audit.c.event == Event.PURGED,
        audit.c.number >= records[0].number,
        audit.c.time.in_(times),
    )
    study = audit.c["time", "patient_id", "patient_name", "study_uid"]
    return set(connection.scalars(query.group_by(*study)))


def mark_sent(transaction: Transaction, number: int) -> None:
    transaction._connection.execute(delete(audit_sent))
    transaction._connection.execute(insert(audit_sent), {"number": number})


def record_from(row: RowMapping) -> AuditRecord:
    return AuditRecord(**{**row, "details": json.loads(row["details"])})


@reads
def count_unsent(connection: CatalogConnection) -> int:
    return read_head(connection).number - last_sent(connection)
